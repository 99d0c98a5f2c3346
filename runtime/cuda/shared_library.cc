#include "runtime/cuda/shared_library.h"

#include <ranges>

#include "base/units.h"

namespace ingot::cuda {

std::vector<std::string> FoldersOfCudaPath() {
  const std::string variable = EnvironmentVariable("INGOT_CUDA_PATH").value_or("");
  std::vector<std::string> searched;
  for (const auto folder : std::views::split(variable, ':')) {
    if (!folder.empty()) searched.emplace_back(folder.begin(), folder.end());
  }
  return searched;
}

Result<SharedLibrary> OpenSharedLibrary(std::span<const std::string> names,
                                        const std::vector<std::string>& folders) {
  std::vector<std::string> searched = FoldersOfCudaPath();
  searched.insert(searched.end(), folders.begin(), folders.end());
  return SharedLibrary::Open(names, searched);
}

}  // namespace ingot::cuda
