#include <numeric>

#include "ops/data_movement/lookup.h"
#include "ops/data_movement/lookup_sharding.h"
#include "ops/graph_builder.h"
#include "ops/model.h"

namespace ingot {
namespace {

using mlir::Value;

// Copies all of `part` into `whole`, with its first element at `corner`.
void Place(const HostTensor& part, const Sizes& corner, HostTensor& whole) {
  const Sizes strides = Strides(whole.sizes());
  const int64_t offset =
      std::inner_product(corner.begin(), corner.end(), strides.begin(), int64_t{0});
  CopyElements(part, {0, Strides(part.sizes())}, whole, {offset, strides}, part.sizes());
}

Result<TensorType> JoinedType(mlir::ValueRange parts, size_t axis) {
  if (parts.empty() || axis >= ShapeOf(parts[0]).size()) {
    return BadInput("has no operand with an axis {}", axis);
  }
  const Value first = parts[0];
  Dim total = 0;
  Shape shape = ShapeOf(first);
  for (const Value input : parts) {
    if (RankOf(input) == RankOf(first)) shape[axis] = ShapeOf(input)[axis];
    if (input.getType() != WithShape(first, shape)) {
      return BadInput("cannot join {} and {} along axis {}", ToString(TypeOf(first)),
                      ToString(TypeOf(input)), axis);
    }
    total = total + shape[axis];
  }
  shape[axis] = total;
  return WithShape(first, shape);
}

Status PlaceInTurn(const Evaluation& inputs, size_t axis, HostTensor& result) {
  Sizes corner(result.sizes().size());
  for (const HostTensor& input : inputs.operands) {
    Place(input, corner, result);
    corner[axis] += input.sizes()[axis];
  }
  return {};
}

}  // namespace

Result<TensorType> PadOp::InferType() {
  Shape shape = ShapeOf(getInput());
  if (getFill().getType() != WithShape(getInput(), {})) {
    return BadInput("cannot fill {} with {}", ToString(getInput().getType()),
                    ToString(getFill().getType()));
  }
  if (getLow().size() != shape.size() || getHigh().size() != shape.size()) {
    return BadInput("needs two amounts for each of {} axes", shape.size());
  }
  for (auto [size, low, high] : llvm::zip(shape, getLow(), getHigh())) {
    if (low.range().max < 0 || high.range().max < 0) return BadInput("an amount is negative");
    size = low + size + high;
  }
  return WithShape(getInput(), shape);
}

Status PadOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  CopyElements(inputs[1], {0, {0}}, result, {0, {1}}, {result.count()});
  Place(inputs[0], inputs.Resolve(getLow()), result);
  return {};
}

std::vector<ElementSource> PadOp::Sources(const Index& index) {
  ElementSource inside{getInput()};
  for (const auto [position, low, high, size] :
       llvm::zip(index, getLow(), getHigh(), ShapeOf(getInput()))) {
    inside.index.push_back(position - low);
    if (low != 0) inside.guards.push_back(position - low);
    if (high != 0) inside.guards.push_back(low + size - 1 - position);
  }
  return {inside, {getFill()}};
}

Value PadOp::Fold(GraphBuilder& graph) {
  if (getInput().getType() == getType()) return getInput();
  auto inner = getInput().getDefiningOp<PadOp>();
  if (!inner || inner.getFill() != getFill()) return {};
  Shape low = getLow();
  Shape high = getHigh();
  for (size_t axis = 0; axis < low.size(); ++axis) {
    low[axis] = low[axis] + inner.getLow()[axis];
    high[axis] = high[axis] + inner.getHigh()[axis];
  }
  return graph.Pad(inner.getInput(), getFill(), low, high);
}

Value PadOp::Gradient(GraphBuilder& graph, unsigned operand, Value gradient) {
  const int64_t rank = RankOf(gradient);
  if (operand == 0) return graph.Slice(gradient, getLow(), ShapeOf(getInput()), Sizes(rank, 1));
  const Value is_fill = graph.Pad(graph.Splat(getInput(), 0), graph.Scalar(ElementOf(gradient), 1),
                                  getLow(), getHigh());
  return graph.Reduce(Fn::kAdd, graph.Map(Fn::kMul, {gradient, is_fill}), AxisRange(0, rank));
}

ShardingRule PadOp::Sharding() {
  Shape pieces;
  for (const auto [low, size, high] : llvm::zip(getLow(), ShapeOf(getInput()), getHigh())) {
    pieces.push_back(CommonPiece(Shape{low, size, high}));
  }
  return ShardingRule::AlongAxes(*this, pieces);
}

Value PadOp::Localize(GraphBuilder& graph, Part& part) {
  return graph.Pad(part.operands[0], part.operands[1], part.Scale(getLow(), Sharding()),
                   part.Scale(getHigh(), Sharding()));
}

Result<TensorType> ConcatOp::InferType() { return JoinedType(getInputs(), getAxis()); }

Status ConcatOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  return PlaceInTurn(inputs, getAxis(), result);
}

std::vector<ElementSource> ConcatOp::Sources(const Index& index) {
  std::vector<ElementSource> sources;
  Index inside = index;
  for (const Value input : getInputs()) {
    const Dim size = ShapeOf(input)[getAxis()];
    sources.push_back({input, inside, {size - 1 - inside[getAxis()]}});
    inside[getAxis()] = inside[getAxis()] - size;
  }
  sources.back().guards.clear();
  return sources;
}

Value ConcatOp::Fold(GraphBuilder& graph) {
  const auto parts = llvm::filter_to_vector(
      getInputs(), [&](Value input) { return ShapeOf(input)[getAxis()] != 0; });
  if (parts.size() <= 1) return parts.empty() ? getInputs()[0] : parts[0];
  return parts.size() < getInputs().size() ? graph.Concat(parts, static_cast<int64_t>(getAxis()))
                                           : Value();
}

Value ConcatOp::Gradient(GraphBuilder& graph, unsigned operand, Value gradient) {
  const auto axis = static_cast<int64_t>(getAxis());
  Dim start = 0;
  for (const Value input : getInputs().take_front(operand)) start = start + ShapeOf(input)[axis];
  return graph.SliceAxis(gradient, axis, start, ShapeOf(getOperand(operand))[axis]);
}

ShardingRule ConcatOp::Sharding() {
  Shape lengths;
  for (const Value input : getInputs()) lengths.push_back(ShapeOf(input)[getAxis()]);
  Shape pieces = ShapeOf(*this);
  pieces[getAxis()] = CommonPiece(lengths);
  return ShardingRule::AlongAxes(*this, pieces);
}

Result<TensorType> InsertOp::InferType() {
  const TensorType type = getWhole() ? TypeOf(getWhole()) : getType();
  const Shape& part = ShapeOf(getPart());
  bool fits = type.element() == ElementOf(getPart()) &&
              llvm::all_equal({type.shape().size(), part.size(), getStarts().size()});
  for (const auto [start, size, limit] : llvm::zip(getStarts(), part, type.shape())) {
    fits = fits && !IsKnownAtMost(start, -1) && !IsKnownAtMost(limit + 1, start + size);
  }
  if (fits) return type;
  return BadInput("{} does not fit in {} at {}", ToString(TypeOf(getPart())), ToString(type),
                  ToString(getStarts()));
}

Status InsertOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  if (getWhole()) std::ranges::copy(inputs[1].bytes(), result.mutable_data());
  Place(inputs[0], inputs.Resolve(getStarts()), result);
  return {};
}

std::vector<ElementSource> InsertOp::Sources(const Index& index) {
  ElementSource inside{getPart()};
  for (const auto [position, start, size] : llvm::zip(index, getStarts(), ShapeOf(getPart()))) {
    inside.index.push_back(position - start);
    inside.guards.insert(inside.guards.end(), {position - start, start + size - 1 - position});
  }
  if (!getWhole()) return {inside};
  return {inside, {getWhole(), index}};
}

Result<TensorType> AppendOp::InferType() {
  const auto argument = mlir::dyn_cast<mlir::BlockArgument>(getCarried());
  const auto function = mlir::dyn_cast<mlir::func::FuncOp>((*this)->getParentOp());
  if (!argument || !function || !NextOf(function, argument.getArgNumber())) {
    return BadInput("only an argument that has a next value can grow");
  }
  return JoinedType(getOperands(), 0);
}

Status AppendOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  return PlaceInTurn(inputs, 0, result);
}

ShardingRule AppendOp::Sharding() {
  Shape pieces = ShapeOf(*this);
  pieces.front() = 1;
  return ShardingRule::AlongAxes(*this, pieces);
}

Result<TensorType> GatherOp::InferType() { return LookupType(getInput(), getIndices(), getAxis()); }

Status GatherOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const Lookup lookup(inputs[0], std::span(inputs.operands).subspan(1), getAxis());
  const int64_t inner = lookup.inner;
  for (int64_t i = 0; i < lookup.count; ++i) {
    INGOT_ASSIGN_OR_RETURN(const int64_t place, lookup.Place(i));
    CopyElements(inputs[0], {place * inner, {lookup.places * inner, 1}}, result,
                 {i * inner, {lookup.count * inner, 1}}, {lookup.outer, inner});
  }
  return {};
}

Index GatherOp::LookupIndex(const Index& index) {
  return Join({Dims(index).subspan(getAxis(), RankOf(getIndices()[0]))});
}

Index GatherOp::InputIndex(const Index& index, Dims looked_up) {
  return Join({Dims(index).first(getAxis()), looked_up,
               Dims(index).subspan(getAxis() + RankOf(getIndices()[0]))});
}

// One constant index is a slice, which needs no check.
Value GatherOp::Fold(GraphBuilder& graph) {
  const std::optional<HostTensor> splat = SplatOf(getIndices()[0]);
  if (getIndices().size() != 1 || !splat || Product(ShapeOf(getIndices()[0])) != 1) return {};
  Shape sizes = ShapeOf(getInput());
  const auto index = splat->Get<int64_t>(0);
  if (!IsKnownAtMost(index < 0 ? -Dim(index) : Dim(index) + 1, sizes[getAxis()])) return {};
  Index starts(sizes.size());
  starts[getAxis()] = index < 0 ? sizes[getAxis()] + index : index;
  sizes[getAxis()] = 1;
  return graph.Reshape(graph.Slice(getInput(), starts, sizes, Sizes(sizes.size(), 1)),
                       getType().shape());
}

Value GatherOp::Gradient(GraphBuilder& graph, unsigned, Value gradient) {
  return graph.Scatter(Fn::kAdd, graph.Splat(getInput(), 0), llvm::to_vector(getIndices()),
                       gradient, static_cast<int64_t>(getAxis()));
}

// A rank that holds part of the table finds some of the elements, and gives zeros for the others.
ShardingRule GatherOp::Sharding() {
  const LookupSharding lookup(*this, getIndices(), getAxis());
  const bool can_add = ElementOf(*this) != ElementType::kBool;
  return lookup.Rule(ShardingRule::kResult, ShardingRule::Factor::Role::kKept,
                     can_add ? std::optional(ShardingRule::Factor::Role::kSummed) : std::nullopt);
}

Value GatherOp::Localize(GraphBuilder& graph, Part& part) {
  const auto local = LookupSharding(*this, getIndices(), getAxis()).Localize(graph, part);
  return local.Mask(graph.Gather(part.operands[0], local.indices, static_cast<int64_t>(getAxis())),
                    graph);
}

}  // namespace ingot
