// What each fused kernel gains over the kernels that compute its nodes in another bundle.

#ifndef INGOT_TOOLS_COMMAND_PROFILE_UNFUSED_H_
#define INGOT_TOOLS_COMMAND_PROFILE_UNFUSED_H_

#include <optional>
#include <vector>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "runtime/model.h"
#include "tools/command/profile/timings.h"

namespace ingot {

struct Gain {
  double unfused_ms = 0;  // The median.
  Spread ratio;           // Of the unfused time to the fused one, run by run.
};

struct Gains {
  Gain call;
  std::vector<std::optional<Gain>> steps;  // None for a step that nothing matches.
  // The time of the unfused kernels whose nodes are in no fused one, having been simplified away.
  double unmatched_ms = 0;
};

// Refuses a bundle of another model, or one that would run on other devices.
Status CheckComparable(const Model& fused, const Bundle& unfused);

// An unfused kernel belongs to the fused one that has most of its nodes. Where several have as
// many, they divide its time in proportion to their own. The two have run in turns.
Gains MatchUnfused(const manifest::EntryPoint& fused, const Timings& fused_timings,
                   const manifest::EntryPoint& unfused, const Timings& unfused_timings);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_PROFILE_UNFUSED_H_
