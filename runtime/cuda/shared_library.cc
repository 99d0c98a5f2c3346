#include "runtime/cuda/shared_library.h"

#include <ranges>

#include "base/units.h"

namespace ingot::cuda {

Result<SharedLibrary> OpenSharedLibrary(std::span<const std::string> names,
                                        const std::vector<std::string>& folders) {
  const std::string variable = EnvironmentVariable("INGOT_CUDA_PATH").value_or("");
  std::vector<std::string> searched;
  for (const auto folder : std::views::split(variable, ':')) {
    if (!folder.empty()) searched.emplace_back(folder.begin(), folder.end());
  }
  searched.insert(searched.end(), folders.begin(), folders.end());
  return SharedLibrary::Open(names, searched);
}

}  // namespace ingot::cuda
