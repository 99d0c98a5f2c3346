// Keeps a command from destroying the files that it reads.

#ifndef INGOT_BASE_FILES_OVERWRITE_H_
#define INGOT_BASE_FILES_OVERWRITE_H_

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace ingot {

struct NamedPath {
  std::string name;                 // What the user calls it: "--log", "the bundle".
  std::optional<std::string> path;  // None for a flag that was not given.
};

// Bad input if an output is one of the inputs, if it would replace a file inside an input that is a
// folder, or if two outputs are one file. Paths are compared by the file that they lead to, so
// links and other spellings hide nothing. Devices and pipes, such as /dev/null, may be used freely.
Status RefuseOverwriting(const std::vector<NamedPath>& inputs,
                         const std::vector<NamedPath>& outputs);

}  // namespace ingot

#endif  // INGOT_BASE_FILES_OVERWRITE_H_
