// Files by the patterns of a shell.

#ifndef INGOT_BASE_FILES_GLOB_H_
#define INGOT_BASE_FILES_GLOB_H_

#include <span>
#include <string>
#include <vector>

#include "base/status.h"

namespace ingot {

// Each file once, in the order of their names. A pattern that is a file's name stands for that
// file, and one that matches nothing is bad input.
Result<std::vector<std::string>> FindFiles(std::span<const std::string> globs);

// Whether a name, such as a weight's or a node's, matches a pattern. One that holds a pattern's
// special characters matches itself too.
bool MatchesGlob(const std::string& glob, const std::string& name);

}  // namespace ingot

#endif  // INGOT_BASE_FILES_GLOB_H_
