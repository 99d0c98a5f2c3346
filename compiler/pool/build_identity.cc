// The program is small and is rebuilt often, so its contents are hashed. LLVM's libraries are
// hundreds of megabytes and change only when installed, so their names, sizes and times stand in.

#include "compiler/pool/build_identity.h"

#include <link.h>
#include <sys/stat.h>

#include <filesystem>
#include <format>

#include "base/file.h"
#include "base/hash.h"

namespace ingot {
namespace {

int AppendLibrary(dl_phdr_info* library, size_t /*size*/, void* identity) {
  // The running program and the kernel's vDSO are listed too, under names that are no paths.
  const std::filesystem::path path = library->dlpi_name;
  if (struct stat status{}; path.has_parent_path() && stat(path.c_str(), &status) == 0) {
    *static_cast<std::string*>(identity) +=
        std::format("{} {} {}.{}\n", path.filename().string(), status.st_size,
                    status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  }
  return 0;
}

}  // namespace

std::string BuildIdentity(const std::vector<std::string>& worker_command) {
  const Result<MappedFile> program = MappedFile::Open(worker_command.front());
  std::string identity = program.ok() ? Hash(program->bytes()).Hex() : program.status().message();
  for (size_t i = 1; i < worker_command.size(); ++i) identity += '\0' + worker_command[i];
  identity += '\0';
  dl_iterate_phdr(AppendLibrary, &identity);
  return identity;
}

}  // namespace ingot
