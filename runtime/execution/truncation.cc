#include "runtime/execution/truncation.h"

#include <algorithm>

namespace ingot {
namespace {

enum class Change : uint8_t { kNone, kAppend, kOther };

// An append is the only copy whose place in a state depends on the call.
Change ChangeOf(const manifest::EntryPoint& entry, const manifest::State& state) {
  Change change = Change::kNone;
  for (const manifest::Step& step : entry.steps) {
    for (const manifest::BufferId id : ResultsOf(step)) {
      const manifest::Buffer& to = entry.buffers[id];
      if (to.kind != manifest::Buffer::Kind::kVariable || to.source != state.variable) continue;
      const bool appends =
          step.Is<manifest::CopyStep>() && !state.shape.empty() &&
          entry.expressions[to.offset].kind != manifest::Expression::Kind::kConstant &&
          std::ranges::count(state.splits, 0U, &manifest::Split::axis) == 0;
      if (!appends) return Change::kOther;
      change = Change::kAppend;
    }
  }
  return change;
}

}  // namespace

Result<std::vector<size_t>> FindTruncatableStates(const manifest::EntryPoint& entry) {
  std::vector<size_t> growing;
  for (size_t i = 0; i < entry.states.size(); ++i) {
    const Change change = ChangeOf(entry, entry.states[i]);
    if (change == Change::kAppend) growing.push_back(i);
    if (change != Change::kOther) continue;
    return BadInput(
        "state '{}' cannot be truncated, since a call does not simply append to it; keep a copy of "
        "the states instead",
        entry.states[i].name);
  }
  if (growing.empty()) return BadInput("the model has no state that grows");
  return growing;
}

}  // namespace ingot
