// A program's native code, loaded from memory.

#ifndef INGOT_RUNTIME_CPU_KERNEL_LIBRARY_H_
#define INGOT_RUNTIME_CPU_KERNEL_LIBRARY_H_

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "base/files/file.h"
#include "base/status.h"
#include "formats/abi/kernel_abi.h"

namespace ingot {

class KernelLibrary {
 public:
  // `code` is an ELF shared object. It touches no file system, so /tmp may be noexec or absent.
  static Result<KernelLibrary> Load(std::span<const std::byte> code);

  // The kernel lives as long as the library.
  Result<Kernel> Find(const std::string& name) const;

 private:
  struct Unload {
    void operator()(void* handle) const;
  };

  KernelLibrary() = default;

  // The loader knows a library by its path, which holds this descriptor's number. Were the number
  // free, the next library would take it and be mistaken for this one.
  FileDescriptor file_;
  std::unique_ptr<void, Unload> handle_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_CPU_KERNEL_LIBRARY_H_
