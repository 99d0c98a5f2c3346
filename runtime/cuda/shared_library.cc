#include "runtime/cuda/shared_library.h"

namespace ingot::cuda {

Result<SharedLibrary> OpenSharedLibrary(std::span<const std::string> names,
                                        const std::vector<std::string>& folders) {
  std::vector<std::string> searched = FoldersOfCudaPath();
  searched.insert(searched.end(), folders.begin(), folders.end());
  return SharedLibrary::Open(names, searched);
}

}  // namespace ingot::cuda
