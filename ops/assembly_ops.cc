#include <numeric>

#include "ops/graph_builder.h"
#include "ops/ops.h"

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

Value PadOp::Fold(GraphBuilder&) {
  return getInput().getType() == getType() ? getInput() : Value();
}

Result<TensorType> ConcatOp::InferType() {
  if (getInputs().empty() || getAxis() >= ShapeOf(getInputs()[0]).size()) {
    return BadInput("has no operand with an axis {}", getAxis());
  }
  const Value first = getInputs()[0];
  Dim total = 0;
  Shape shape = ShapeOf(first);
  for (const Value input : getInputs()) {
    if (RankOf(input) == RankOf(first)) shape[getAxis()] = ShapeOf(input)[getAxis()];
    if (input.getType() != WithShape(first, shape)) {
      return BadInput("cannot join {} and {} along axis {}", ToString(TypeOf(first)),
                      ToString(TypeOf(input)), getAxis());
    }
    total = total + shape[getAxis()];
  }
  shape[getAxis()] = total;
  return WithShape(first, shape);
}

Status ConcatOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  Sizes corner(result.sizes().size());
  for (const HostTensor& input : inputs.operands) {
    Place(input, corner, result);
    corner[getAxis()] += input.sizes()[getAxis()];
  }
  return {};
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

Result<TensorType> GatherOp::InferType() {
  const Dims shape = ShapeOf(getInput());
  const size_t count = getIndices().size();
  if (count == 0 || getAxis() >= shape.size() || getAxis() + count > shape.size()) {
    return BadInput("cannot index {} axes of {} from axis {}", count, ToString(shape), getAxis());
  }
  const Shape& lookups = ShapeOf(getIndices()[0]);
  for (const Value indices : getIndices()) {
    if (ElementOf(indices) != ElementType::kI64 || ShapeOf(indices) != lookups) {
      return BadInput("indices are {}, but must be i64{}", ToString(TypeOf(indices)),
                      ToString(lookups));
    }
  }
  return WithShape(getInput(),
                   Join({shape.first(getAxis()), lookups, shape.subspan(getAxis() + count)}));
}

Status GatherOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const std::span<const int64_t> sizes = inputs[0].sizes();
  const size_t axis = getAxis();
  const size_t count = getIndices().size();
  const int64_t outer = CountElements(sizes.first(axis));
  const int64_t inner = CountElements(sizes.subspan(axis + count));
  const int64_t lookups = inputs[1].count();
  for (int64_t lookup = 0; lookup < lookups; ++lookup) {
    int64_t offset = 0;
    for (size_t i = 0; i < count; ++i) {
      const auto index = inputs[1 + i].Get<int64_t>(lookup);
      const int64_t size = sizes[axis + i];
      if (index < -size || index >= size) {
        return BadInput("index {} is out of range for an axis of size {}", index, size);
      }
      offset = offset * size + (index < 0 ? index + size : index);
    }
    CopyElements(inputs[0], {offset * inner, {CountElements(sizes.subspan(axis)), 1}}, result,
                 {lookup * inner, {lookups * inner, 1}}, {outer, inner});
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

}  // namespace ingot
