#include "compiler/driver/backend.h"

#include "formats/abi/cuda_abi.h"

namespace ingot {

Result<std::unique_ptr<Backend>> Backend::For(std::string_view target, Precision precision) {
  if (const std::optional<CpuTarget> cpu = CpuTargetNamed(target)) {
    return MakeCpuBackend(*cpu, precision);
  }
  if (const std::optional<int> architecture = CudaArchitecture(target)) {
    return MakeCudaBackend(*architecture, precision);
  }
  return BadInput("there is no target '{}'", target);
}

}  // namespace ingot
