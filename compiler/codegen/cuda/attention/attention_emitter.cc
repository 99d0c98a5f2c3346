// Attention's output and statistics. A block has a few of one batch's rows, and takes the keys that
// those see a tile at a time: scores, softmax and the second matmul.
//
// The softmax is online: each tile's weights are relative to the greatest score so far, and the
// sums are scaled when that grows.

#include "compiler/codegen/cuda/attention/attention_batch.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/team.h"
#include "ops/reads.h"

namespace ingot::cuda {
namespace {

constexpr ElementType kType = ElementType::kF32;
// The vectors of values that a thread may hold while it works on the softmax.
constexpr int64_t kMostFetches = 16;

class AttentionEmitter : public Emitter {
 public:
  explicit AttentionEmitter(KernelOp kernel) : op_(*kernel.getOps<AttentionOp>().begin()) {
    for (AttentionOp op : kernel.getOps<AttentionOp>()) {
      (op.getGives() == AttentionResult::kOutput ? output_ : statistics_) = op;
    }
    const Dim batches = Product(op_.batch());
    rows_ = Product(op_.rows());
    keys_ = op_.key_count();
    const MatmulShape first = AcrossLines(rows_, op_.keys(), keys_);
    const MatmulShape second = OverLines(rows_, op_.values(), keys_);
    const int64_t rows = Typical(batches * CeilDiv(rows_, 32)) >= 2 * kEnoughBlocks ? 32 : 16;
    const int64_t value_lanes = Tile::Of(second, rows, 32, 32).rhs.lanes;
    const int64_t width = PowerOfTwo(second.columns.range().max, 32, value_lanes >= 4 ? 128 : 64);
    // Few blocks finish soonest in one turn. Many do better to leave each other shared memory.
    const bool is_short = rows == 16 && keys_.range().max <= 128;
    span_ = PowerOfTwo(keys_.range().max, 32, is_short ? 128 : 64);
    while (span_ > 32 && Tile::Of(second, rows, span_, width).rhs.turns() > kMostFetches)
      span_ /= 2;
    first_ = Tile::Deepest(first, rows, span_);
    second_ = Tile::Of(second, rows, span_, width);
    tiles_ = {batches, CeilDiv(rows_, rows), output_ ? Max(CeilDiv(second.columns, width), 1) : 1};

    team_.size = kBlockThreads / rows;
    lanes_ = LanesFor(kType, keys_);
    turns_ = span_ / lanes_ / team_.size;
    // The two matmuls and the result take turns in the first part of shared memory.
    saved_ = first_.Sums();
    saved_.lanes = lanes_;
    saved_.offset = std::max({first_.rhs.end(), second_.rhs.end(), second_.Sums().end()});
    factors_ = {.type = kType, .rows = 1, .columns = rows, .offset = saved_.end()};
  }

  Launch launch() const override { return {Product(tiles_), kBlockThreads, factors_.end()}; }

  void Emit(Code& code) override {
    for (const auto [position, count] : llvm::zip(Delinearize(code.block(), tiles_), tiles_)) {
      place_.push_back(code.Let(position, count));
    }
    const AttentionBatch batch(code, op_, place_[0]);
    row_ = code.Let(FloorDiv(code.thread(), team_.size), first_.rows());
    const Dim top = place_[1] * first_.rows();
    range_ = batch.Hull(top + row_, 1);
    const auto [first, end] = batch.Hull(top, first_.rows());
    code.Line("f32 most = -Infinity(), shift = 0, total = 0;");
    const std::string sums = second_.Declare(code);
    code.Loop(FloorDiv(first, span_), CeilDiv(end, span_), 1, 1, [&](const Dim& span) {
      EmitSpan(code, batch, code.Let(span, CeilDiv(keys_, span_)), sums);
    });
    if (statistics_) {
      code.IfBelow(team_.Member(code) + place_[2], 1, [&](const Dim&) {
        code.IfBelow(top + row_, rows_, [&](const Dim& row) {
          Elements(code, 1).Finish(statistics_, batch.IndexOf(statistics_, row, Index{0}),
                                   {"most"});
          Elements(code, 1).Finish(statistics_, batch.IndexOf(statistics_, row, Index{1}),
                                   {"total"});
        });
      });
    }
    if (output_) FinishOutput(code, batch, sums);
  }

 private:
  // One tile of keys.
  void EmitSpan(Code& code, const AttentionBatch& batch, const Dim& span, const std::string& sums) {
    const std::string products = first_.Multiply(code, place_[1], span, batch.Reader(op_.queries()),
                                                 batch.Reader(op_.keys(), /*transposed=*/true));
    code.Line("{}.Save({});", products, saved_.pointer());
    const std::string values = second_.rhs.DeclareRegisters(code);
    if (output_) second_.FetchRhs(code, values, span, place_[2], batch.Reader(op_.values()));
    code.Line("Barrier();");

    code.Line("{} row[{}];", TypeName(kType, lanes_), turns_);
    ForEachTurn(code, [&](const Val& row, const Dim& vector) {
      code.Assign(row, "-Infinity()");
      IfInside(code, span, vector, [&](Elements& elements, const Dim& query, const Dim& key) {
        const Val product =
            code.Load(saved_.pointer(), row_ * saved_.pitch() + vector * lanes_, kType, lanes_);
        const std::string score = batch.Compute(elements, op_.score(), query, key, &product);
        code.Assign(row, std::format("{} ? {} : -Infinity()", batch.Sees(range_, key), score));
      });
    });
    RaiseMaximum(code);
    ForEachTurn(code, [&](const Val& row, const Dim&) {
      code.Assign(row, std::format("Exp({} - shift)", row.Lane()));
    });
    code.Line("total += {};", Total(code, Fn::kAdd));
    if (!output_) return;

    ShareWeights(code, batch, span);
    second_.rhs.Stash(code, values);
    code.Line("Barrier();");
    code.Line("{}.ScaleRows({});", sums, factors_.pointer());
    second_.Add(code, sums);
  }

  // While all scores so far are masked, they are shifted by nothing, and so weigh nothing.
  void RaiseMaximum(Code& code) {
    code.Line("const f32 raised = Max(most, {});", Total(code, Fn::kMax));
    code.Line("shift = raised == -Infinity() ? 0 : raised;");
    code.Line("const f32 factor = Exp(most - shift);");
    code.Line("most = raised;");
    code.Line("total *= factor;");
    ShareFactor(code, Guarded("factor"));
  }

  // Under the guard, a row that has a NaN ends with the factor zero, so its sums must stay finite.
  std::string Guarded(const std::string& number) {
    return op_.getGuard() == RowGuard::kNan ? std::format("({0} == {0} ? {0} : 0)", number)
                                            : number;
  }

  void ShareFactor(Code& code, const std::string& factor) {
    code.IfBelow(team_.Member(code), 1, [&](const Dim&) {
      code.Store(factors_.pointer(), row_, code.Define(kType, 1, factor));
    });
  }

  // Fills the left-hand panel of the second matmul.
  void ShareWeights(Code& code, const AttentionBatch& batch, const Dim& span) {
    const Panel& panel = second_.lhs;
    ForEachTurn(code, [&](const Val& row, const Dim& vector) {
      const Val weights = code.Declare(panel.type, lanes_);
      IfInside(code, span, vector, [&](Elements& elements, const Dim& query, const Dim& key) {
        const std::string factor = batch.Compute(elements, op_.factor(), query, key);
        code.Assign(weights,
                    Narrowed(panel.type, std::format("{} * {}", Guarded(row.Lane()), factor)));
      });
      code.Store(panel.pointer(), row_ * panel.pitch() + vector * lanes_, weights);
    });
  }

  void FinishOutput(Code& code, const AttentionBatch& batch, const std::string& sums) {
    const RowGuard guard = output_.getGuard();
    const std::string is_kept = guard == RowGuard::kNan     ? "total > 0"
                                : guard == RowGuard::kEmpty ? "total != 0"
                                                            : code.Of(keys_) + " > 0";
    code.Line("Barrier();");
    ShareFactor(code, is_kept + " ? 1 / total : 0");
    code.Line("Barrier();");
    code.Line("{}.ScaleRows({});", sums, factors_.pointer());
    const Panel result = second_.Sums();
    code.Line("{}.Save({});", sums, result.pointer());
    code.Line("Barrier();");
    result.Drain(code, {rows_, second_.shape.columns, place_[1], place_[2]},
                 [&](Elements& elements, const Dim& row, const Dim& column, const Val& vector) {
                   elements.Finish(output_, batch.IndexOf(output_, row, Index{column}), vector);
                 });
  }

  // Visits the thread's vectors of its team's row of the tile.
  void ForEachTurn(Code& code, llvm::function_ref<void(const Val& row, const Dim& vector)> body) {
    code.Unrolled(turns_, [&](const Dim& turn) {
      body({std::format("row[{}]", code.Of(turn)), kType, lanes_},
           turn * team_.size + team_.Member(code));
    });
  }

  void IfInside(Code& code, const Dim& span, const Dim& vector, ElementVisitor body) {
    saved_.IfInside(code, {rows_, keys_, place_[1], span}, {row_, vector}, body);
  }

  std::string Total(Code& code, Fn fn) {
    const Val total = StartTotal(code, fn, kType);
    ForEachTurn(code,
                [&](const Val& row, const Dim&) { Accumulate(code, fn, total, row, lanes_); });
    return team_.Reduce(code, fn, total).name;
  }

  AttentionOp op_;      // The first, for what they share.
  AttentionOp output_;  // Either of these may be null.
  AttentionOp statistics_;
  Dim rows_;
  Dim keys_;
  int64_t span_ = 0;  // The keys in a tile.
  Tile first_;
  Tile second_;
  Shape tiles_;    // [batches, down, across]
  Panel saved_;    // The products.
  Panel factors_;  // For each row of the sums.

  // A team has a row of the scores, and each member `turns_` vectors of that.
  Team team_;
  int64_t lanes_ = 1;
  int64_t turns_ = 1;

  Index place_;
  Dim row_;
  std::pair<Dim, Dim> range_;  // Of that row.
};

}  // namespace

std::unique_ptr<Emitter> MakeAttentionEmitter(KernelOp kernel) {
  return std::make_unique<AttentionEmitter>(kernel);
}

}  // namespace ingot::cuda
