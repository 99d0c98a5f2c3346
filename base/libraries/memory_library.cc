#include "base/libraries/memory_library.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "base/files/file.h"

namespace ingot {

// The loader knows a library by its path, which holds the descriptor's number. Were the number free
// while the library is loaded, the next one would take it and be mistaken for this one.
struct MemoryLibrary::Loaded {
  ~Loaded() {
    if (handle == nullptr) return;
    dlclose(handle);
    // Some are never unloaded, such as those of C++ with a static variable in an inline function.
    if (dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD) != nullptr) std::construct_at(&file);
  }

  FileDescriptor file{memfd_create("ingot-kernels", MFD_CLOEXEC)};
  std::string path = std::format("/proc/self/fd/{}", file.get());
  void* handle = nullptr;
};

Result<MemoryLibrary> MemoryLibrary::Load(std::span<const std::byte> code) {
  // Kernels are linked where no libm is at hand, so they call it without naming it.
  static const bool has_libm = dlopen(LIBM_SO, RTLD_NOW | RTLD_GLOBAL) != nullptr;
  if (!has_libm) return Failed("cannot load {}, which kernels need", LIBM_SO);

  const auto loaded = std::make_shared<Loaded>();
  if (!loaded->file.valid() || !loaded->file.WriteAll(code)) {
    return Failed("cannot place its code in memory: {}", std::strerror(errno));
  }
  loaded->handle = dlopen(loaded->path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (loaded->handle == nullptr) {
    std::string_view reason = dlerror();
    if (reason.starts_with(loaded->path + ": ")) reason.remove_prefix(loaded->path.size() + 2);
    return Failed("cannot load its code: {}", reason);
  }
  MemoryLibrary library;
  library.loaded_ = loaded;
  return library;
}

void* MemoryLibrary::Find(const std::string& name) const {
  return dlsym(loaded_->handle, name.c_str());
}

}  // namespace ingot
