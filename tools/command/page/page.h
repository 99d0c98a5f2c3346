// The page of `inspect --html`: page.html, with the facts of one entry point in it as JSON.

#ifndef INGOT_TOOLS_COMMAND_PAGE_PAGE_H_
#define INGOT_TOOLS_COMMAND_PAGE_PAGE_H_

#include <cstdint>
#include <span>
#include <string>

#include "formats/manifest/manifest.h"
#include "tools/command/report.h"

namespace ingot {

// `summary` is what `inspect --json` prints, `values` are those of the entry point's expressions,
// and `profile` is null or a SavedProfile's figures.
std::string Page(const std::string& bundle_path, const Json& summary,
                 const manifest::EntryPoint& entry, std::span<const int64_t> values,
                 const Json& profile);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_PAGE_PAGE_H_
