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
  // How many steps that bind symbols come before `first`. The size is unknown until they have run.
  int64_t stage = 0;
};

// For each buffer, those on which it rests: it starts where the highest of them ends, or at 0. None
// rests on one of a later stage, so binding a symbol moves no buffer that is alive.
//
// Such a plan holds for any sizes, and is tight for sizes in proportion to the ones given. The
// buffers must be in order of `first`, and none may be empty.
std::vector<std::vector<int64_t>> PlanArena(std::span<const Lifetime> buffers);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_SCHEDULE_ARENA_PLANNER_H_
