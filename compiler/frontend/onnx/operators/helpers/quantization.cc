#include "compiler/frontend/onnx/operators/helpers/quantization.h"

#include <algorithm>

#include "compiler/frontend/onnx/operators/helpers/delegation.h"

namespace ingot::frontend::onnx {
namespace {

using enum ElementType;

// An f32 holds every integer up to this.
constexpr int64_t kLargestExact = 1 << 24;

// Products of floats are the fastest that every target has, and exact unless a sum can pass
// kLargestExact. Each sum has as many terms as there are elements in `depth`.
Term ExactProduct(std::string_view type, const Node& node, const Centered& a, const Centered& b,
                  Dims depth, Builder& graph) {
  const bool fits = IsKnownAtMost(Product(depth), kLargestExact / (a.most * b.most));
  const ElementType held = fits ? kF32 : kI32;
  return Delegate(type, node, {a.values.As(held), b.values.As(held)}, graph).As(kI32);
}

// Quantizers write a zero point for each channel even if all are 0.
bool IsUniform(const HostTensor& tensor) {
  return tensor.count() > 0 && llvm::all_of(llvm::seq(tensor.count()), [&](int64_t i) {
           return tensor.Get<double>(i) == tensor.Get<double>(0);
         });
}

}  // namespace

Term Parameter(const Node& node, size_t position, int64_t axis, int64_t rank, Builder& graph) {
  if (!node.HasInput(position)) return {graph, graph.Scalar(kF32, 0)};
  const Term given = node.InputOfRank(position, 0, std::max<int64_t>(rank, 1));
  if (Product(ShapeOf(given)) == 1) return {graph, graph.Reshape(given, {})};
  if (RankOf(given) != 1) return given;
  const Term along(graph, graph.Along(given, Axis(axis, rank), rank));
  const std::optional<HostTensor> known =
      IsFloat(ElementOf(given)) ? std::nullopt : graph.folder().AsConstant(given);
  return known && IsUniform(*known) ? Term(graph, graph.Splat(along, known->Get<double>(0)))
                                    : along;
}

Term ScalarParameter(const Node& node, size_t position, Builder& graph) {
  return node.HasInput(position) ? node.Scalar(position) : Term(graph, graph.Scalar(kF32, 0));
}

Term RepeatBlocks(Value parameter, const Shape& shape, int64_t axis, int64_t block,
                  Builder& graph) {
  Shape blocks = shape;
  blocks[axis] = CeilDiv(shape[axis], block);
  const Value column = graph.InsertAxis(graph.Stretch(parameter, blocks), axis + 1);
  Shape repeated = ShapeOf(column);
  repeated[axis + 1] = Min(shape[axis].range().max, block);
  blocks[axis] = blocks[axis] * repeated[axis + 1];
  const Value whole = graph.Regroup(graph.Broadcast(column, repeated), blocks);
  return {graph, graph.SliceAxis(whole, axis, 0, shape[axis])};
}

int64_t CheckedBits(int64_t bits) {
  if (bits != 2 && bits != 4 && bits != 8) Reject("bits must be 2, 4 or 8, not {}", bits);
  return bits;
}

Term SplitBytes(Value bytes, int64_t bits, Builder& graph) {
  if (ElementOf(bytes) != kU8) Reject("packed integers must be u8, not {}", Name(ElementOf(bytes)));
  if (CheckedBits(bits) == 8) return {graph, bytes};
  const Term column(graph, graph.InsertAxis(bytes, RankOf(bytes)));
  const Term shifts = Term(graph, graph.Iota(8 / bits)).As(kU8) * Dim(bits);
  const Term fields = column.Apply(Fn::kShiftRight, shifts) & column.Lift(Dim((1 << bits) - 1));
  return {graph, graph.MergeAxesFrom(fields, RankOf(bytes) - 1)};
}

Term LeadingFields(Value bytes, int64_t bits, const Dim& count, Builder& graph) {
  const Term fields = SplitBytes(bytes, bits, graph);
  graph.RequireAtMost(count, ShapeOf(fields).back());
  return {graph, graph.SliceAxis(fields, RankOf(fields) - 1, 0, count)};
}

Term Dequantize(Term q, Term scale, Term zero) {
  const std::optional<HostTensor> offset = SplatOf(zero);
  const bool symmetric = offset && offset->Get<double>(0) == 0;
  return (symmetric ? q.As(kF32) : q.As(kF32) - zero.As(kF32)) * scale.As(kF32);
}

Operand Quantize(const Node& node, Term scaled, Term zero, const NumberType& type, Builder& graph) {
  scaled = scaled.Widened();
  if (!IsFloat(type.carrier)) scaled = scaled.Apply(Fn::kRound);
  Term shifted = scaled + zero.As(ElementOf(scaled));
  if (type.narrow != nullptr && type.narrow->is_integer()) {
    shifted = Clamp(shifted, type.narrow->lowest, type.narrow->highest);
  }
  return Convert(node, shifted, type, graph);
}

Quantized QuantizeByRange(Term x, Builder& graph) {
  x = x.As(kF32);
  const auto extreme = [&](Fn fn) {
    // Rows first, which threads can share.
    const Value rows = RankOf(x) > 1 ? graph.Reduce(fn, x, {RankOf(x) - 1}) : x;
    return Term(graph, graph.Reduce(fn, rows, AxisRange(0, RankOf(rows)))).Apply(fn, 0.0);
  };
  const Term low = extreme(Fn::kMin);
  const Term high = extreme(Fn::kMax);
  const Term scale = Select(~Equal(high, low), (high - low) / 255.0, 1.0);
  const Term zero = (-low / scale).Apply(Fn::kRound).As(kU8);
  return {((x / scale).Apply(Fn::kRound) + zero.As(kF32)).As(kU8), scale, zero};
}

Centered::Centered(Term q, Term zero) : values(Dequantize(q, zero.As(kF32).Lift(1.0), zero)) {
  const ElementType type = ElementOf(q);
  if (type != kU8 && type != kI8) Reject("the factors must be u8 or i8, not {}", Name(type));
  const int64_t lowest = type == kI8 ? -128 : 0;
  const std::optional<HostTensor> known = SplatOf(zero);
  const int64_t offset =
      known ? std::clamp<int64_t>(known->Get<int64_t>(0), -128, 255) - lowest : 0;
  most = std::max(offset, 255 - offset);
}

Term IntegerMatMul(const Node& node, const Centered& a, const Centered& b, Builder& graph) {
  if (RankOf(a.values) == 0 || RankOf(b.values) == 0) Reject("a factor has no axes");
  const Dim& depth = ShapeOf(b.values)[std::max<int64_t>(RankOf(b.values) - 2, 0)];
  return ExactProduct("MatMul", node, a, b, Shape{depth}, graph);
}

Term IntegerConv(const Node& node, const Centered& image, const Centered& filter, Builder& graph) {
  if (RankOf(image.values) < 3 || RankOf(filter.values) < 3) {
    Reject("the image and the filter must have at least 3 axes");
  }
  return ExactProduct("Conv", node, image, filter, Dims(ShapeOf(filter.values)).subspan(1), graph);
}

}  // namespace ingot::frontend::onnx
