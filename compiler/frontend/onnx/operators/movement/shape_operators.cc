// Operators that make tensors from shapes or shapes from tensors, and those that rearrange axes.

#include <algorithm>
#include <numeric>

#include "compiler/frontend/builder/known_number.h"
#include "compiler/frontend/onnx/file/tensor_reader.h"
#include "compiler/frontend/onnx/operators/helpers/axis_list.h"
#include "compiler/frontend/onnx/operators/helpers/conversion.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

Outputs Constant(const Node& node, Builder& graph) {
  for (const std::string_view name : {"value", "sparse_value"}) {
    if (const auto stored = node.Find<StoredTensor>(name)) {
      const TensorDef tensor = ValueOrReject(*stored);
      return Operands{Carrying(graph.Stored(node.name(), tensor), tensor.narrow)};
    }
  }
  if (const auto number = node.Find<int64_t>("value_int")) return graph.DimValue(*number);
  if (const auto number = node.Find<double>("value_float")) {
    return graph.Scalar(ElementType::kF32, *number);
  }
  if (const auto list = node.Find<Sizes>("value_ints")) {
    return graph.Stored(node.name(), ListTensor(ElementType::kI64, *list));
  }
  if (const auto list = node.Find<std::vector<double>>("value_floats")) {
    return graph.Stored(node.name(), ListTensor(ElementType::kF32, *list));
  }
  Reject("it has no value, or one that is no tensor of numbers");
}

Outputs ConstantOfShape(const Node& node, Builder& graph) {
  const TensorDef value = ValueOrReject(
      node.Find<StoredTensor>("value").value_or(TensorDef{HostTensor(ElementType::kF32, {})}));
  if (value.count() != 1) Reject("the value must have 1 element, not {}", value.count());
  const Value filled =
      graph.Broadcast(graph.Reshape(graph.Constant(value), {}), node.ListedSizes(0));
  return Operands{Carrying(filled, value.narrow)};
}

Dim RangeLength(Term distance, Term step, Builder& graph) {
  const std::optional<HostTensor> known = graph.folder().AsConstant(step);
  if (known && known->Get<double>(0) == 0) Reject("the step is 0");
  if (IsFloat(ElementOf(step))) return Max(graph.IntegerOf((distance / step).Apply(Fn::kCeil)), 0);
  const Dim stride = graph.IntegerOf(step);
  const Dim magnitude = Max(stride, -stride);
  graph.RequireAtMost(1, magnitude);
  const Dim signed_distance = graph.IntegerOf(distance);
  const Dim ahead = Choose(IndicateLess(stride, 0), -signed_distance, signed_distance);
  if (graph.IsUnresolved(ahead) && magnitude != 1) {
    // An integer that is read is clamped, which with a long step would go unnoticed.
    graph.RequireZero(IndicateLess(kMostElements / 2, ahead), "its ends to be at most 2^47 apart");
  }
  return Max(CeilDiv(ahead, Max(magnitude, 1)), 0);
}

Outputs Range(const Node& node, Builder& graph) {
  const ElementType type = ElementOf(node.Input(0));
  const auto scalar = [&](size_t position) { return Stashed(node, node.Scalar(position)); };
  const Term start = scalar(0);
  const Term step = scalar(2);
  const auto wide = [](Term x) {
    return x.As(IsFloat(ElementOf(x)) ? ElementType::kF64 : ElementType::kI64);
  };
  const Dim length = RangeLength(wide(scalar(1)) - wide(start), wide(step), graph);
  const Term positions(graph, graph.Iota(graph.Resolved(length)));
  const Term offsets = positions.As(ElementOf(start)) * step;
  const std::optional<HostTensor> first = SplatOf(start);
  return (first && first->Get<double>(0) == 0 ? offsets : offsets + start).As(type);
}

Outputs EyeLike(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 2, 2);
  const Term row(graph, graph.Coordinates(ShapeOf(x), 0));
  const Term column(graph, graph.Coordinates(ShapeOf(x), 1));
  const int64_t type = node.Int("dtype", static_cast<int64_t>(ElementOf(x)));
  return Equal(column - row, Dim(node.Int("k", 0))).As(ValueOrReject(ElementTypeFromOnnx(type)));
}

Outputs ShapeVector(const Node& node, Builder& graph) {
  const Dims shape = ShapeOf(node.Input(0));
  const int64_t rank = std::ssize(shape);
  const auto clamp = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t end = clamp(node.Int("end", rank));
  return graph.Vector(shape.first(end).subspan(std::min(clamp(node.Int("start", 0)), end)));
}

Outputs Size(const Node& node, Builder& graph) {
  return graph.DimValue(Product(ShapeOf(node.Input(0))));
}

// A dynamic size in the new shape is taken as it is, but where it is 0, ONNX keeps the input's
// size. Has the run refuse the cases in which that gives another shape that is valid.
void CheckZeroSizes(Dims input, Dims shape, const Dim& open_count, Builder& graph) {
  Dim differs = 0;
  Dim all_positive = 1;
  for (const auto [axis, size] : llvm::enumerate(shape)) {
    const Dim kept = axis < input.size() ? input[axis] : 0;
    if (IsKnownAtMost(1, size)) continue;
    if (size != kept) differs = Max(differs, Min(1 - Min(size, 1), kept));
    all_positive = Min(all_positive, size + kept);
  }
  if (differs == 0) return;
  graph.RequireZero(Min(differs, IndicateEqual(all_positive, open_count)),
                    "no size of 0 in its new shape, where ONNX would keep the old size");
}

// An entry of 0 keeps the input's size, and one of -1 is open: it takes what the others leave.
Outputs Reshape(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  Shape shape = graph.IntegersOf(node.Indices(1));
  if (std::ssize(shape) > kMostAxes) Reject("a tensor has more than {} axes", kMostAxes);
  const int64_t known_open = llvm::count(shape, -1);
  if (known_open > 1) Reject("the shape has more than one -1");
  const bool keeps = !node.Flag("allowzero");
  const auto may_keep = [&](const Dim& size) { return size == 0 || graph.IsUnresolved(size); };
  const bool ignores_rank = !keeps || llvm::none_of(shape, may_keep);
  Shape open(shape.size());
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    Dim& size = shape[axis];
    if (graph.IsUnresolved(size)) {
      const Dim entry = graph.NewInteger("entry", {known_open - 1, kMostElements}, size);
      const Dim kept = keeps && axis < RankOf(x) ? ShapeOf(x)[axis] : 0;
      open[axis] = IndicateLess(entry, 0);
      size = Max(entry, -entry) + IndicateEqual(entry, 0) * kept;
    } else if (size == -1) {
      size = open[axis] = 1;
    } else if (size == 0 && keeps) {
      size = ShapeOf(x)[Axis(axis, RankOf(x))];
    }
  }
  shape = graph.AsShape(shape);
  const Dim open_count = std::reduce(open.begin(), open.end());
  graph.RequireAtMost(open_count, 1);
  if (keeps) CheckZeroSizes(ShapeOf(x), shape, open_count, graph);
  Shape whole = ShapeOf(x);
  Shape part = shape;
  CancelSharedSizes(whole, part);
  const Dim rest = open_count == 0 ? 0 : graph.Quotient(Product(whole), Product(part));
  for (auto [size, is_open] : llvm::zip(shape, open)) size = Choose(is_open, rest, size);
  Outputs outputs(graph.Regroup(x, graph.AsShape(shape)));
  outputs.ignores_rank = ignores_rank;
  return outputs;
}

Outputs Flatten(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const int64_t axis =
      node.Int("axis", 1) == RankOf(x) ? RankOf(x) : node.AxisAttribute(1, RankOf(x));
  const Dims shape = ShapeOf(x);
  return graph.Reshape(x, {Product(shape.first(axis)), Product(shape.subspan(axis))});
}

// With no axes given, a dynamic one stays: see rank_doubts.h.
Outputs Squeeze(const Node& node, Builder& graph) {
  Value x = node.Input(0);
  const AxisList listed(node.DimsFrom("axes", 1).value_or(Shape()), RankOf(x), graph);
  const std::optional<Sizes> fixed = listed.Fixed();
  if (!fixed) return graph.Regroup(x, listed.RemoveFrom(ShapeOf(x)));
  Sizes axes = *fixed;
  if (axes.empty()) {
    axes = AxisRange(0, RankOf(x));
    std::erase_if(axes, [&](int64_t axis) { return ShapeOf(x)[axis] != 1; });
  }
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : axes) x = graph.RemoveAxis(x, axis);
  Outputs outputs(x);
  if (fixed->empty()) outputs.squeezed_if_one = ShapeOf(x);
  return outputs;
}

Outputs Unsqueeze(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const std::optional<Shape> given = node.DimsFrom("axes", 1);
  if (!given) Reject("the axes are missing");
  const AxisList axes(*given, RankOf(x) + std::ssize(*given), graph);
  return graph.Regroup(x, axes.InsertInto(ShapeOf(x)));
}

Outputs Transpose(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  Sizes reversed = AxisRange(0, RankOf(x));
  std::ranges::reverse(reversed);
  return graph.Transpose(x, node.Find<Sizes>("perm").value_or(reversed));
}

Outputs Expand(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  Shape shape = graph.IntegersOf(node.Indices(1));
  // An entry that turns out to be 1 leaves the input's size, which a dynamic size would not do.
  for (auto [entry, size] : llvm::zip(llvm::reverse(shape), llvm::reverse(ShapeOf(x)))) {
    if (graph.IsUnresolved(entry)) entry = Choose(IndicateEqual(entry, 1), size, entry);
  }
  return graph.Stretch(x, graph.BroadcastShape(ShapeOf(x), graph.AsShape(shape)));
}

Outputs Tile(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const Shape repeats = node.ListedSizes(1);
  if (std::ssize(repeats) != RankOf(x)) {
    Reject("has {} repeats for {} axes", repeats.size(), RankOf(x));
  }
  Shape narrow;
  Shape wide;
  Shape tiled;
  for (const auto [count, size] : llvm::zip(repeats, ShapeOf(x))) {
    if (count != 1 && size != 1) {
      narrow.emplace_back(1);
      wide.push_back(count);
    }
    narrow.push_back(size);
    wide.push_back(size == 1 ? count : size);
    tiled.push_back(count * size);
  }
  CheckShape(tiled);
  return graph.Reshape(graph.Broadcast(graph.Reshape(x, narrow), wide), tiled);
}

Outputs DepthToSpace(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 4, 4);
  const Shape& in = ShapeOf(x);
  const Dim block = Positive(node.Get<int64_t>("blocksize"), "blocksize");
  const Dim channels = FloorDiv(in[1], block * block);
  const Value blocks =
      node.Choice("mode", {"DCR", "CRD"}) == "DCR"
          ? graph.Transpose(graph.Regroup(x, {in[0], block, block, channels, in[2], in[3]}),
                            {0, 3, 4, 1, 5, 2})
          : graph.Transpose(graph.Regroup(x, {in[0], channels, block, block, in[2], in[3]}),
                            {0, 1, 4, 2, 5, 3});
  return graph.Reshape(blocks, {in[0], channels, in[2] * block, in[3] * block});
}

Outputs SpaceToDepth(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 4, 4);
  const Shape& in = ShapeOf(x);
  const Dim block = Positive(node.Get<int64_t>("blocksize"), "blocksize");
  const Dim height = FloorDiv(in[2], block);
  const Dim width = FloorDiv(in[3], block);
  const Value whole = graph.Conform(x, {in[0], in[1], height * block, width * block});
  const Value blocks = graph.Regroup(whole, {in[0], in[1], height, block, width, block});
  const bool channels_first = node.Choice("mode", {"DCR", "CRD"}) == "CRD";
  const Sizes order = channels_first ? Sizes{0, 1, 3, 5, 2, 4} : Sizes{0, 3, 5, 1, 2, 4};
  return graph.Reshape(graph.Transpose(blocks, order),
                       {in[0], in[1] * block * block, height, width});
}

}  // namespace

OperatorTable ShapeOperators() {
  return {
      {"Constant", Constant},
      {"ConstantOfShape", ConstantOfShape},
      {"DepthToSpace", DepthToSpace},
      {"Expand", Expand},
      {"EyeLike", EyeLike},
      {"Flatten", Flatten},
      {"Range", Range},
      {"Reshape", Reshape},
      {"Shape", ShapeVector},
      {"Size", Size},
      {"SpaceToDepth", SpaceToDepth},
      {"Squeeze", Squeeze},
      {"Tile", Tile},
      {"Transpose", Transpose},
      {"Unsqueeze", Unsqueeze},
  };
}

}  // namespace ingot::frontend::onnx
