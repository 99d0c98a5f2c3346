// The edge between the core runtime and libingot_cuda.so. C++ types cross it, so both sides must
// come from one build.

#ifndef INGOT_RUNTIME_CUDA_MODULE_H_
#define INGOT_RUNTIME_CUDA_MODULE_H_

#include <memory>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "runtime/device.h"

namespace ingot::cuda {

struct Module {
  const char* version;  // Ingot's.

  // Loads the bundle's best program for GPU number `ordinal`. The error is bad input if the driver,
  // that GPU or a program for it is lacking.
  Result<std::unique_ptr<LoadedProgram>> (*load)(const Bundle& bundle, int ordinal);
};

}  // namespace ingot::cuda

extern "C" const ingot::cuda::Module* ingot_cuda_module();

#endif  // INGOT_RUNTIME_CUDA_MODULE_H_
