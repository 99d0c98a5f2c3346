#include "runtime/cuda/loader.h"

#include "runtime/cuda/module.h"
#include "runtime/cuda/shared_library.h"
#include "runtime/module_loader.h"

namespace ingot::cuda {

Result<std::unique_ptr<LoadedProgram>> LoadOnGpu(const Bundle& bundle, int ordinal) {
  INGOT_ASSIGN_OR_RETURN(const Module* module,
                         LoadModule<Module>("cuda", "running on a GPU needs Ingot's CUDA module",
                                            FoldersOfCudaPath()));
  return module->load(bundle, ordinal);
}

}  // namespace ingot::cuda
