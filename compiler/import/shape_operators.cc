// Operators that make tensors from shapes or shapes from tensors, and those that rearrange axes.

#include <algorithm>

#include "compiler/import/operators.h"
#include "compiler/import/tensor_reader.h"

namespace ingot::onnx {
namespace {

template <typename T>
HostTensor ListTensor(ElementType type, const std::vector<T>& list) {
  HostTensor tensor(type, {std::ssize(list)});
  for (int64_t i = 0; i < std::ssize(list); ++i) tensor.Set(i, list[i]);
  return tensor;
}

// An input that lists sizes.
Shape KnownShape(const Node& node, size_t position, Builder& graph) {
  Shape shape = node.KnownDims(position);
  CheckShape(shape);
  for (const Dim& size : shape) graph.RequireAtMost(0, size);
  return shape;
}

Outputs Constant(const Node& node, Builder& graph) {
  if (const auto tensor = node.Find<StoredTensor>("value")) {
    return graph.Stored(node.name(), ValueOrReject(*tensor));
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
  Reject("only dense tensors of numbers are supported");
}

Outputs ConstantOfShape(const Node& node, Builder& graph) {
  const HostTensor value =
      ValueOrReject(node.Find<StoredTensor>("value").value_or(HostTensor(ElementType::kF32, {})));
  if (value.count() != 1) Reject("the value must have 1 element, not {}", value.count());
  return graph.Broadcast(graph.Reshape(graph.Constant(value), {}), KnownShape(node, 0, graph));
}

Dim RangeLength(const Node& node, Term start, Term limit, Term step) {
  if (node.KnownFloats(2) == std::vector{0.0}) Reject("the step is 0");
  if (IsFloat(ElementOf(start))) {
    const Term steps = ((limit - start) / step).Apply(Fn::kCeil);
    return Max(node.KnownDims(steps.As(ElementType::kI64), 1)[0], 0);
  }
  const Dim distance = node.KnownDim(1) - node.KnownDim(0);
  const Dim stride = node.KnownInt(2);
  return Max(stride.constant() > 0 ? CeilDiv(distance, stride) : CeilDiv(-distance, -stride), 0);
}

Outputs Range(const Node& node, Builder& graph) {
  const auto scalar = [&](size_t position) {
    return Term(graph, graph.Regroup(node.Input(position), {}));
  };
  const Term start = scalar(0);
  const Term limit = scalar(1);
  const Term step = scalar(2);
  const Term positions(graph, graph.Iota(RangeLength(node, start, limit, step)));
  const Term offsets = positions.As(ElementOf(start)) * step;
  const std::optional<HostTensor> first = SplatOf(start);
  return first && first->Get<double>(0) == 0 ? offsets : offsets + start;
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

Outputs Reshape(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  Shape shape = node.KnownDims(1);
  std::optional<size_t> open;
  for (auto [axis, size] : llvm::enumerate(shape)) {
    if (size == -1) {
      if (std::exchange(open, axis)) Reject("the shape has more than one -1");
      size = 1;
    } else if (size == 0 && !node.Flag("allowzero")) {
      size = ShapeOf(x)[Axis(static_cast<int64_t>(axis), RankOf(x))];
    }
  }
  CheckShape(shape);
  for (const Dim& size : shape) graph.RequireAtMost(0, size);
  if (open) {
    Shape whole = ShapeOf(x);
    Shape part = shape;
    CancelSharedSizes(whole, part);
    shape[*open] = FloorDiv(Product(whole), Product(part));
  }
  return graph.Regroup(x, shape);
}

Outputs Flatten(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const int64_t axis =
      node.Int("axis", 1) == RankOf(x) ? RankOf(x) : node.AxisAttribute(1, RankOf(x));
  const Dims shape = ShapeOf(x);
  return graph.Reshape(x, {Product(shape.first(axis)), Product(shape.subspan(axis))});
}

// With no axes given, a dynamic one stays: the rank cannot depend on the input.
Outputs Squeeze(const Node& node, Builder& graph) {
  Value x = node.Input(0);
  Sizes axes = DistinctAxes(node.IntsFrom("axes", 1).value_or(Sizes()), RankOf(x));
  if (axes.empty()) {
    axes = AxisRange(0, RankOf(x));
    std::erase_if(axes, [&](int64_t axis) { return ShapeOf(x)[axis] != 1; });
  }
  std::ranges::sort(axes, std::greater());
  for (const int64_t axis : axes) x = graph.RemoveAxis(x, axis);
  return x;
}

Outputs Unsqueeze(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const std::optional<Sizes> given = node.IntsFrom("axes", 1);
  if (!given) Reject("the axes are missing");
  Sizes axes = DistinctAxes(*given, RankOf(x) + std::ssize(*given));
  std::ranges::sort(axes);
  Shape shape = ShapeOf(x);
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  return graph.Regroup(x, shape);
}

Outputs Transpose(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  Sizes reversed = AxisRange(0, RankOf(x));
  std::ranges::reverse(reversed);
  return graph.Transpose(x, node.Find<Sizes>("perm").value_or(reversed));
}

Outputs Expand(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  return graph.Stretch(x, graph.BroadcastShape(ShapeOf(x), KnownShape(node, 1, graph)));
}

Outputs Tile(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const Shape repeats = KnownShape(node, 1, graph);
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
  return graph.Reshape(graph.Transpose(blocks, {0, 3, 5, 1, 2, 4}),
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

}  // namespace ingot::onnx
