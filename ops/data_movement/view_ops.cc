#include <algorithm>

#include "ops/graph_builder.h"
#include "ops/ops.h"

namespace ingot {
namespace {

using mlir::Value;

Status CopyView(const HostTensor& input, const Walk& walk, HostTensor& result) {
  CopyElements(input, walk, result, {0, Strides(result.sizes())}, result.sizes());
  return {};
}

// The sum over `axes`, which stay at size 1. A sign or a factor that is the same for all terms
// moves outside, so that the sums in a normalisation's gradient turn out to be the same few.
Value Sum(Value terms, const Sizes& axes, GraphBuilder& graph) {
  if (MapOp negation = DefiningMap(terms, Fn::kNeg)) {
    return graph.Map(Fn::kNeg, {Sum(negation.getOperand(0), axes, graph)});
  }
  for (const Fn fn : {Fn::kMul, Fn::kDiv}) {
    MapOp map = DefiningMap(terms, fn);
    auto factor = map ? map.getOperand(1).getDefiningOp<BroadcastOp>() : BroadcastOp();
    const auto is_repeated = [&](int64_t axis) { return ShapeOf(factor.getInput())[axis] == 1; };
    if (factor && llvm::all_of(axes, is_repeated)) {
      return graph.Map(fn, {Sum(map.getOperand(0), axes, graph), factor.getInput()});
    }
  }
  return graph.ReduceInPlace(Fn::kAdd, terms, axes);
}

// Puts `step - 1` zeros between each two elements along `axis`.
Value Space(Value input, int64_t axis, int64_t step, GraphBuilder& graph) {
  if (step == 1) return input;
  Shape shape = ShapeOf(input);
  Shape high(shape.size() + 1);
  high[axis + 1] = step - 1;
  const Value groups = graph.Pad(graph.InsertAxis(input, axis + 1),
                                 graph.Scalar(ElementOf(input), 0), Shape(high.size()), high);
  shape[axis] = shape[axis] * step;
  return graph.SliceAxis(graph.Reshape(groups, shape), axis, 0, Max(shape[axis] - (step - 1), 0));
}

}  // namespace

bool IsView(mlir::Operation* op) {
  return mlir::isa_and_present<BroadcastOp, ReshapeOp, TransposeOp, SliceOp, WindowsOp>(op);
}

Result<TensorType> BroadcastOp::InferType() {
  const auto fits = [](const Dim& from, const Dim& to) { return from == 1 || from == to; };
  if (!std::ranges::equal(ShapeOf(getInput()), getType().shape(), fits)) {
    return BadInput(
        "cannot broadcast {} to {}: it only repeats axes of size 1, which a `reshape` can add",
        ToString(ShapeOf(getInput())), ToString(getType().shape()));
  }
  return WithShape(getInput(), getType().shape());
}

Status BroadcastOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  Walk walk{0, Strides(inputs[0].sizes())};
  for (auto [stride, size] : llvm::zip(walk.strides, inputs[0].sizes())) {
    if (size == 1) stride = 0;
  }
  return CopyView(inputs[0], walk, result);
}

std::vector<ElementSource> BroadcastOp::Sources(const Index& index) {
  Index source = index;
  for (auto [position, size] : llvm::zip(source, ShapeOf(getInput()))) {
    if (size == 1) position = 0;
  }
  return {{getInput(), source}};
}

Value BroadcastOp::Fold(GraphBuilder& graph) {
  if (getInput().getType() == getType()) return getInput();
  auto inner = getInput().getDefiningOp<BroadcastOp>();
  return inner ? graph.Broadcast(inner.getInput(), getType().shape()) : Value();
}

Value BroadcastOp::Gradient(GraphBuilder& graph, unsigned, Value gradient) {
  Sizes axes = AxisRange(0, RankOf(gradient));
  std::erase_if(axes,
                [&](int64_t axis) { return ShapeOf(getInput())[axis] == ShapeOf(gradient)[axis]; });
  return Sum(gradient, axes, graph);
}

ShardingRule BroadcastOp::Sharding() {
  ShardingRule rule = ShardingRule::AlongAxes(*this, ShapeOf(*this));
  for (auto [tie, size] : llvm::zip(rule.operands[0], ShapeOf(getInput()))) {
    if (size == 1) tie = {};
  }
  return rule;
}

Result<TensorType> ReshapeOp::InferType() {
  if (Product(ShapeOf(getInput())) != Product(getType().shape())) {
    return BadInput("{} and {} differ in size", ToString(ShapeOf(getInput())),
                    ToString(getType().shape()));
  }
  return WithShape(getInput(), getType().shape());
}

Status ReshapeOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  result = HostTensor(result.type(), result.sizes(), inputs[0].bytes().data(),
                      std::make_shared<HostTensor>(inputs[0]));
  return {};
}

std::vector<ElementSource> ReshapeOp::Sources(const Index& index) {
  return {{getInput(), Reindex(index, getType().shape(), ShapeOf(getInput()))}};
}

std::optional<Index> ReshapeOp::Destination(const Index& index) {
  return Reindex(index, ShapeOf(getInput()), getType().shape());
}

Value ReshapeOp::Fold(GraphBuilder& graph) {
  const Shape& shape = getType().shape();
  if (getInput().getType() == getType()) return getInput();
  if (auto inner = getInput().getDefiningOp<ReshapeOp>()) {
    return graph.Reshape(inner.getInput(), shape);
  }
  // A broadcast moves after the reshape, unless that merges repeated axes with others.
  auto broadcast = getInput().getDefiningOp<BroadcastOp>();
  if (!broadcast) return {};
  Shape narrow = shape;
  for (const AxisGroup& group : GroupAxes(ShapeOf(broadcast), shape)) {
    const auto size = [&](Value value) {
      return Product(Dims(ShapeOf(value)).first(group.from_end).subspan(group.from_begin));
    };
    if (size(broadcast.getInput()) == 1) {
      for (size_t axis = group.to_begin; axis < group.to_end; ++axis) narrow[axis] = 1;
    } else if (size(broadcast.getInput()) != size(broadcast) || size(broadcast) == 0) {
      return {};
    }
  }
  return graph.Broadcast(graph.Reshape(broadcast.getInput(), narrow), shape);
}

Value ReshapeOp::Gradient(GraphBuilder& graph, unsigned, Value gradient) {
  return graph.Reshape(gradient, ShapeOf(getInput()));
}

ShardingRule ReshapeOp::Sharding() {
  ShardingRule rule(*this);
  rule.is_linear = true;
  const auto tie = [&](std::vector<ShardingRule::Tie>& ties, Dims shape, size_t begin, size_t end) {
    Dim stride = 1;
    for (size_t axis = end; axis-- > begin; stride = stride * shape[axis]) {
      ties[axis] = {std::ssize(rule.factors), stride};
    }
    return stride;
  };
  for (const AxisGroup& group : GroupAxes(ShapeOf(getInput()), ShapeOf(*this))) {
    tie(rule.operands[0], ShapeOf(getInput()), group.from_begin, group.from_end);
    rule.Add({tie(rule.result, ShapeOf(*this), group.to_begin, group.to_end)});
  }
  return rule;
}

Result<TensorType> TransposeOp::InferType() {
  const auto axes = llvm::seq<int64_t>(RankOf(getInput()));
  if (!std::is_permutation(axes.begin(), axes.end(), getPermutation().begin(),
                           getPermutation().end())) {
    return BadInput("{} is not a permutation of {} axes",
                    ToString(Shape(getPermutation().begin(), getPermutation().end())), axes.size());
  }
  return WithShape(getInput(), Permute(ShapeOf(getInput()), getPermutation()));
}

Status TransposeOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  return CopyView(inputs[0], {0, Permute(Strides(inputs[0].sizes()), getPermutation())}, result);
}

std::vector<ElementSource> TransposeOp::Sources(const Index& index) {
  return {{getInput(), Permute(index, Invert(getPermutation()))}};
}

std::optional<Index> TransposeOp::Destination(const Index& index) {
  return Permute(index, getPermutation());
}

Value TransposeOp::Fold(GraphBuilder& graph) {
  if (auto inner = getInput().getDefiningOp<TransposeOp>()) {
    return graph.Transpose(inner.getInput(),
                           Permute(inner.getPermutation().vec(), getPermutation()));
  }
  if (auto inner = getInput().getDefiningOp<BroadcastOp>()) {
    return graph.Broadcast(graph.Transpose(inner.getInput(), getPermutation()), getType().shape());
  }
  Sizes moved = getPermutation();
  std::erase_if(moved, [&](int64_t axis) { return ShapeOf(getInput())[axis] == 1; });
  return llvm::is_sorted(moved) ? graph.Reshape(getInput(), getType().shape()) : Value();
}

Value TransposeOp::Gradient(GraphBuilder& graph, unsigned, Value gradient) {
  return graph.Transpose(gradient, Invert(getPermutation()));
}

ShardingRule TransposeOp::Sharding() {
  ShardingRule rule(*this);
  rule.is_linear = true;
  for (int64_t axis = 0; axis < RankOf(*this); ++axis) {
    rule.Add({ShapeOf(*this)[axis]}, {{0, getPermutation()[axis]}, {ShardingRule::kResult, axis}});
  }
  return rule;
}

Result<TensorType> SliceOp::InferType() {
  const Shape& input = ShapeOf(getInput());
  const Shape& sizes = getType().shape();
  if (!llvm::all_equal({input.size(), sizes.size(), getStarts().size(), getSteps().size()})) {
    return BadInput("needs a start, a step and a size for each of {} axes", input.size());
  }
  for (const auto [limit, start, step, size] : llvm::zip(input, getStarts(), getSteps(), sizes)) {
    for (const Dim& end : {start, start + (size - 1) * step}) {
      if (IsKnownAtMost(1, size) && (IsKnownAtMost(end, -1) || IsKnownAtMost(limit, end))) {
        return BadInput("reaches position {} on an axis of size {}", end.ToString(),
                        limit.ToString());
      }
    }
  }
  return WithShape(getInput(), sizes);
}

Status SliceOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  Walk walk{0, Strides(inputs[0].sizes())};
  for (auto [stride, start, step] :
       llvm::zip(walk.strides, inputs.Resolve(getStarts()), getSteps())) {
    walk.offset += start * stride;
    stride *= step;
  }
  return CopyView(inputs[0], walk, result);
}

std::vector<ElementSource> SliceOp::Sources(const Index& index) {
  Index source;
  for (const auto [position, start, step] : llvm::zip(index, getStarts(), getSteps())) {
    source.push_back(start + position * step);
  }
  return {{getInput(), source}};
}

Value SliceOp::Fold(GraphBuilder& graph) {
  if (getInput().getType() == getType() &&
      llvm::all_of(getSteps(), [](int64_t step) { return step == 1; })) {
    return getInput();
  }
  auto broadcast = getInput().getDefiningOp<BroadcastOp>();
  if (!broadcast) return {};
  Index starts = getStarts();
  Shape sizes = getType().shape();
  for (auto [start, size, narrow] : llvm::zip(starts, sizes, ShapeOf(broadcast.getInput()))) {
    if (narrow == 1) std::tie(start, size) = std::pair(0, 1);
  }
  return graph.Broadcast(graph.Slice(broadcast.getInput(), starts, sizes, getSteps()),
                         getType().shape());
}

Value SliceOp::Gradient(GraphBuilder& graph, unsigned, Value gradient) {
  Shape low;
  Shape high;
  for (const auto [axis, start, step, limit] :
       llvm::zip(llvm::seq(RankOf(gradient)), getStarts(), getSteps(), ShapeOf(getInput()))) {
    if (step < 0) gradient = graph.Reverse(gradient, axis);
    gradient = Space(gradient, axis, std::abs(step), graph);
    const Dim& extent = ShapeOf(gradient)[axis];
    // An empty slice may start anywhere.
    const Dim first = step < 0 ? start + 1 - extent : start;
    low.push_back(IsKnownAtMost(1, extent) ? first : Min(Max(first, 0), limit - extent));
    high.push_back(limit - extent - low.back());
  }
  return graph.Pad(gradient, graph.Scalar(ElementOf(gradient), 0), low, high);
}

ShardingRule SliceOp::Sharding() {
  Shape pieces;
  for (const auto [whole, start, step, size] :
       llvm::zip(ShapeOf(getInput()), getStarts(), getSteps(), ShapeOf(*this))) {
    pieces.push_back(step == 1 && size != 0 ? CommonPiece(Shape{whole, start, size}) : 1);
  }
  return ShardingRule::AlongAxes(*this, pieces);
}

Value SliceOp::Localize(GraphBuilder& graph, Part& part) {
  return graph.Slice(part.operands[0], part.Scale(getStarts(), Sharding()), part.shape, getSteps());
}

}  // namespace ingot
