// The gradients of attention. Each strip's weights are computed again from the rows' statistics.
//
// The gradient of the queries sums over keys, and the other two over rows. A task takes whatever
// its kernel sums over whole, and so adds in one order: a block of rows, a chunk of keys, or for
// all three gradients a batch.

#include "compiler/codegen/cpu/attention/row_block.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/transcendentals.h"

namespace ingot::cpu {
namespace {

using enum ElementType;

// It is the depth of two of the matmuls.
constexpr int64_t kStripRows = 48;

class GradientEmitter : public Emitter {
 public:
  GradientEmitter(KernelOp kernel, AttentionOp op, const Target& target)
      : kernel_(kernel),
        op_(op),
        multiplier_(target, ElementOf(op.queries())),
        depth_(ShapeOf(op.keys()).back().constant()),
        width_(ShapeOf(op.values()).back().constant()),
        blocks_(RowBlocks(op).count) {
    for (AttentionOp each : kernel.getOps<AttentionOp>()) {
      const AttentionResult gives = each.getGives();
      (gives == AttentionResult::kQueryGradient ? of_queries_
       : gives == AttentionResult::kKeyGradient ? of_keys_
                                                : of_values_)
          .op = each;
    }
    splits_rows_ = !of_keys_.op && !of_values_.op;
    span_ = of_queries_.op ? op.key_count() : kChunkKeys;
    tasks_ = {Product(op.batch()), splits_rows_     ? blocks_
                                   : of_queries_.op ? 1
                                                    : CeilDiv(op.key_count(), span_)};

    const bool has_words = multiplier_.per_word() > 1;
    ranges_ = scratch_.Reserve(2, 2 * kMostBlockRows);
    queries_ = scratch_.Reserve(kMostBlockRows, depth_);
    gradients_ = scratch_.Reserve(kMostBlockRows, width_);
    stacked_queries_ = has_words ? scratch_.Reserve(kMostBlockRows, depth_) : queries_;
    stacked_gradients_ = has_words ? scratch_.Reserve(kMostBlockRows, width_) : gradients_;
    keys_ = scratch_.Reserve(depth_ + multiplier_.lanes(), kChunkKeys);
    values_ = scratch_.Reserve(width_ + multiplier_.lanes(), kChunkKeys);
    stacked_keys_ = scratch_.Reserve(kChunkKeys, depth_);
    for (Matrix* strip : {&weights_, &slopes_, &words_})
      *strip = scratch_.Reserve(kStripRows, kChunkKeys);
    of_queries_.sums = scratch_.Reserve(kMostBlockRows, depth_);
    if (of_keys_.op) of_keys_.sums = scratch_.Reserve(span_, depth_);
    if (of_values_.op) of_values_.sums = scratch_.Reserve(span_, width_);
  }

  Launch launch() const override {
    const Dim vectors =
        tasks_[0] * (Product(op_.rows()) + 4) * CeilDiv(op_.key_count(), multiplier_.lanes());
    return {.tasks = Product(tasks_),
            .scratch_bytes = scratch_.bytes(),
            .cycles = vectors * (depth_ + width_ + 20)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index place = code.Split(task, tasks_);
    first_key_ = of_queries_.op ? 0 : place[1] * span_;
    const Dim keys = Min(op_.key_count() - first_key_, span_);
    for (const Gradient& gradient : {of_keys_, of_values_}) {
      if (gradient.op) multiplier_.Clear(code, gradient.sums, keys);
    }
    code.Loop(splits_rows_ ? 1 : blocks_, [&](const Dim& number) {
      EmitBlock(
          code,
          {code, kernel_, op_, multiplier_, ranges_, place[0], splits_rows_ ? place[1] : number},
          keys);
    });
    for (const Gradient& gradient : {of_keys_, of_values_}) {
      Finish(code, gradient, keys, [&](const Dim& key) {
        return Join({Delinearize(place[0], op_.batch()),
                     Index{code.Let(first_key_ + key, op_.key_count())}});
      });
    }
  }

 private:
  struct Gradient {
    AttentionOp op;  // Null if the kernel does not give it.
    Matrix sums;
  };

  bool needs_slopes() const { return of_queries_.op || of_keys_.op; }

  void EmitBlock(Code& code, const RowBlock& block, const Dim& keys) {
    multiplier_.CopyLines(code, block.RowsOf(op_.queries()), queries_);
    multiplier_.CopyLines(code, block.RowsOf(op_.output_gradient()), gradients_);
    if (multiplier_.per_word() > 1 && !splits_rows_) {
      multiplier_.StackLines(code, block.RowsOf(op_.queries()), stacked_queries_);
      multiplier_.StackLines(code, block.RowsOf(op_.output_gradient()), stacked_gradients_);
    }
    if (of_queries_.op) multiplier_.Clear(code, of_queries_.sums, block.rows());
    block.ForEachChunk(first_key_, first_key_ + keys, [&](const Chunk& chunk) {
      block.Pack(op_.keys(), chunk, /*depth_is_keys=*/false, keys_);
      if (needs_slopes()) block.Pack(op_.values(), chunk, /*depth_is_keys=*/false, values_);
      if (of_queries_.op) block.Pack(op_.keys(), chunk, /*depth_is_keys=*/true, stacked_keys_);
      block.ForEachStrip(chunk, kStripRows,
                         [&](const Strip& strip) { EmitStrip(code, block, strip); });
    });
    Finish(code, of_queries_, block.rows(), [&](const Dim& row) { return block.IndexOf(row); });
  }

  void EmitStrip(Code& code, const RowBlock& block, const Strip& strip) {
    const auto by_keys = [&](const Matrix& rows, const Matrix& keys, int64_t depth,
                             const Matrix& result) {
      multiplier_.Store(code,
                        {.lhs = rows.From(strip.row, 0),
                         .rhs = keys.From(0, strip.offset),
                         .rows = strip.rows,
                         .depth = depth,
                         .columns = strip.keys},
                        result);
    };
    by_keys(queries_, keys_, depth_, weights_);
    if (needs_slopes()) by_keys(gradients_, values_, width_, slopes_);
    code.Loop(strip.rows, [&](const Dim& row) { Weigh(code, block, strip, row); });

    const int64_t per_word = multiplier_.per_word();
    const auto as_factor = [&](const Matrix& matrix, auto copy) {
      if (per_word > 1)
        (multiplier_.*copy)(code, Lines::Of(code, matrix, strip.rows, strip.keys), words_);
      return per_word > 1 ? words_ : matrix;
    };
    const auto over_rows = [&](const Matrix& matrix, const Matrix& rows, const Gradient& gradient) {
      if (!gradient.op) return;
      multiplier_.Add(code,
                      {.lhs = as_factor(matrix, &Multiplier::StackLines),
                       .lhs_is_transposed = true,
                       .rhs = rows.From(FloorDiv(strip.row, per_word), 0),
                       .rows = strip.keys,
                       .depth = strip.rows,
                       .columns = ShapeOf(gradient.op->getResult(0)).back()},
                      gradient.sums.From(strip.key - first_key_, 0));
    };
    over_rows(weights_, stacked_gradients_, of_values_);
    over_rows(slopes_, stacked_queries_, of_keys_);
    if (!of_queries_.op) return;
    multiplier_.Add(code,
                    {.lhs = as_factor(slopes_, &Multiplier::CopyLines),
                     .rhs = stacked_keys_.From(FloorDiv(strip.offset, per_word), 0),
                     .rows = strip.rows,
                     .depth = strip.keys,
                     .columns = depth_},
                    of_queries_.sums.From(strip.row, 0));
  }

  // Turns a row's products into weights, and the gradients of its weights into those of its
  // products.
  void Weigh(Code& code, const RowBlock& block, const Strip& strip, const Dim& row) {
    const Index index = block.IndexOf(strip.row + row);
    Elements of_row(code, kernel_);
    const Val shift = ShiftFor(of_row.Compute(op_.statistics(), Join({index, Index{0}})));
    const Val scale = 1 / of_row.Compute(op_.statistics(), Join({index, Index{1}}));
    const Val sum = of_row.Compute(op_.row_sums(), index);
    block.ForEachVector(strip, row, weights_, {}, [&](RowBlock::Scores& vector, const State&) {
      const Val weights =
          ExpOfNonPositive(AtMost(vector(op_.score()) - shift, shift.Like(0))) * scale;
      const Val factors = vector(op_.factor());
      Val counts = Less(weights.Like(0), weights);
      if (vector.is_seen) counts = counts & vector.is_seen;
      const auto keep = [&](Address place, Val value) {
        code.Store(place, Select(counts, value, value.Like(0)));
      };
      if (needs_slopes()) {
        const Address place = slopes_.At(code, row, vector.position);
        keep(place,
             weights * (code.Load(place, weights.lanes()) * factors - sum) * vector(op_.slope()));
      }
      keep(weights_.At(code, row, vector.position), weights * factors);
      return State();
    });
  }

  void Finish(Code& code, Gradient gradient, const Dim& lines,
              llvm::function_ref<Index(const Dim&)> index_of) {
    if (!gradient.op) return;
    const Dim length = ShapeOf(gradient.op).back();
    code.Loop(lines, [&](const Dim& line) {
      const Index index = index_of(line);
      code.VectorLoop(length, multiplier_.lanes(), [&](const Lanes& lanes) {
        Elements elements(code, kernel_, lanes, length);
        elements.Finish(gradient.op, Join({index, Index{elements.position()}}),
                        code.Load(gradient.sums.At(code, line, lanes.first), lanes.count));
      });
    });
  }

  KernelOp kernel_;
  mutable AttentionOp op_;  // The first, for what they share.
  Multiplier multiplier_;
  int64_t depth_;
  int64_t width_;
  Dim blocks_;
  Gradient of_queries_;
  Gradient of_keys_;
  Gradient of_values_;
  bool splits_rows_ = false;
  Dim span_;     // The most keys that a task has.
  Shape tasks_;  // Batches, and tasks in each.
  Dim first_key_;

  ScratchPlan scratch_;
  Matrix ranges_;
  Matrix queries_;
  Matrix gradients_;  // Of the output.
  Matrix keys_;
  Matrix values_;
  // The same where the depth runs across them.
  Matrix stacked_queries_;
  Matrix stacked_gradients_;
  Matrix stacked_keys_;
  // Of a strip.
  Matrix weights_;
  Matrix slopes_;
  Matrix words_;
};

}  // namespace

std::unique_ptr<Emitter> MakeAttentionGradientEmitter(KernelOp kernel, const Target& target) {
  AttentionOp op = *kernel.getOps<AttentionOp>().begin();
  return op.is_gradient() ? std::make_unique<GradientEmitter>(kernel, op, target) : nullptr;
}

}  // namespace ingot::cpu
