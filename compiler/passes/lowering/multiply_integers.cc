// Multiplies quantized activations by quantized weights as the integers that they are.
//
// A model gives such a matmul in floats: (a - za) sa times (w - zw) sw. The scales come out of the
// sum if the activations have one in all, and the weights one for each column. What is left takes
// one of two forms, both exact in i32:
//
// - i16 by i16, each less its zero point. A lane takes two terms at a time.
// - u8 by i8, four terms at a time, if the processor can and zw is 0. Then za times the sum of each
//   column of weights is subtracted afterwards.

#include "compiler/passes/lowering/panels.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "llvm/ADT/MapVector.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using enum ElementType;

// No sum of this many products of 8-bit differences passes the range of i32.
constexpr int64_t kMostTerms = 1 << 15;

// (integers - zero) * scale. All have one shape, and the last two may be null.
struct Quantized {
  Value integers;
  Value zero;
  Value scale;
};

bool IsWide(Value value) { return ElementOf(value) == kF32 || ElementOf(value) == kI32; }

Value Through(Operation* view, Value operand, GraphBuilder& graph) {
  if (!operand) return {};
  Operation* copy = graph.clone(*view);
  copy->setOperand(0, operand);
  Value result = copy->getResult(0);
  result.setType(TensorType::get(graph.getContext(), ElementOf(operand), ShapeOf(result)));
  const Value folded = mlir::cast<GraphOp>(copy).Fold(graph);
  return folded ? folded : result;
}

// Whether every element is a value of `type`.
bool IsWithin(Value value, ElementType type) {
  if (const std::optional<HostTensor> splat = SplatOf(value)) {
    HostTensor narrow(type, {});
    narrow.Set(0, splat->Get<double>(0));
    return narrow.Get<double>(0) == splat->Get<double>(0);
  }
  Operation* op = value.getDefiningOp();
  if (IsView(op)) return IsWithin(op->getOperand(0), type);
  MapOp cast = DefiningMap(value, Fn::kCast);
  return cast && ElementOf(cast.getOperand(0)) == type;
}

std::optional<Quantized> Match(Value value, GraphBuilder& graph) {
  if (ElementOf(value) == kU8 || ElementOf(value) == kI8) return Quantized{value};
  Operation* op = value.getDefiningOp();
  auto map = mlir::dyn_cast_or_null<MapOp>(op);
  const bool may_match =
      map ? llvm::is_contained({Fn::kCast, Fn::kSub, Fn::kMul}, map.getFn()) : IsView(op);
  if (!may_match || !IsWide(value)) return std::nullopt;
  const std::optional<Quantized> inner = Match(op->getOperand(0), graph);
  if (!inner) return std::nullopt;
  const auto [integers, zero, scale] = *inner;
  if (!map) {
    return Quantized{Through(op, integers, graph), Through(op, zero, graph),
                     Through(op, scale, graph)};
  }
  const Value other = map.getInputs().back();
  if (map.getFn() == Fn::kMul && ElementOf(map) == kF32) {
    return Quantized{integers, zero, scale ? graph.Map(Fn::kMul, {scale, other}) : other};
  }
  if (scale || map.getFn() == Fn::kMul) return std::nullopt;
  if (map.getFn() == Fn::kCast) return inner;
  if (zero || !IsWithin(other, ElementOf(integers))) return std::nullopt;
  return Quantized{integers, other};
}

// The scalar that `factor` repeats, or with `per_column` the row. Null if there is none.
Value Repeated(Value factor, bool per_column, GraphBuilder& graph) {
  if (auto broadcast = factor.getDefiningOp<BroadcastOp>()) factor = broadcast.getInput();
  const Dim count = Product(ShapeOf(factor));
  if (count == 1) return graph.Reshape(factor, {});
  return per_column && count == ShapeOf(factor).back() ? graph.Reshape(factor, {count}) : Value();
}

// As u8, and 128 greater.
Term Flipped(Value bytes, GraphBuilder& graph) {
  return Term(graph, graph.Bitcast(bytes, kU8)).Apply(Fn::kXor, 128.0);
}

class Multiplier {
 public:
  explicit Multiplier(const TargetDescription& target) : target_(target) {}

  Value operator()(Operation* op, GraphBuilder& graph) {
    if (auto map = mlir::dyn_cast<MapOp>(op)) {
      const bool undoes = map.getFn() == Fn::kCast && ElementOf(map) == kI32;
      return undoes ? sums_.lookup(map.getOperand(0)) : Value();
    }
    if (!CanTakeWords(op, 2) || !IsWide(op->getOperand(0)) ||
        !constants_.Contains(op->getOperand(1)))
      return {};
    const Dims rhs = ShapeOf(op->getOperand(1));
    if (!IsKnownAtMost(Product(rhs.first(rhs.size() - 1)), kMostTerms)) return {};
    std::optional<Quantized> a = Match(op->getOperand(0), graph);
    std::optional<Quantized> w = a ? Match(op->getOperand(1), graph) : std::nullopt;
    if (!w) return {};

    Term scale(graph, graph.Scalar(kF32, 1));
    for (const auto [factor, per_column] : {std::pair(a->scale, false), {w->scale, true}}) {
      if (!factor) continue;
      const Value repeated = Repeated(factor, per_column, graph);
      if (!repeated) return {};
      scale = scale * repeated;
    }
    Term sums(graph, OfBytes(op, *a, *w, graph));
    if (!sums) sums = {graph, Multiply(op, Centered(*a, graph), Centered(*w, graph), graph)};
    if (ElementOf(op->getResult(0)) == kI32) return sums;
    const Term real = sums.As(kF32);
    sums_[real] = sums;
    return real * scale;
  }

  // Keeps one copy of each tensor that a matmul reads flipped: other readers flip it back.
  void ShareFlipped() {
    for (auto [bytes, flipped] : flipped_) {
      Operation* flipper = flipped.getDefiningOp()->getOperand(0).getDefiningOp();
      for (mlir::OpOperand& use : llvm::make_early_inc_range(bytes.getUses())) {
        if (use.getOwner() == flipper || !mlir::isa<MapOp>(use.getOwner())) continue;
        GraphBuilder graph(use.getOwner());
        use.set(graph.Bitcast(Flipped(flipped, graph), kI8));
      }
    }
  }

 private:
  static Value Centered(const Quantized& q, GraphBuilder& graph) {
    const Term wide = Term(graph, q.integers).As(kI16);
    return q.zero ? wide - graph.Cast(q.zero, kI16) : wide;
  }

  static Value Multiply(Operation* op, Value lhs, Value rhs, GraphBuilder& graph) {
    auto conv = mlir::dyn_cast<ConvOp>(op);
    return conv ? graph.Conv(lhs, rhs, conv.window(), static_cast<int64_t>(conv.getGroups()), kI32)
                : graph.Dot(lhs, rhs, 1, kI32);
  }

  Value Unsigned(Value bytes, GraphBuilder& graph) {
    Operation* op = bytes.getDefiningOp();
    if (ElementOf(bytes) == kU8) return bytes;
    if (IsView(op)) return Through(op, Unsigned(op->getOperand(0), graph), graph);
    Value& flipped = flipped_[bytes];
    GraphBuilder early(graph.getLoc(), graph.getContext());
    early.setInsertionPointAfterValue(bytes);
    if (!flipped) flipped = Flipped(bytes, early);
    return flipped;
  }

  // Null if that form does not apply.
  Value OfBytes(Operation* op, const Quantized& a, const Quantized& w, GraphBuilder& graph) {
    if (!target_.multiplies_bytes || !CanTakeWords(op, 4) || constants_.Contains(a.integers)) {
      return {};
    }
    const auto none = graph.Scalar(kF32, 0);
    const bool is_signed = ElementOf(w.integers) == kI8;
    const std::optional<HostTensor> middle = SplatOf(w.zero ? w.zero : none);
    const Value given = a.zero ? Repeated(a.zero, /*per_column=*/false, graph) : none;
    if (!middle || middle->Get<double>(0) != (is_signed ? 0 : 128) || !given) return {};

    const Value weights = is_signed ? w.integers : graph.Bitcast(Flipped(w.integers, graph), kI8);
    const Term zero = Term(graph, given).As(kI32) + (ElementOf(a.integers) == kI8 ? 128.0 : 0.0);
    Value image = Unsigned(a.integers, graph);
    const std::optional<HostTensor> known = SplatOf(zero);
    if (known && known->Get<int64_t>(0) == 0) return Multiply(op, image, weights, graph);

    Term sums(graph, {});
    if (auto conv = mlir::dyn_cast<ConvOp>(op)) {
      Window window = conv.window();
      image = graph.TakePadding(image, window, zero.As(kU8));
      sums = {graph,
              graph.Conv(image, weights, window, static_cast<int64_t>(conv.getGroups()), kI32)};
    } else {
      sums = {graph, Multiply(op, image, weights, graph)};
    }
    const Sizes depth = AxisRange(0, RankOf(weights) - 1);
    return sums - zero * graph.Reduce(Fn::kAdd, graph.Cast(weights, kI32), depth);
  }

  const TargetDescription& target_;
  Constants constants_;
  llvm::DenseMap<Value, Value> sums_;  // For each cast of sums to f32, the sums.
  llvm::MapVector<Value, Value> flipped_;
};

}  // namespace

#define GEN_PASS_DEF_MULTIPLYINTEGERS
#include "compiler/passes/passes.h.inc"

struct MultiplyIntegersPass : impl::MultiplyIntegersBase<MultiplyIntegersPass> {
  using MultiplyIntegersBase::MultiplyIntegersBase;

  void Rewrite(mlir::func::FuncOp function) override {
    Multiplier multiplier(target);
    RewriteInOrder(function, multiplier);
    multiplier.ShareFlipped();
  }
};

}  // namespace ingot
