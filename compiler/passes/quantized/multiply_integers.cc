// Multiplies quantized activations by quantized weights as the integers that they are.
//
// A model gives such a matmul in floats: (a - za) sa times (w - zw) sw. The scales come out of the
// sum if the activations have one in all, and the weights one for each column. What is left takes
// one of two forms, both exact in i32:
//
// - i16 by i16, each less its zero point. A lane takes two terms at a time.
// - u8 by i8, four terms at a time, if the processor can. Then za times the sum of each column of
//   weights is subtracted afterwards, and zw times the sum of each row of activations. A
//   convolution has no such rows, so its zw must be 0.
//
// A GPU has only the second form, for matmuls, and its activations are i8.
//
// A depthwise convolution has one term in each lane, which floats multiply as fast as integers. It
// gains by reading bytes, and by leaving the scales to its epilogue.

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

// The scalar that `factor` repeats, or with `per_column` the row. Null if there is none.
Value Repeated(Value factor, bool per_column, GraphBuilder& graph) {
  if (auto broadcast = factor.getDefiningOp<BroadcastOp>()) factor = broadcast.getInput();
  const Dim count = Product(ShapeOf(factor));
  if (count == 1) return graph.Reshape(factor, {});
  return per_column && count == ShapeOf(factor).back() ? graph.Reshape(factor, {count}) : Value();
}

// Zeros around quantized numbers are the zero point around their integers.
std::optional<Quantized> Padded(Quantized q, PadOp pad, GraphBuilder& graph) {
  const std::optional<HostTensor> given = SplatOf(pad.getFill());
  if (!given || given->Get<double>(0) != 0) return std::nullopt;
  Value fill = pad.getFill();
  for (Value* part : {&q.zero, &q.scale}) {
    if (!*part) continue;
    const Value scalar = Repeated(*part, /*per_column=*/false, graph);
    if (!scalar) return std::nullopt;
    if (part == &q.zero) fill = scalar;
    *part = graph.Broadcast(scalar, ShapeOf(pad));
  }
  q.integers =
      graph.Pad(q.integers, graph.Cast(fill, ElementOf(q.integers)), pad.getLow(), pad.getHigh());
  return q;
}

std::optional<Quantized> Match(Value value, GraphBuilder& graph) {
  if (ElementOf(value) == kU8 || ElementOf(value) == kI8) return Quantized{value};
  Operation* op = value.getDefiningOp();
  auto map = mlir::dyn_cast_or_null<MapOp>(op);
  const bool may_match = map ? llvm::is_contained({Fn::kCast, Fn::kSub, Fn::kMul}, map.getFn())
                             : IsView(op) || mlir::isa_and_present<PadOp>(op);
  if (!may_match || !IsWide(value)) return std::nullopt;
  const std::optional<Quantized> inner = Match(op->getOperand(0), graph);
  if (!inner) return std::nullopt;
  if (auto pad = mlir::dyn_cast<PadOp>(op)) return Padded(*inner, pad, graph);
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

// As u8, and 128 greater.
Term Flipped(Value bytes, GraphBuilder& graph) {
  return Term(graph, graph.Bitcast(bytes, kU8)).Apply(Fn::kXor, 128.0);
}

// As i8, and 128 less if they were u8.
Value Signed(Value bytes, GraphBuilder& graph) {
  return ElementOf(bytes) == kI8 ? bytes : graph.Bitcast(Flipped(bytes, graph), kI8);
}

class Multiplier {
 public:
  explicit Multiplier(const TargetDescription& target) : target_(target) {}

  Value operator()(Operation* op, GraphBuilder& graph) {
    if (auto map = mlir::dyn_cast<MapOp>(op)) {
      const bool undoes = map.getFn() == Fn::kCast && ElementOf(map) == kI32;
      return undoes ? sums_.lookup(map.getOperand(0)) : Value();
    }
    auto conv = mlir::dyn_cast<ConvOp>(op);
    const bool is_depthwise = conv && conv.IsDepthwise() && ElementOf(conv) == kF32;
    const bool has_kernel = is_signed()
                                ? mlir::isa<DotOp>(op)
                                : (CanTakeWords(op, 2) || is_depthwise || HasThinWords(op)) &&
                                      constants_.Contains(op->getOperand(1));
    if (!has_kernel || !IsWide(op->getOperand(0))) return {};
    const Dims rhs = ShapeOf(op->getOperand(1));
    if (!IsStatic(rhs) || (!conv && rhs.size() != 2)) return {};
    if (!IsKnownAtMost(Product(rhs.first(rhs.size() - 1)), kMostTerms)) return {};
    const Window window = conv ? conv.window() : Window();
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
    if (is_depthwise) {
      const Value weights = graph.Cast(Centered(*w, graph), kF32);
      return Term(graph, graph.Conv(CenteredFloats(*a, graph), weights, window,
                                    static_cast<int64_t>(conv.getGroups()))) *
             scale;
    }
    Term sums(graph, OfBytes(op, window, *a, *w, graph));
    if (!sums && (is_signed() || !CanTakeWords(op, 2))) return {};
    if (!sums)
      sums = {graph, Multiply(op, window, Centered(*a, graph), Centered(*w, graph), graph)};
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
  bool is_signed() const { return target_.integers == TargetDescription::Integers::kSignedBytes; }

  static Value Centered(const Quantized& q, GraphBuilder& graph) {
    const Term wide = Term(graph, q.integers).As(kI16);
    return q.zero ? wide - graph.Cast(q.zero, kI16) : wide;
  }

  // Most activations follow a ReLU, and as unsigned bytes have the zero point 0.
  Value CenteredFloats(const Quantized& q, GraphBuilder& graph) {
    const Term zero = Term(graph, q.zero ? graph.Cast(q.zero, kF32) : graph.Scalar(kF32, 0)) +
                      (ElementOf(q.integers) == kI8 ? 128.0 : 0.0);
    const Term floats = Term(graph, Unsigned(q.integers, graph)).As(kF32);
    return SplatOf(zero) && SplatOf(zero)->Get<double>(0) == 0 ? floats : floats - zero;
  }

  // Whether it is a first layer, whose few channels fill no word, but whose neighbouring pixels do.
  bool HasThinWords(Operation* op) const {
    auto conv = mlir::dyn_cast<ConvOp>(op);
    return target_.multiplies_bytes && conv && conv.HasThinInput() && !conv.IsDepthwise() &&
           conv.getGroups() == 1 && conv.window().back().dilation == 1 &&
           conv.window().back().size > 1;
  }

  // As a matmul of a view of the windows, in an image that has each channel apart. The last axis of
  // the windows grows to whole words, with weights of zero.
  static Value MultiplyThin(Window window, Value image, Value weights, Value zero,
                            GraphBuilder& graph) {
    const int64_t last = std::ssize(window);
    const int64_t spare = -window.back().size & 3;
    window.back().size += spare;
    Shape low(last + 2);
    Shape high(last + 2);
    for (const auto [i, axis] : llvm::enumerate(window)) {
      low[i + 2] = std::exchange(axis.low, 0);
      high[i + 2] = std::exchange(axis.high, 0) + (&axis == &window.back() ? spare : 0);
    }
    const Value planes = graph.Pad(graph.MoveAxis(image, last + 1, 1), zero, low, high);
    const Value windows = graph.Windows(graph.MoveAxis(planes, 1, last + 1), window);
    Shape beyond(last + 2);
    beyond[last - 1] = spare;
    const Value filter = graph.Pad(weights, graph.Scalar(kI8, 0), Shape(last + 2), beyond);
    return graph.Dot(graph.MoveAxis(windows, 2 * last + 1, 2 * last),
                     graph.MoveAxis(filter, last, last - 1), last + 1, kI32);
  }

  static Value Multiply(Operation* op, const Window& window, Value lhs, Value rhs,
                        GraphBuilder& graph) {
    auto conv = mlir::dyn_cast<ConvOp>(op);
    return conv ? graph.Conv(lhs, rhs, window, static_cast<int64_t>(conv.getGroups()), kI32)
                : graph.Dot(lhs, rhs, 1, kI32);
  }

  Value Unsigned(Value bytes, GraphBuilder& graph) {
    Operation* op = bytes.getDefiningOp();
    if (ElementOf(bytes) == kU8) return bytes;
    if (IsView(op)) return Through(op, Unsigned(op->getOperand(0), graph), graph);
    if (auto pad = mlir::dyn_cast_or_null<PadOp>(op)) {
      const Term fill = Term(graph, pad.getFill()).As(kI32) + 128.0;
      return graph.Pad(Unsigned(pad.getInput(), graph), fill.As(kU8), pad.getLow(), pad.getHigh());
    }
    Value& flipped = flipped_[bytes];
    GraphBuilder early(graph.getLoc(), graph.getContext());
    early.setInsertionPointAfterValue(bytes);
    if (!flipped) flipped = Flipped(bytes, early);
    return flipped;
  }

  // Null if that form does not apply.
  Value OfBytes(Operation* op, Window window, const Quantized& a, const Quantized& w,
                GraphBuilder& graph) {
    const bool has_kernel =
        is_signed() || (target_.multiplies_bytes && (CanTakeWords(op, 4) || HasThinWords(op)));
    if (!has_kernel || constants_.Contains(a.integers)) return {};
    const auto none = graph.Scalar(kF32, 0);
    const bool has_signed_weights = ElementOf(w.integers) == kI8;
    const std::optional<HostTensor> middle = SplatOf(w.zero ? w.zero : none);
    const Value given = a.zero ? Repeated(a.zero, /*per_column=*/false, graph) : none;
    const bool is_symmetric = middle && middle->Get<double>(0) == (has_signed_weights ? 0 : 128);
    const Value offsets = w.zero ? Repeated(w.zero, /*per_column=*/true, graph) : none;
    if (!given || !(is_symmetric || (window.empty() && offsets))) return {};

    const Value weights = Signed(w.integers, graph);
    const Term zero = Term(graph, given).As(kI32) +
                      ((ElementOf(a.integers) == kI8 ? 128.0 : 0.0) - (is_signed() ? 128.0 : 0.0));
    Value image = is_signed() ? Signed(a.integers, graph) : Unsigned(a.integers, graph);
    const std::optional<HostTensor> known = SplatOf(zero);
    const bool is_centered = known && known->Get<int64_t>(0) == 0;
    const bool is_thin = HasThinWords(op);
    if (!is_thin && !is_centered && !window.empty())
      image = graph.TakePadding(image, window, zero.As(kU8));
    Term sums(graph, is_thin ? MultiplyThin(window, image, weights, zero.As(kU8), graph)
                             : Multiply(op, window, image, weights, graph));
    Term centered = Term(graph, weights).As(kI32);
    if (!is_symmetric) {
      const Term offset = Term(graph, offsets).As(kI32) - (has_signed_weights ? 0.0 : 128.0);
      sums = sums - Term(graph, graph.ReduceInPlace(Fn::kAdd, graph.Cast(image, kI32),
                                                    {RankOf(image) - 1})) *
                        offset;
      centered = centered - offset;
    }
    if (is_centered) return sums;
    return sums - zero * graph.Reduce(Fn::kAdd, centered, AxisRange(0, RankOf(weights) - 1));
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
    MergeEqual(function);
  }
};

}  // namespace ingot
