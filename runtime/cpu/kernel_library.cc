#include "runtime/cpu/kernel_library.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/mman.h>

#include <cerrno>
#include <cstring>

namespace ingot {

Result<KernelLibrary> KernelLibrary::Load(std::span<const std::byte> code) {
  // Kernels are linked where no libm is at hand, so they call it without naming it.
  static const bool has_libm = dlopen(LIBM_SO, RTLD_NOW | RTLD_GLOBAL) != nullptr;
  if (!has_libm) return Failed("cannot load {}, which kernels need", LIBM_SO);

  KernelLibrary library;
  library.file_ = FileDescriptor(memfd_create("ingot-kernels", MFD_CLOEXEC));
  if (!library.file_.valid() || !library.file_.WriteAll(code)) {
    return Failed("cannot place its code in memory: {}", std::strerror(errno));
  }
  const std::string path = std::format("/proc/self/fd/{}", library.file_.get());
  library.handle_.reset(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (library.handle_ == nullptr) return Failed("cannot load its code: {}", dlerror());
  return library;
}

Result<Kernel> KernelLibrary::Find(const std::string& name) const {
  void* address = dlsym(handle_.get(), name.c_str());
  if (address == nullptr) return BadInput("its code lacks the kernel '{}'", name);
  return reinterpret_cast<Kernel>(address);
}

void KernelLibrary::Unload::operator()(void* handle) const { dlclose(handle); }

}  // namespace ingot
