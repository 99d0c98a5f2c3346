#include "compiler/codegen/cpu/emitters/rows.h"

#include "compiler/codegen/cpu/language/functions.h"
#include "compiler/codegen/cpu/language/transcendentals.h"

namespace ingot::cpu {
namespace {

// Equal terms round the same way each time, and so many of them are off by up to 1e-5.
constexpr int64_t kTermsPerBlock = 512;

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

// The maximum may overlook a NaN.
Val Reduce(Code& code, const Row& row, Fn fn, RowSource terms) {
  const auto combine = [&](Val a, Val b) { return fn == Fn::kAdd ? a + b : AtLeast(a, b); };
  const State start = {EmitScalar(code, IdentityOf(fn, row.memory.type)).Spread(row.lanes)};
  const auto block = [&](const Dim& first, const Dim& count) {
    return code.VectorLoop(count, row.lanes, start, [&](Lanes lanes, const State& total) {
      lanes.first = first + lanes.first;
      const Val next = combine(total[0], terms(lanes));
      return State{lanes.mask ? Select(lanes.mask, next, total[0]) : next};
    });
  };
  return FoldLanes(ReduceInBlocks(code, fn, row.length, row.lanes, start, block)[0], combine);
}

Val Sum(Code& code, const Row& row, RowSource terms) { return Reduce(code, row, Fn::kAdd, terms); }

// The logarithm of the sum of exponentials of a row whose maximum is 0. `lesser` leaves out the
// maxima's 1, beside which a small sum would be lost.
Val LogOfPowers(Code& code, const Row& row, Val lesser) {
  const Val maxima = Sum(code, row, [&](const Lanes& lanes) {
    const Val x = Read(code, row, lanes);
    return Select(Equal(x, x.Like(0)), x.Like(1), x.Like(0));
  });
  const Val rest = lesser + (maxima - 1);
  const Val sum = rest + 1;
  // The quotient undoes the rounding of the sum.
  const Val log = EmitFn(code, Fn::kLog, row.memory.type, sum) * (rest / (sum - 1));
  return Select(Equal(sum, sum.Like(1)), rest, log);
}

}  // namespace

State ReduceInBlocks(Code& code, Fn fn, const Dim& count, int64_t lanes, const State& identity,
                     BlockTotals block) {
  using enum ElementType;
  const int64_t size = kTermsPerBlock * lanes;
  if (fn != Fn::kAdd || !identity[0].element().isF32() || IsKnownAtMost(count, size)) {
    return block(0, count);
  }
  const auto cast = [&](State totals, ElementType from, ElementType to) {
    for (Val& total : totals) total = EmitCast(code, total, from, to);
    return totals;
  };
  const auto add_block = [&](const Dim& number, State totals) {
    const Dim length = code.Let(Min(count - number * size, size), size + 1);
    const State sums = cast(block(number * size, length), kF32, kF64);
    for (auto [total, sum] : llvm::zip(totals, sums)) total = total + sum;
    return totals;
  };
  return cast(code.Loop(CeilDiv(count, size), cast(identity, kF32, kF64), add_block), kF64, kF32);
}

void EmitSoftmax(Code& code, const Row& row, bool log, RowSource source, RowSink sink) {
  const ElementType type = row.memory.type;
  // A NaN that the maximum overlooks still reaches the sum.
  const Val max = Reduce(code, row, Fn::kMax, [&](const Lanes& lanes) {
    Advance(row, 0, 1, lanes);
    return Keep(code, row, lanes, source(lanes));
  });
  const Val sum = Sum(code, row, [&](const Lanes& lanes) {
    Advance(row, 1, 2, lanes);
    const Val shifted = Read(code, row, lanes) - max;
    const Val power = type == ElementType::kF32 ? ExpOfNonPositive(shifted)
                                                : EmitFn(code, Fn::kExp, type, shifted);
    Keep(code, row, lanes, log ? shifted : power);
    return log ? Select(Equal(shifted, shifted.Like(0)), power.Like(0), power) : power;
  });
  const Val correction = log ? LogOfPowers(code, row, sum) : 1 / sum;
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
