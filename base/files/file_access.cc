#include "base/files/file_access.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <tuple>

namespace ingot {
namespace {

constexpr char kAclAttribute[] = "system.posix_acl_access";

// Empty for a file that has none.
std::string ReadAcl(const std::string& path) {
  std::string acl(XATTR_SIZE_MAX, '\0');
  const ssize_t size = getxattr(path.c_str(), kAclAttribute, acl.data(), acl.size());
  acl.resize(std::max<ssize_t>(size, 0));
  return acl;
}

// An empty `acl` removes the one that a new file inherits from its folder.
bool SetAcl(int descriptor, const std::string& acl) {
  if (!acl.empty()) return fsetxattr(descriptor, kAclAttribute, acl.data(), acl.size(), 0) == 0;
  return fremovexattr(descriptor, kAclAttribute) == 0 || errno == ENODATA || errno == ENOTSUP;
}

// With another group, users move between the group and the others, so both get what both had.
mode_t ModeForAnotherGroup(mode_t mode) {
  const mode_t shared = (mode >> 3) & mode & S_IRWXO;
  return (mode & S_IRWXU) | (shared << 3) | shared;
}

}  // namespace

bool IsWriteProtected(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return false;
  return (status.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 ||
         (faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && errno == EACCES);
}

void CopyAccess(const std::string& original, int descriptor) {
  struct stat status{};
  if (stat(original.c_str(), &status) != 0) return;
  const std::string acl = ReadAcl(original);
  const bool has_group = fchown(descriptor, -1, status.st_gid) == 0;
  const bool has_acl = (has_group || acl.empty()) && SetAcl(descriptor, acl);
  mode_t mode = status.st_mode & ACCESSPERMS;
  if (!has_group) mode = ModeForAnotherGroup(mode);
  if (!has_acl) mode &= S_IRWXU;
  fchmod(descriptor, mode);
  // Only root may give a file away.
  std::ignore = fchown(descriptor, status.st_uid, -1);
}

}  // namespace ingot
