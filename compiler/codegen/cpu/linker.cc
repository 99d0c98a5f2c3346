// LLD reads and writes files. These are in memory, so a compile needs no temporary directory and
// leaves nothing behind. The objects go in as one archive, which takes one file descriptor.

#include "compiler/codegen/cpu/linker.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <vector>

#include "base/files/file.h"
#include "lld/Common/Driver.h"
#include "llvm/Object/ArchiveWriter.h"

LLD_HAS_DRIVER(elf)

namespace ingot::cpu {

Result<std::string> Link(std::span<const std::string> objects) {
  // LLD learns the processor from the objects. The runtime loads no code for a model without any.
  if (objects.empty()) return std::string();
  std::vector<llvm::NewArchiveMember> members;
  for (const std::string& object : objects) {
    members.emplace_back(llvm::MemoryBufferRef(object, "kernel.o"));
  }
  auto archive = llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NoSymtab,
                                            llvm::object::Archive::K_GNU,
                                            /*Deterministic=*/true, /*Thin=*/false);
  if (!archive) return Failed("cannot gather the kernels: {}", llvm::toString(archive.takeError()));
  const FileDescriptor input(memfd_create("objects", MFD_CLOEXEC));
  const FileDescriptor output(memfd_create("library", MFD_CLOEXEC));
  if (!input.valid() || !output.valid() || !input.WriteAll(AsBytes((*archive)->getBuffer()))) {
    return Failed("cannot hold the kernels in memory: {}", std::strerror(errno));
  }

  const std::string input_path = std::format("/proc/self/fd/{}", input.get());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  // For any output but standard output, LLD makes a temporary file beside it.
  const FileDescriptor saved(dup(STDOUT_FILENO));
  dup2(output.get(), STDOUT_FILENO);
  const lld::Result result = lld::lldMain({"ld.lld", "-shared", "--threads=1", "-z", "now",
                                           "--whole-archive", input_path.c_str(), "-o", "-"},
                                          stream, stream, {{lld::Gnu, &lld::elf::link}});
  dup2(saved.get(), STDOUT_FILENO);
  if (result.retCode != 0) return Failed("cannot link the kernels: {}", messages);
  return ReadFile(std::format("/proc/self/fd/{}", output.get()));
}

}  // namespace ingot::cpu
