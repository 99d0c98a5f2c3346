// The core runtime's way to a GPU. It loads the CUDA module when a bundle first needs it.

#ifndef INGOT_RUNTIME_CUDA_LOADER_H_
#define INGOT_RUNTIME_CUDA_LOADER_H_

#include <memory>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "runtime/device.h"

namespace ingot::cuda {

// As Module::load.
Result<std::unique_ptr<LoadedProgram>> LoadOnGpu(const Bundle& bundle, int ordinal);

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LOADER_H_
