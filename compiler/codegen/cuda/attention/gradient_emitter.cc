// One gradient of attention. A block has a few of the result's lines, its *own*: rows for the
// gradient of the queries, and keys for the other two. It takes the *other* side a tile at a time,
// computes the tile's weights again from the statistics, and adds one more matmul to its sums.
// Nothing is atomic, so the sums are the same on every run.

#include "compiler/codegen/cuda/attention/attention_batch.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"
#include "ops/reads.h"

namespace ingot::cuda {
namespace {

using mlir::Value;

constexpr ElementType kType = ElementType::kF32;
// The side of a tile of weights.
constexpr int64_t kSide = 32;

class GradientEmitter : public Emitter {
 public:
  explicit GradientEmitter(AttentionOp op)
      : op_(op),
        owns_rows_(op.getGives() == AttentionResult::kQueryGradient),
        needs_slopes_(op.getGives() != AttentionResult::kValueGradient),
        own_(owns_rows_ ? Product(op.rows()) : op.key_count()),
        other_(owns_rows_ ? op.key_count() : Product(op.rows())),
        mixed_(owns_rows_      ? op.keys()
               : needs_slopes_ ? op.queries()
                               : op.output_gradient()) {
    products_ = Tile::Deepest(AcrossLines(own_, owns_rows_ ? op.keys() : op.queries(), other_),
                              kSide, kSide);
    gradients_ = Tile::Deepest(
        AcrossLines(own_, owns_rows_ ? op.values() : op.output_gradient(), other_), kSide, kSide);
    const Dim columns = ShapeOf(op).back();
    mix_ = Tile::Of(OverLines(own_, mixed_, other_), kSide, kSide,
                    PowerOfTwo(columns.constant(), 32, 64));
    tiles_ = {Product(op.batch()), CeilDiv(own_, kSide), CeilDiv(columns, mix_.columns())};
    // The matmuls and the result take turns in the first part of shared memory.
    const int64_t shared =
        std::max({products_.rhs.end(), gradients_.rhs.end(), mix_.rhs.end(), mix_.Sums().end()});
    saved_products_ = {kType, kSide, kSide, 1, shared};
    saved_gradients_ = {kType, kSide, kSide, 1, saved_products_.end()};
  }

  Launch launch() const override {
    return {Product(tiles_), kBlockThreads, saved_gradients_.end()};
  }

  void Emit(Code& code) override {
    for (const auto [position, count] : llvm::zip(Delinearize(code.block(), tiles_), tiles_)) {
      place_.push_back(code.Let(position, count));
    }
    const AttentionBatch batch(code, op_, place_[0]);
    const std::string sums = mix_.Declare(code);
    const Dim top = place_[1] * kSide;
    if (owns_rows_) {
      const auto [first, end] = batch.Hull(top, kSide);
      code.Loop(FloorDiv(first, kSide), CeilDiv(end, kSide), 1, 1, [&](const Dim& span) {
        EmitSpan(code, batch, code.Let(span, CeilDiv(other_, kSide)), sums);
      });
    } else {
      code.Loop(0, CeilDiv(other_, kSide), 1, 1, [&](const Dim& span) {
        const auto [first, end] = batch.Hull(span * kSide, kSide);
        code.If(std::format("{} < {} && {} < {}", code.Of(first), code.Of(top + kSide),
                            code.Of(top), code.Of(end)),
                [&] { EmitSpan(code, batch, span, sums); });
      });
    }
    const Panel result = mix_.Sums();
    code.Line("Barrier();");
    code.Line("{}.Save({});", sums, result.pointer());
    code.Line("Barrier();");
    result.Drain(code, {own_, mix_.shape.columns, place_[1], place_[2]},
                 [&](Elements& elements, const Dim& line, const Dim& column, const Val& vector) {
                   elements.Finish(op_, batch.IndexOf(op_, line, Index{column}), vector);
                 });
  }

 private:
  void EmitSpan(Code& code, const AttentionBatch& batch, const Dim& span, const std::string& sums) {
    const auto multiply = [&](const Tile& tile, Value of_rows, Value of_keys, const Panel& saved) {
      const std::string product =
          tile.Multiply(code, place_[1], span, batch.Reader(owns_rows_ ? of_rows : of_keys),
                        batch.Reader(owns_rows_ ? of_keys : of_rows, /*transposed=*/true));
      code.Line("{}.Save({});", product, saved.pointer());
    };
    multiply(products_, op_.queries(), op_.keys(), saved_products_);
    if (needs_slopes_) multiply(gradients_, op_.output_gradient(), op_.values(), saved_gradients_);
    const std::string fetched = mix_.rhs.DeclareRegisters(code);
    mix_.FetchRhs(code, fetched, span, place_[2], batch.Reader(mixed_));
    code.Line("Barrier();");

    code.Loop(code.thread(), kSide * kSide, kBlockThreads, 1, [&](const Dim& number) {
      const Slot slot{FloorDiv(number, kSide), Mod(number, kSide)};
      const Val factor = code.Define(kType, 1, "0");
      saved_products_.IfInside(code, {own_, other_, place_[1], span}, slot,
                               [&](Elements& elements, const Dim& own, const Dim& other) {
                                 ComputeFactor(code, batch, elements, slot,
                                               owns_rows_ ? own : other, owns_rows_ ? other : own,
                                               factor);
                               });
      const Panel& panel = mix_.lhs;
      code.Store(panel.pointer(), slot.row * panel.pitch() + slot.vector,
                 code.Define(panel.type, 1, Narrowed(panel.type, factor.name)));
    });
    mix_.rhs.Stash(code, fetched);
    code.Line("Barrier();");
    mix_.Add(code, sums);
  }

  // Sets `result` to the weight of a key in a row, or to the gradient of their product.
  void ComputeFactor(Code& code, const AttentionBatch& batch, Elements& elements, const Slot& slot,
                     const Dim& row, const Dim& key, const Val& result) {
    const auto saved = [&](const Panel& panel) {
      return code.Load(panel.pointer(), slot.row * panel.pitch() + slot.vector, kType, 1);
    };
    const auto of_row = [&](Value tensor, Dims last) {
      return elements.Compute(tensor, batch.IndexOf(tensor, row, last)).name;
    };
    const Val product = saved(saved_products_);
    const std::string score = batch.Compute(elements, op_.score(), row, key, &product);
    const std::string greatest = of_row(op_.statistics(), Index{0});
    const std::string total = of_row(op_.statistics(), Index{1});
    const Val weight =
        code.Define(kType, 1,
                    std::format("Exp(Min({0} - ({1} == -Infinity() ? 0 : {1}), f32(0))) / {2}",
                                score, greatest, total));
    std::string factor = batch.Compute(elements, op_.factor(), row, key);
    if (needs_slopes_) {
      const std::string gradient = saved(saved_gradients_).name;
      const std::string sum = of_row(op_.row_sums(), {});
      factor = std::format("({} * {} - {}) * {}", gradient, factor, sum,
                           batch.Compute(elements, op_.slope(), row, key));
    }
    const std::string is_seen = batch.Sees(batch.Hull(row, 1), key);
    code.Assign(result,
                std::format("{0} && {1} > 0 ? {1} * {2} : 0", is_seen, weight.name, factor));
  }

  AttentionOp op_;
  bool owns_rows_;
  bool needs_slopes_;
  Dim own_;
  Dim other_;
  Value mixed_;  // What the last matmul sums over.
  Tile products_;
  Tile gradients_;  // Of the weights.
  Tile mix_;
  Shape tiles_;  // [batches, down, across]
  Panel saved_products_;
  Panel saved_gradients_;
  Index place_;
};

}  // namespace

std::unique_ptr<Emitter> MakeAttentionGradientEmitter(KernelOp kernel) {
  AttentionOp op = *kernel.getOps<AttentionOp>().begin();
  return op.is_gradient() ? std::make_unique<GradientEmitter>(op) : nullptr;
}

}  // namespace ingot::cuda
