#include "base/files/glob.h"

#include <fnmatch.h>
#include <glob.h>
#include <unistd.h>

#include <set>

namespace ingot {

Result<std::vector<std::string>> FindFiles(std::span<const std::string> globs) {
  std::set<std::string> paths;
  for (const std::string& pattern : globs) {
    if (access(pattern.c_str(), F_OK) == 0) {
      paths.insert(pattern);
      continue;
    }
    glob_t found{};
    const bool matched = glob(pattern.c_str(), GLOB_BRACE | GLOB_TILDE, nullptr, &found) == 0;
    if (matched) paths.insert(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    globfree(&found);
    if (!matched) return BadInput("no file matches '{}'", pattern);
  }
  return std::vector(paths.begin(), paths.end());
}

bool MatchesGlob(const std::string& glob, const std::string& name) {
  return glob == name || fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

}  // namespace ingot
