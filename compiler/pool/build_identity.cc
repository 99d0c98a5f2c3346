// The program is small and is rebuilt often, so its contents are hashed. LLVM's libraries are
// hundreds of megabytes and change only when installed, so their names, sizes and times stand in.

#include "compiler/pool/build_identity.h"

#include <link.h>
#include <sys/stat.h>

#include <filesystem>
#include <format>

#include "base/files/file.h"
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
  std::string identity;
  for (const std::string& word : worker_command) {
    const Result<MappedFile> file = MappedFile::Open(word);
    identity += (file.ok() ? Hash(file->bytes()).Hex() : word) + '\0';
  }
  dl_iterate_phdr(AppendLibrary, &identity);
  return identity;
}

}  // namespace ingot
