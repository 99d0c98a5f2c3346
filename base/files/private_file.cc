#include "base/files/private_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "base/files/file.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// The functions that return a bool leave the cause of a failure in errno.

bool MakeFolders(const fs::path& folder) {
  const auto make = [&] { return mkdir(folder.c_str(), S_IRWXU) == 0 || errno == EEXIST; };
  if (folder.empty() || make()) return true;
  return errno == ENOENT && MakeFolders(folder.parent_path()) && make();
}

bool Publish(const FileDescriptor& file, const std::string& temporary, const std::string& path,
             IfPresent if_present) {
  if (if_present == IfPresent::kReplace) return std::rename(temporary.c_str(), path.c_str()) == 0;
  // Unlike a rename, a link fails if the name is taken, even over NFS.
  return fsync(file.get()) == 0 && (link(temporary.c_str(), path.c_str()) == 0 || errno == EEXIST);
}

}  // namespace

Status WritePrivateFile(const std::string& path, std::string_view contents, IfPresent if_present) {
  const fs::path folder = fs::path(path).parent_path();
  if (!MakeFolders(folder)) {
    return Failed("cannot create '{}': {}", folder.string(), std::strerror(errno));
  }
  std::string temporary = folder / ".ingot-XXXXXX";
  const FileDescriptor file(mkostemp(temporary.data(), O_CLOEXEC));
  const bool is_written = file.valid() && file.WriteAll(AsBytes(contents)) &&
                          Publish(file, temporary, path, if_present);
  const Status status =
      is_written ? Status() : Failed("cannot write '{}': {}", path, std::strerror(errno));
  if (file.valid()) unlink(temporary.c_str());
  return status;
}

Result<std::string> ReadPrivateFile(const std::string& path) {
  const FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (!file.valid() || fstat(file.get(), &status) != 0) {
    return BadInput("cannot read '{}': {}", path, std::strerror(errno));
  }
  if (!S_ISREG(status.st_mode)) return BadInput("'{}' is not a regular file", path);
  if (status.st_uid != geteuid()) return BadInput("'{}' belongs to another user", path);
  if ((status.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
    return BadInput("'{}' is open to other users (mode {:04o}, where 0600 is needed)", path,
                    status.st_mode & ACCESSPERMS);
  }
  // The path may lead to another file by now.
  return ReadFile(std::format("/proc/self/fd/{}", file.get()));
}

}  // namespace ingot
