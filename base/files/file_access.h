// Who may use a file that takes the place of another.

#ifndef INGOT_BASE_FILES_FILE_ACCESS_H_
#define INGOT_BASE_FILES_FILE_ACCESS_H_

#include <string>

namespace ingot {

// Whether this user may not write the file, or its mode lets nobody do so. A rename would replace
// it regardless, and root may write anything.
bool IsWriteProtected(const std::string& path);

// Gives the open file the mode, group, owner and ACL of `original`, as far as this user and the
// file system allow. Where they do not, it admits fewer users than `original`, never more.
void CopyAccess(const std::string& original, int descriptor);

}  // namespace ingot

#endif  // INGOT_BASE_FILES_FILE_ACCESS_H_
