#include "runtime/cuda/driver/gpu.h"

#include <array>

#include "base/option.h"

namespace ingot::cuda {

Result<std::unique_ptr<Gpu>> Gpu::Open(int ordinal) {
  INGOT_ASSIGN_OR_RETURN(const Driver driver, Driver::Load());
  int count = 0;
  INGOT_RETURN_IF_ERROR(driver.Check(driver.DeviceGetCount(&count), "count the GPUs"));
  if (ordinal >= count) {
    return BadInput(
        "there is no GPU {}: the driver shows {}, numbered from 0; check {} and "
        "CUDA_VISIBLE_DEVICES",
        ordinal, FormatCount(count, "GPU"), Option("device"));
  }
  std::unique_ptr<Gpu> gpu(new Gpu(driver));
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
  INGOT_RETURN_IF_ERROR(gpu->Enter());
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
  return get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, max_shared_bytes_);
}

Status Gpu::Enter() const {
  if (abandoned_) {
    return {StatusCode::kDeadline, name_ + " did not finish earlier work; start a new process"};
  }
  return driver_.Check(driver_.CtxSetCurrent(context_), "select the GPU");
}

}  // namespace ingot::cuda
