// Files that only this user may read or change, such as a secret or cached machine code.

#ifndef INGOT_BASE_FILES_PRIVATE_FILE_H_
#define INGOT_BASE_FILES_PRIVATE_FILE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"

namespace ingot {

enum class IfPresent : uint8_t {
  kReplace,
  kKeep,  // Of several writers at once, the first wins, and its file is on the disk.
};

// The file appears whole, with mode 0600, and missing folders are made with mode 0700. A link at
// `path` is not followed.
Status WritePrivateFile(const std::string& path, std::string_view contents, IfPresent if_present);

// Refuses all but a regular file that belongs to this user and admits nobody else. A link at `path`
// is not followed.
Result<std::string> ReadPrivateFile(const std::string& path);

}  // namespace ingot

#endif  // INGOT_BASE_FILES_PRIVATE_FILE_H_
