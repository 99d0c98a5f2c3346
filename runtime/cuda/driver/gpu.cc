#include "runtime/cuda/driver/gpu.h"

#include <array>

#include "base/option.h"

namespace ingot::cuda {

Result<std::shared_ptr<Gpu>> Gpu::Open(int ordinal) {
  INGOT_ASSIGN_OR_RETURN(const Driver driver, Driver::Load());
  int count = 0;
  INGOT_RETURN_IF_ERROR(driver.Check(driver.DeviceGetCount(&count), "count the GPUs"));
  if (ordinal >= count) {
    return BadInput(
        "there is no GPU {}: the driver shows {}, numbered from 0; check {} and "
        "CUDA_VISIBLE_DEVICES",
        ordinal, FormatCount(count, "GPU"), Option("device"));
  }
  std::shared_ptr<Gpu> gpu(new Gpu(driver));
  if (const std::optional<std::string> text = EnvironmentVariable("INGOT_CUDA_TIMEOUT")) {
    const Result<Seconds> timeout = ParseDuration(*text, "INGOT_CUDA_TIMEOUT");
    if (!timeout.ok()) return timeout.status();
    gpu->timeout_ = *timeout;
  }
  INGOT_RETURN_IF_ERROR(gpu->Describe(ordinal));
  CUcontext context = nullptr;
  INGOT_RETURN_IF_ERROR(
      driver.Check(driver.DevicePrimaryCtxRetain(&context, gpu->device_), "open " + gpu->name_));
  gpu->context_ = context;

  return gpu;
}

Gpu::~Gpu() {
  if (context_ != nullptr && !abandoned_) driver_.DevicePrimaryCtxRelease(device_);
}

Status Gpu::Describe(int ordinal) {
  const auto check = [&](CUresult result) { return driver_.Check(result, "query the GPU"); };
  const auto get = [&](CUdevice_attribute attribute, int& value) {
    return check(driver_.DeviceGetAttribute(&value, attribute, device_));
  };
  std::array<char, 256> name{};
  int major = 0;
  int minor = 0;
  INGOT_RETURN_IF_ERROR(check(driver_.DeviceGet(&device_, ordinal)));
  INGOT_RETURN_IF_ERROR(check(driver_.DeviceGetName(name.data(), name.size() - 1, device_)));
  INGOT_RETURN_IF_ERROR(get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, major));
  INGOT_RETURN_IF_ERROR(get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, minor));
  name_ = std::format("GPU {} ({})", ordinal, name.data());
  architecture_ = 10 * major + minor;
  ordinal_ = ordinal;
  INGOT_RETURN_IF_ERROR(check(driver_.DeviceTotalMem(&memory_bytes_, device_)));
  return get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, max_shared_bytes_);
}

void Gpu::Abandon(const Status& cause) const {
  std::call_once(abandoning_, [&] { cause_ = cause; });
  abandoned_ = true;
}

Result<Gpu::Scope> Gpu::Enter() const {
  if (abandoned_) return cause_;
  CUcontext previous = nullptr;
  INGOT_RETURN_IF_ERROR(driver_.Check(driver_.CtxGetCurrent(&previous), "select the GPU"));
  INGOT_RETURN_IF_ERROR(driver_.Check(driver_.CtxSetCurrent(context_), "select the GPU"));
  return Scope(driver_, previous);
}

Result<Gpu::Owned<CUevent>> Gpu::NewEvent(bool is_timed) const {
  CUevent event = nullptr;
  INGOT_RETURN_IF_ERROR(driver_.Check(
      driver_.EventCreate(&event, is_timed ? CU_EVENT_DEFAULT : CU_EVENT_DISABLE_TIMING),
      "create a CUDA event"));
  return Own(event, driver_.EventDestroy);
}

}  // namespace ingot::cuda
