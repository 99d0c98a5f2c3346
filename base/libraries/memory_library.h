// Native code, loaded from memory.

#ifndef INGOT_BASE_LIBRARIES_MEMORY_LIBRARY_H_
#define INGOT_BASE_LIBRARIES_MEMORY_LIBRARY_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "base/status.h"

namespace ingot {

// Copies share the library, which is unloaded with the last of them.
class MemoryLibrary {
 public:
  // `code` is an ELF shared object. It touches no file system, so /tmp may be noexec or absent.
  static Result<MemoryLibrary> Load(std::span<const std::byte> code);

  // Null if the library exports no such symbol.
  void* Find(const std::string& name) const;

 private:
  struct Loaded;

  std::shared_ptr<const Loaded> loaded_;
};

}  // namespace ingot

#endif  // INGOT_BASE_LIBRARIES_MEMORY_LIBRARY_H_
