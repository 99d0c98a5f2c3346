// What a call at given sizes would do, step by step, worked out with no device.

#ifndef INGOT_TOOLS_COMMAND_STEP_LIST_H_
#define INGOT_TOOLS_COMMAND_STEP_LIST_H_

#include <span>
#include <string>

#include "formats/manifest/manifest.h"
#include "tools/command/report.h"

namespace ingot {

// `values` are those of the entry point's expressions. Where data decides the way, both branches
// are listed, and a loop's body once.
Json StepsJson(const manifest::Program& program, const manifest::EntryPoint& entry,
               std::span<const int64_t> values);
// A table of such a list.
std::string StepsText(const Json& steps);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_STEP_LIST_H_
