// Shared libraries that are opened when they are first needed, so that a program starts without
// them.

#ifndef INGOT_BASE_SYSTEM_SHARED_LIBRARY_H_
#define INGOT_BASE_SYSTEM_SHARED_LIBRARY_H_

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/status.h"

namespace ingot {

// The folders that INGOT_CUDA_PATH lists.
std::vector<std::string> FoldersOfCudaPath();

// What to hand to dlopen, in order: those of `names` that are in each of `folders`. An empty folder
// gives the bare names, for which the system searches.
std::vector<std::string> LibraryCandidates(std::span<const std::string> names,
                                           const std::vector<std::string>& folders);

// It stays loaded for good, since a library may leave threads and exit handlers behind.
class SharedLibrary {
 public:
  // Opens the first of `names` that it finds in `folders`. An empty folder stands for the system's
  // search. The error says where it looked.
  static Result<SharedLibrary> Open(std::span<const std::string> names,
                                    const std::vector<std::string>& folders);

  const std::string& path() const { return path_; }

  template <typename Function>
  Status Find(const char* name, Function*& function) const {
    function = reinterpret_cast<Function*>(Address(name));
    return function != nullptr ? Status() : BadInput("'{}' lacks {}", path_, name);
  }

 private:
  SharedLibrary(void* handle, std::string path) : handle_(handle), path_(std::move(path)) {}
  void* Address(const char* name) const;

  void* handle_;
  std::string path_;
};

}  // namespace ingot

#endif  // INGOT_BASE_SYSTEM_SHARED_LIBRARY_H_
