// Finding the shared libraries that running on a GPU takes.

#ifndef INGOT_RUNTIME_CUDA_SHARED_LIBRARY_H_
#define INGOT_RUNTIME_CUDA_SHARED_LIBRARY_H_

#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/system/shared_library.h"

namespace ingot::cuda {

// Looks in the folders of INGOT_CUDA_PATH before `folders`.
Result<SharedLibrary> OpenSharedLibrary(std::span<const std::string> names,
                                        const std::vector<std::string>& folders = {""});

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_SHARED_LIBRARY_H_
