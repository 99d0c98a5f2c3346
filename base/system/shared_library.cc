#include "base/system/shared_library.h"

#include <dlfcn.h>
#include <unistd.h>

#include <ranges>

#include "base/text/join.h"
#include "base/text/units.h"

namespace ingot {

std::vector<std::string> FoldersOfCudaPath() {
  const std::string variable = EnvironmentVariable("INGOT_CUDA_PATH").value_or("");
  std::vector<std::string> folders;
  for (const auto folder : std::views::split(variable, ':')) {
    if (!folder.empty()) folders.emplace_back(folder.begin(), folder.end());
  }
  return folders;
}

std::vector<std::string> LibraryCandidates(std::span<const std::string> names,
                                           const std::vector<std::string>& folders) {
  std::vector<std::string> candidates;
  for (const std::string& folder : folders) {
    for (const std::string& name : names) {
      const std::string path = folder.empty() ? name : folder + '/' + name;
      if (folder.empty() || access(path.c_str(), F_OK) == 0) candidates.push_back(path);
    }
  }
  return candidates;
}

Result<SharedLibrary> SharedLibrary::Open(std::span<const std::string> names,
                                          const std::vector<std::string>& folders) {
  for (const std::string& path : LibraryCandidates(names, folders)) {
    if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
      return SharedLibrary(handle, path);
    }
    // The loader's message starts with the bare name only if it found no such file.
    const std::string cause = dlerror();
    if (path.find('/') != std::string::npos || !cause.starts_with(path + ':')) {
      return BadInput("cannot load '{}': {}", path, cause);
    }
  }
  const auto place = [](const std::string& folder) {
    return folder.empty() ? "the system's library path" : std::format("'{}'", folder);
  };
  return BadInput("there is no {} in {}", Join(names, " or "), Join(folders, " or ", place));
}

void* SharedLibrary::Address(const char* name) const { return dlsym(handle_, name); }

}  // namespace ingot
