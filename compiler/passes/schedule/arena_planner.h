// Places buffers in one arena, so that those which are alive at once do not overlap.

#ifndef INGOT_COMPILER_PASSES_SCHEDULE_ARENA_PLANNER_H_
#define INGOT_COMPILER_PASSES_SCHEDULE_ARENA_PLANNER_H_

#include <cstdint>
#include <span>
#include <vector>

namespace ingot {

// Alive from step `first` to step `last`, inclusive.
struct Lifetime {
  int64_t bytes;
  int64_t first;
  int64_t last;
};

// For each buffer, those on which it rests: it starts where the highest of them ends, or at 0.
//
// Such a plan holds for any sizes, and is tight for sizes in proportion to the ones given. The
// buffers must be in order of `first`, and none may be empty.
std::vector<std::vector<int64_t>> PlanArena(std::span<const Lifetime> buffers);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_SCHEDULE_ARENA_PLANNER_H_
