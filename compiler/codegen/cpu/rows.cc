#include "compiler/codegen/cpu/rows.h"

#include <functional>
#include <limits>

#include "compiler/codegen/cpu/functions.h"
#include "compiler/codegen/cpu/transcendentals.h"

namespace ingot::cpu {
namespace {

Val Read(Code& code, const Row& row, const Lanes& lanes) {
  return code.Load(code.At(row.memory, lanes.first), lanes.count);
}

Val Keep(Code& code, const Row& row, const Lanes& lanes, Val elements) {
  code.Store(code.At(row.memory, lanes.first), elements);
  return elements;
}

// For a pass that takes the row's work from `first` quarters done to `last`.
void Advance(const Row& row, int64_t first, int64_t last, const Lanes& lanes) {
  row.meanwhile(FloorDiv(first * row.length + (last - first) * lanes.first, 4));
}

Val Reduce(Code& code, const Row& row, double identity, llvm::function_ref<Val(Val, Val)> combine,
           RowSource terms) {
  const Val start = code.Number(row.memory.type, identity).Spread(row.lanes);
  const State totals =
      code.VectorLoop(row.length, row.lanes, {start}, [&](const Lanes& lanes, const State& total) {
        const Val next = combine(total[0], terms(lanes));
        return State{lanes.mask ? Select(lanes.mask, next, total[0]) : next};
      });
  return FoldLanes(totals[0], combine);
}

Val Sum(Code& code, const Row& row, RowSource terms) {
  return Reduce(code, row, 0, std::plus<Val>(), terms);
}

}  // namespace

void EmitSoftmax(Code& code, const Row& row, bool log, RowSource source, RowSink sink) {
  const ElementType type = row.memory.type;
  // The maximum may overlook a NaN: the sum does not.
  const Val max =
      Reduce(code, row, -std::numeric_limits<double>::infinity(), AtLeast, [&](const Lanes& lanes) {
        Advance(row, 0, 1, lanes);
        return Keep(code, row, lanes, source(lanes));
      });
  const Val sum = Sum(code, row, [&](const Lanes& lanes) {
    Advance(row, 1, 2, lanes);
    const Val shifted = Read(code, row, lanes) - max;
    const Val power = type == ElementType::kF32 ? ExpOfNonPositive(shifted)
                                                : EmitFn(code, Fn::kExp, type, shifted);
    Keep(code, row, lanes, log ? shifted : power);
    return power;
  });
  const Val correction = log ? EmitFn(code, Fn::kLog, type, sum) : 1 / sum;
  code.VectorLoop(row.length, row.lanes, [&](const Lanes& lanes) {
    Advance(row, 2, 4, lanes);
    const Val kept = Read(code, row, lanes);
    sink(lanes, log ? kept - correction : kept * correction);
  });
}

void EmitNormalize(Code& code, const Row& row, double epsilon, bool centered, RowSource source,
                   RowSink sink) {
  const Val count = EmitCast(code, code.Evaluate(row.length), ElementType::kI64, row.memory.type);
  Val mean;
  if (centered) {
    mean = Sum(code, row,
               [&](const Lanes& lanes) {
                 Advance(row, 0, 1, lanes);
                 return Keep(code, row, lanes, source(lanes));
               }) /
           count;
  }
  const Val squares = Sum(code, row, [&](const Lanes& lanes) {
    Advance(row, centered ? 1 : 0, 2, lanes);
    const Val deviation =
        Keep(code, row, lanes, centered ? Read(code, row, lanes) - mean : source(lanes));
    return deviation * deviation;
  });
  const Val scale = 1 / Sqrt(squares / count + epsilon);
  code.VectorLoop(row.length, row.lanes, [&](const Lanes& lanes) {
    Advance(row, 2, 4, lanes);
    sink(lanes, Read(code, row, lanes) * scale);
  });
}

}  // namespace ingot::cpu
