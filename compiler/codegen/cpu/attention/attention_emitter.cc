// Attention's output and statistics, as in flash attention. A task is a block of one batch's rows.
//
// The softmax is online: each chunk's weights are relative to the row's greatest score so far, and
// the row's sums are scaled down when that grows. So the scratch memory does not grow with the
// keys.

#include "compiler/codegen/cpu/attention/pages.h"
#include "compiler/codegen/cpu/attention/row_block.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/transcendentals.h"

namespace ingot::cpu {
namespace {

using enum ElementType;

// A strip's scores stay in the first-level cache.
constexpr int64_t kStripRows = 24;

// The lines of the matrix that has a number for each row.
enum Statistic : uint8_t { kGreatest, kTotal, kRescaling, kStatistics };

class AttentionEmitter : public Emitter {
 public:
  AttentionEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel),
        op_(*kernel.getOps<AttentionOp>().begin()),
        is_paged_(kPagedAttribute.Of(op_)),
        multiplier_(target, is_paged_ ? kF32 : ElementOf(op_.queries())),
        depth_(ShapeOf(op_.keys()).back().constant()),
        width_(ShapeOf(op_.values()).back().constant()),
        tasks_{Product(op_.batch()), RowBlocks(op_).count} {
    for (AttentionOp op : kernel.getOps<AttentionOp>()) {
      (op.getGives() == AttentionResult::kOutput ? output_ : statistics_) = op;
    }
    ranges_ = scratch_.Reserve(2, 2 * kMostBlockRows);
    of_rows_ = scratch_.Reserve(kStatistics, kMostBlockRows + 1);
    queries_ = scratch_.Reserve(kMostBlockRows, depth_);
    keys_ = scratch_.Reserve(depth_ + multiplier_.lanes(), kChunkKeys);
    values_ = scratch_.Reserve(kChunkKeys, width_);
    scores_ = scratch_.Reserve(kStripRows, kChunkKeys);
    weights_ = multiplier_.per_word() == 1 ? scores_ : scratch_.Reserve(kStripRows, kChunkKeys / 2);
    sums_ = scratch_.Reserve(kMostBlockRows, width_);
  }

  Launch launch() const override {
    const Dim vectors =
        tasks_[0] * (Product(op_.rows()) + 4) * CeilDiv(op_.key_count(), multiplier_.lanes());
    return {.tasks = Product(tasks_),
            .scratch_bytes = scratch_.bytes(),
            .cycles = vectors * ((depth_ + width_) / 2 + 10)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index place = code.Split(task, tasks_);
    // Under a causal mask the last rows take longest, so they go first.
    const RowBlock block(code, kernel_, op_, multiplier_, ranges_, place[0],
                         tasks_[1] - 1 - place[1]);
    multiplier_.CopyLines(code, block.RowsOf(op_.queries()), queries_);
    multiplier_.Clear(code, sums_, block.rows());
    code.Loop(block.rows(), [&](const Dim& row) {
      code.Store(of_rows_.At(code, kGreatest, row), code.Number(kF32, -HUGE_VAL));
      code.Store(of_rows_.At(code, kTotal, row), code.Number(kF32, 0));
    });
    block.ForEachChunk(0, op_.key_count(), [&](const Chunk& chunk) {
      if (!is_paged_) block.Pack(op_.keys(), chunk, /*depth_is_keys=*/false, keys_);
      if (!is_paged_ && output_) block.Pack(op_.values(), chunk, /*depth_is_keys=*/true, values_);
      block.ForEachStrip(chunk, kStripRows,
                         [&](const Strip& strip) { EmitStrip(code, block, strip); });
    });
    code.Loop(block.rows(), [&](const Dim& row) { FinishRow(code, block, row); });
  }

 private:
  void EmitStrip(Code& code, const RowBlock& block, const Strip& strip) {
    const Pages pages(code, kernel_, op_, block.batch(), strip);
    const Matrix queries = queries_.From(strip.row, 0);
    if (is_paged_) {
      pages.MultiplyKeys(queries, scores_);
    } else {
      multiplier_.Store(code,
                        {.lhs = queries,
                         .rhs = keys_.From(0, strip.offset),
                         .rows = strip.rows,
                         .depth = depth_,
                         .columns = strip.keys},
                        scores_);
    }
    // Two loops, so that no row waits for its own greatest score.
    code.Loop(strip.rows, [&](const Dim& row) { FindGreatest(code, block, strip, row); });
    code.Loop(strip.rows, [&](const Dim& row) { Weigh(code, block, strip, row); });
    if (!output_) return;
    const auto add = [&](const Dim& row, const Dim& column, Val more) {
      const Address sums = sums_.At(code, strip.row + row, column);
      const Val rescaling = code.Load(of_rows_.At(code, kRescaling, strip.row + row));
      code.Store(sums, MultiplyAdd(code.Load(sums, more.lanes()), rescaling, more));
    };
    if (is_paged_) return pages.MultiplyValues(weights_, add);
    const MatrixProduct mix{.lhs = weights_,
                            .rhs = values_.From(FloorDiv(strip.offset, multiplier_.per_word()), 0),
                            .rows = strip.rows,
                            .depth = strip.keys,
                            .columns = width_};
    multiplier_.Multiply(code, mix, add);
  }

  // Turns a row's products into scores. A NaN that the greatest overlooks still reaches the total.
  void FindGreatest(Code& code, const RowBlock& block, const Strip& strip, const Dim& row) {
    const Address greatest = of_rows_.At(code, kGreatest, strip.row + row);
    const Val before = code.Load(greatest);
    const State lanes =
        block.ForEachVector(strip, row, scores_, {before.Spread(multiplier_.lanes())},
                            [&](RowBlock::Scores& vector, const State& so_far) {
                              Val scores = vector(op_.score());
                              if (vector.is_seen)
                                scores = Select(vector.is_seen, scores, scores.Like(-HUGE_VAL));
                              code.Store(scores_.At(code, row, vector.position), scores);
                              return State{AtLeast(so_far[0], scores)};
                            });
    const Val now = FoldLanes(lanes[0], AtLeast);
    code.Store(greatest, now);
    code.Store(of_rows_.At(code, kRescaling, strip.row + row),
               ExpOfNonPositive(before - ShiftFor(now)));
  }

  void Weigh(Code& code, const RowBlock& block, const Strip& strip, const Dim& row) {
    const auto statistic = [&](Statistic which) {
      return of_rows_.At(code, which, strip.row + row);
    };
    const Val shift = ShiftFor(code.Load(statistic(kGreatest)));
    const State lanes = block.ForEachVector(
        strip, row, scores_, {shift.Like(0).Spread(multiplier_.lanes())},
        [&](RowBlock::Scores& vector, const State& so_far) {
          const Val powers = ExpOfNonPositive(
              code.Load(scores_.At(code, row, vector.position), multiplier_.lanes()) - shift);
          Val weights = powers;
          if (op_.HasFactor()) {
            weights = powers * vector(op_.factor());
            if (vector.is_seen) weights = Select(vector.is_seen, weights, weights.Like(0));
          }
          code.Store(weights_.At(code, row, vector.position, multiplier_.type()), weights);
          return State{so_far[0] + powers};
        });
    code.Store(statistic(kTotal),
               MultiplyAdd(code.Load(statistic(kTotal)), code.Load(statistic(kRescaling)),
                           FoldLanes(lanes[0], std::plus())));
  }

  void FinishRow(Code& code, const RowBlock& block, const Dim& row) {
    const Index index = block.IndexOf(row);
    for (const Statistic which : {kGreatest, kTotal}) {
      if (!statistics_) break;
      Elements(code, kernel_)
          .Finish(statistics_, Join({index, Index{which}}),
                  code.Load(of_rows_.At(code, which, row)));
    }
    if (!output_) return;
    const Val total = code.Load(of_rows_.At(code, kTotal, row));
    const RowGuard guard = output_.getGuard();
    const Val is_kept = guard == RowGuard::kNan     ? Less(total.Like(0), total)
                        : guard == RowGuard::kEmpty ? ~Equal(total, total.Like(0))
                                                    : code.IsNonNegative(op_.key_count() - 1);
    const Val scale = 1 / total;
    code.VectorLoop(width_, multiplier_.lanes(), [&](const Lanes& lanes) {
      const Val means = code.Load(sums_.At(code, row, lanes.first), lanes.count) * scale;
      Elements elements(code, kernel_, lanes, width_);
      elements.Finish(output_, Join({index, Index{elements.position()}}),
                      Select(is_kept, means, means.Like(0)));
    });
  }

  KernelOp kernel_;
  mutable AttentionOp op_;  // The first, for what they share.
  AttentionOp output_;      // Either of these may be null.
  AttentionOp statistics_;
  bool is_paged_;
  Multiplier multiplier_;
  int64_t depth_;
  int64_t width_;
  Shape tasks_;  // Batches and blocks.

  ScratchPlan scratch_;
  Matrix ranges_;
  Matrix of_rows_;
  Matrix queries_;
  Matrix keys_;
  Matrix values_;
  Matrix scores_;
  Matrix weights_;
  Matrix sums_;
};

}  // namespace

std::unique_ptr<Emitter> MakeAttentionEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<AttentionEmitter>(kernel, target);
}

}  // namespace ingot::cpu
