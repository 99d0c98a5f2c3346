// Reads back what `bench --kernels --json` printed.

#ifndef INGOT_TOOLS_COMMAND_PAGE_SAVED_PROFILE_H_
#define INGOT_TOOLS_COMMAND_PAGE_SAVED_PROFILE_H_

#include <string>
#include <vector>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "tools/command/report.h"

namespace ingot {

struct SavedProfile {
  std::string target;
  std::string entry_point;
  std::vector<std::string> dimensions;  // NAME=SIZE
  // Its numbers under their own keys, with `kernels`, `roofline` and `unfused`. The file may have
  // been edited, so nothing else of it is kept.
  Json figures;
};

// Refuses a profile of any other bundle.
Result<SavedProfile> ReadProfile(const std::string& path, const Bundle& bundle);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_PAGE_SAVED_PROFILE_H_
