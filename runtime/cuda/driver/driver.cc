#include "runtime/cuda/driver/driver.h"

#include "runtime/cuda/shared_library.h"

namespace ingot::cuda {
namespace {

// That of NVRTC 12, whose CUBINs any driver of that major version loads.
constexpr int kOldestVersion = 12'000;

Status Unusable(std::string_view found) {
  return BadInput(
      "{}; running on a GPU needs NVIDIA's driver 525 or later (CUDA 12.0): install it, or name "
      "the folder of its libcuda.so.1 in INGOT_CUDA_PATH",
      found);
}

Result<int> SupportedVersion(const SharedLibrary& library) {
  PFN_cuDriverGetVersion_v2020 get_version = nullptr;
  INGOT_RETURN_IF_ERROR(library.Find("cuDriverGetVersion", get_version));
  int version = 0;
  const CUresult result = get_version(&version);
  if (result == CUDA_ERROR_STUB_LIBRARY) {
    return BadInput("'{}' is the toolkit's stub, not a driver", library.path());
  }
  if (result != CUDA_SUCCESS) {
    return BadInput("'{}' fails with error {}", library.path(), static_cast<int>(result));
  }
  if (version < kOldestVersion) {
    return BadInput("the driver supports only CUDA {}.{}", version / 1000, version % 1000 / 10);
  }
  return version;
}

Status FindFunctions(const SharedLibrary& library, Driver& driver) {
  PFN_cuGetProcAddress_v12000 get_address = nullptr;
  INGOT_RETURN_IF_ERROR(library.Find("cuGetProcAddress_v2", get_address));
  const auto find = [&]<typename Function>(const char* name, int since, Function*& function) {
    void* address = nullptr;
    CUdriverProcAddressQueryResult found{};
    const CUresult result = get_address(name, &address, since, CU_GET_PROC_ADDRESS_DEFAULT, &found);
    function = reinterpret_cast<Function*>(address);
    if (result == CUDA_SUCCESS && address != nullptr) return Status();
    return BadInput("'{}' lacks {}", library.path(), name);
  };
#define INGOT_FIND(name, since) INGOT_RETURN_IF_ERROR(find("cu" #name, since, driver.name));
  INGOT_DRIVER_FUNCTIONS(INGOT_FIND)
#undef INGOT_FIND
  return {};
}

Result<Driver> Open() {
  const std::string name = "libcuda.so.1";
  INGOT_ASSIGN_OR_RETURN(const SharedLibrary library, OpenSharedLibrary(std::span(&name, 1)));
  Driver driver;
  INGOT_ASSIGN_OR_RETURN(driver.version, SupportedVersion(library));
  INGOT_RETURN_IF_ERROR(FindFunctions(library, driver));
  return driver;
}

}  // namespace

Result<Driver> Driver::Load() {
  Result<Driver> driver = Open();
  if (!driver.ok()) return Unusable(driver.status().message());
  const CUresult result = driver->Init(0);
  if (result == CUDA_SUCCESS) return driver;
  return BadInput(
      "the driver finds no GPU to use: {}; check `nvidia-smi` and CUDA_VISIBLE_DEVICES, and that a "
      "container is given the GPU",
      driver->Describe(result));
}

std::string Driver::Describe(CUresult result) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  if (GetErrorName(result, &name) != CUDA_SUCCESS ||
      GetErrorString(result, &meaning) != CUDA_SUCCESS) {
    return std::format("CUDA error {}", static_cast<int>(result));
  }
  return std::format("{} ({})", name, meaning);
}

}  // namespace ingot::cuda
