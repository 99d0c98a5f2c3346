// Threads that share one row or one total, and how a block is divided into such teams.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_TEAM_H_
#define INGOT_COMPILER_CODEGEN_CUDA_TEAM_H_

#include <string>

#include "compiler/codegen/cuda/code.h"

namespace ingot::cuda {

struct Team {
  // Neighbours, for `count` pieces of work of `vectors` each.
  static Team ForRows(const Dim& count, const Dim& vectors);

  int64_t threads() const;
  // Of a kernel with a team for each of `count` pieces of work, which combines values of `type`.
  Launch LaunchFor(const Dim& count, ElementType type) const;

  // A thread's number in its team, and its team's in the grid. The latter may pass `count`.
  Dim Member(const Code& code) const { return Mod(FloorDiv(code.thread(), stride), size); }
  Dim Number(const Code& code) const;

  // An expression for the Totals (see device/teams.cuh) of `value` over the team.
  std::string Combine(Fn fn, const Val& value) const;
  // The total of the team's values, lane by lane. All threads of the block must take part.
  Val Reduce(Code& code, Fn fn, const Val& value) const;

  // The type of a member's running total, if the team shares `steps` terms of `type`. A long sum
  // in f32 would drift.
  ElementType RunningType(Fn fn, ElementType type, const Dim& steps) const;

  int64_t size = 1;
  // The distance between members. The threads between them belong to other teams.
  int64_t stride = 1;
};

// An expression for one lane of `value`, converted to `type`.
Val ConvertedTo(ElementType type, const Val& value);

// A variable that holds the identity of `fn`.
Val StartTotal(Code& code, Fn fn, ElementType type, int64_t lanes = 1);
// Combines `total` with `terms`, lane by lane; or, if it is a scalar, with each of `lanes` lanes.
void Accumulate(Code& code, Fn fn, const Val& total, const Val& terms, int64_t lanes);

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_TEAM_H_
