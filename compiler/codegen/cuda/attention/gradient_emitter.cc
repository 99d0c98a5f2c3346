// The gradients of attention. A block has a few of one gradient's lines, its *own*: rows for the
// gradient of the queries, and keys for the other two. It takes the *other* side a tile at a time,
// computes the tile's weights again from the statistics, and adds one more matmul to its sums.
// Nothing is atomic, so the sums are the same on every run.

#include "compiler/codegen/cuda/attention/attention_batch.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/libraries/attention_call.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/team.h"
#include "formats/abi/cuda_abi.h"
#include "ops/reads.h"

namespace ingot::cuda {
namespace {

using mlir::Value;

constexpr ElementType kType = ElementType::kF32;
// The side of a tile of weights.
constexpr int64_t kSide = 32;

// The blocks of one gradient.
class Gradient {
 public:
  explicit Gradient(AttentionOp op)
      : op_(op),
        owns_rows_(op.getGives() == AttentionResult::kQueryGradient),
        needs_slopes_(op.getGives() != AttentionResult::kValueGradient),
        own_(owns_rows_ ? Product(op.rows()) : op.key_count()),
        other_(owns_rows_ ? op.key_count() : Product(op.rows())),
        mixed_(owns_rows_      ? op.keys()
               : needs_slopes_ ? op.queries()
                               : op.output_gradient()) {
    const auto tile_for = [&](Value of_rows, Value of_keys) {
      return Tile::Deepest(
          AcrossLines(owns_rows_ ? of_rows : of_keys, own_, owns_rows_ ? of_keys : of_rows, other_),
          kSide, kSide);
    };
    products_ = tile_for(op.queries(), op.keys());
    gradients_ = tile_for(op.output_gradient(), op.values());
    const Dim columns = ShapeOf(op).back();
    mix_ = Tile::Of(OverLines(own_, mixed_, other_), kSide, kSide,
                    PowerOfTwo(columns.constant(), 32, 64));
    tiles_ = {Product(op.batch()), CeilDiv(own_, kSide), CeilDiv(columns, mix_.columns())};
    // The matmuls and the result take turns in the first part of shared memory.
    const int64_t shared =
        std::max({products_.end(), gradients_.end(), mix_.rhs.end(), mix_.Sums().end()});
    saved_products_ = {kType, kSide, kSide, 1, shared};
    saved_gradients_ = {kType, kSide, kSide, 1, saved_products_.end()};
    row_sums_ = {kType, 1, kSide, 1, saved_gradients_.end()};
  }

  Dim blocks() const { return Product(tiles_); }
  int64_t shared_bytes() const { return row_sums_.end(); }

  // Its blocks are those from `first` on.
  void Emit(Code& code, const Dim& first_block, const std::optional<AttentionCall>& call) {
    place_ = code.PlaceOfBlock(tiles_, first_block);
    if (call) {
      code.If(std::format("round == {}", kFinishingRound),
              [&] { code.Line("if (!{}) return;", call->IsInDoubt(code, place_[0])); });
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
                 [&](Elements& elements, const Dim& line, const Dim& column, auto load) {
                   elements.Finish(op_, batch.IndexOf(op_, line, Index{column}), load());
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
    const std::string fetched = mix_.FetchRhs(code, span, place_[2], batch.Reader(mixed_));
    if (needs_slopes_) ShareRowSums(code, batch, owns_rows_ ? place_[1] : span);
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
    mix_.rhs.Land(code, fetched);
    code.Line("Barrier();");
    mix_.Add(code, sums);
  }

  // For each row of a tile, the sum of the output times its gradient.
  void ShareRowSums(Code& code, const AttentionBatch& batch, const Dim& tile) {
    const Team team{op_.has_output() ? kBlockThreads / kSide : 1};
    const Dim local = FloorDiv(code.thread(), team.size);
    const Val sum = code.Declare(kType, 1);
    code.IfBelow(tile * kSide + Mod(local, kSide), Product(op_.rows()), [&](const Dim& row) {
      if (!op_.has_output())
        return code.Assign(
            sum,
            Elements(code, 1).Compute(op_.row_sums(), batch.IndexOf(op_.row_sums(), row)).name);
      code.Loop(team.Member(code), ShapeOf(op_.output()).back(), team.size, 4,
                [&](const Dim& column) {
                  Elements elements(code, 1);
                  const Val output = batch.Reader(op_.output())(elements, row, column);
                  const Val gradient = batch.Reader(op_.output_gradient())(elements, row, column);
                  code.Assign(sum, std::format("MultiplyAdd({}, {}, {})", output.Wide(),
                                               gradient.Wide(), sum.name));
                });
    });
    const Val whole = team.Reduce(code, Fn::kAdd, sum);
    code.IfBelow(local + team.Member(code) * kSide, kSide,
                 [&](const Dim& place) { code.Store(row_sums_.pointer(), place, whole); });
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
      const std::string sum =
          code.Load(row_sums_.pointer(), owns_rows_ ? slot.row : slot.vector, kType, 1).name;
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
  Panel row_sums_;
  Index place_;
};

// The gradients of a kernel have their blocks one after another.
class GradientEmitter : public Emitter {
 public:
  explicit GradientEmitter(KernelOp kernel) : call_(AttentionCall::For(kernel)) {
    for (AttentionOp op : kernel.getOps<AttentionOp>()) gradients_.emplace_back(op);
  }

  Launch launch() const override {
    Launch launch{.threads = kBlockThreads};
    for (const Gradient& gradient : gradients_) {
      launch.blocks = launch.blocks + gradient.blocks();
      launch.shared_bytes = std::max(launch.shared_bytes, gradient.shared_bytes());
    }
    return launch;
  }

  std::optional<LibraryCall> library_call() const override {
    return call_ ? std::optional(call_->call()) : std::nullopt;
  }

  void Emit(Code& code) override {
    if (call_) code.InRound(kPreparingRound, [&] { call_->Prepare(code); });
    Dim first = 0;
    for (Gradient& gradient : gradients_) {
      const Dim end = first + gradient.blocks();
      code.If(std::format("Block() < {}", code.Of(end)), [&] {
        gradient.Emit(code, first, call_);
        code.Line("return;");
      });
      first = end;
    }
  }

 private:
  std::optional<AttentionCall> call_;
  std::vector<Gradient> gradients_;
};

}  // namespace

std::unique_ptr<Emitter> MakeAttentionGradientEmitter(KernelOp kernel) {
  AttentionOp op = *kernel.getOps<AttentionOp>().begin();
  return op.is_gradient() ? std::make_unique<GradientEmitter>(kernel) : nullptr;
}

}  // namespace ingot::cuda
