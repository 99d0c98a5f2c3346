#include "compiler/driver/backend.h"

#include "formats/abi/cuda_abi.h"

namespace ingot {

Result<std::unique_ptr<Backend>> Backend::For(std::string_view target, Precision precision) {
  const std::optional<TargetDescription> description = TargetDescription::Named(target);
  if (!description) return BadInput("there is no target '{}'", target);
  const std::optional<int> architecture = CudaArchitecture(target);
  INGOT_ASSIGN_OR_RETURN(std::unique_ptr<Backend> backend,
                         architecture ? MakeCudaBackend(*architecture, precision)
                                      : MakeCpuBackend(*CpuTargetNamed(target)));
  backend->description_ = *description;
  return backend;
}

}  // namespace ingot
