// Reductions along a row, which several emitters share.

#ifndef INGOT_COMPILER_CODEGEN_CPU_EMITTERS_ROWS_H_
#define INGOT_COMPILER_CODEGEN_CPU_EMITTERS_ROWS_H_

#include <functional>

#include "compiler/codegen/cpu/language/code.h"
#include "ops/ops.h"

namespace ingot::cpu {

using RowSource = llvm::function_ref<Val(const Lanes&)>;
using RowSink = llvm::function_ref<void(const Lanes&, Val)>;

// A row in scratch memory, with room for whole vectors. Its source is computed once and kept here:
// two differently rounded copies of one score can make a softmax overflow.
struct Row {
  Address memory;
  Dim length;
  int64_t lanes;
  // Called for each vector of each pass, with the share of all passes that is done, in elements.
  std::function<void(const Dim& done)> meanwhile = [](const Dim&) {};
};

// Gives the totals of `count` steps from `first` on.
using BlockTotals = llvm::function_ref<State(const Dim& first, const Dim& count)>;

// The totals by `fn` of `count` steps, each of which adds to one of `lanes` lanes. A long sum in
// f32 would drift, and at last stall, so its blocks are summed apart and then added up in f64.
State ReduceInBlocks(Code& code, Fn fn, const Dim& count, int64_t lanes, const State& identity,
                     BlockTotals block);

void EmitSoftmax(Code& code, const Row& row, bool log, RowSource source, RowSink sink);
void EmitNormalize(Code& code, const Row& row, double epsilon, bool centered, RowSource source,
                   RowSink sink);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_EMITTERS_ROWS_H_
