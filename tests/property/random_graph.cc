#include "tests/property/random_graph.h"

#include <cstdlib>
#include <utility>

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

constexpr int64_t kLargestConstant = 2000;

template <typename T>
std::vector<T> With(std::vector<T> items, int64_t position, std::type_identity_t<T> item) {
  items[position] = std::move(item);
  return items;
}

}  // namespace

ElementType RandomGraph::FloatType() {
  return case_.OneIn(4) ? case_.Pick({kF16, kBF16, kF64}) : kF32;
}

ElementType RandomGraph::NumberType() {
  return case_.OneIn(5) ? case_.Pick({kI8, kU8, kI16, kU16, kI32, kU32, kI64, kU64}) : FloatType();
}

Shape RandomGraph::SmallShape(int64_t rank, int64_t most) {
  Shape shape;
  while (std::ssize(shape) < rank) shape.push_back(case_.Size(1, most));
  return shape;
}

Sizes RandomGraph::Permutation(int64_t rank) {
  Sizes axes;
  for (int64_t axis = 0; axis < rank; ++axis) {
    axes.insert(axes.begin() + case_.Between(0, axis), axis);
  }
  return axes;
}

Sizes RandomGraph::Axes(int64_t rank) {
  Sizes axes = Permutation(rank);
  axes.resize(case_.Between(1, rank));
  llvm::sort(axes);
  return axes;
}

Fn RandomGraph::Reducer(ElementType type) {
  if (type == kBool) return case_.Pick({kMax, kMin});
  return case_.Pick({kAdd, IsFloat(type) ? kAdd : kMul, kMax, kMin});
}

Fn RandomGraph::Combiner(ElementType type) {
  if (type == kBool) return case_.Pick({kAnd, kOr, kXor});
  return case_.Pick({kAdd, kAdd, kSub, kMul, kMax, IsFloat(type) ? kMin : kDiv});
}

Window RandomGraph::RandomWindow(int64_t rank, int64_t widest) {
  Window window(rank);
  const bool padded = !case_.OneIn(3);
  for (WindowAxis& axis : window) {
    axis = {.size = case_.Between(1, widest),
            .stride = case_.Pick({1, 1, 2, 3}),
            .dilation = case_.Pick({1, 1, 1, 2})};
    if (!padded) continue;
    axis.low = case_.Between(0, axis.size);
    axis.high = case_.Between(0, axis.size);
  }
  return window;
}

Shape RandomGraph::Regrouped(Shape shape) {
  const int64_t rank = std::ssize(shape);
  if (rank == 0 || (rank < 5 && case_.OneIn(4))) {
    shape.insert(shape.begin() + case_.Between(0, rank), 1);
    return shape;
  }
  if (case_.OneIn(5)) return Permute(shape, Permutation(rank));
  const int64_t axis = case_.Between(0, rank - 1);
  if (const int64_t factor = case_.Between(2, 4); rank < 5 && Mod(shape[axis], factor) == 0) {
    shape[axis] = FloorDiv(shape[axis], factor);
    shape.insert(shape.begin() + axis + case_.Between(0, 1), factor);
  } else if (axis > 0) {
    shape[axis - 1] = shape[axis - 1] * shape[axis];
    shape.erase(shape.begin() + axis);
  }
  return shape;
}

Value RandomGraph::Leaf(ElementType type, const Shape& shape) {
  for (const Value value : llvm::reverse(shared_)) {
    if (ElementOf(value) == type && ShapeOf(value) == shape && case_.OneIn(2)) return value;
  }
  if (IsStatic(shape) && case_.MostElements(shape) <= kLargestConstant && case_.OneIn(4)) {
    return case_.RandomConstant(type, shape);
  }
  return shared_.emplace_back(case_.Input(type, shape));
}

Value RandomGraph::Operand(ElementType type, const Shape& shape, int64_t depth) {
  if (depth == 0 || case_.OneIn(4)) return Leaf(type, shape);
  const int64_t rank = std::ssize(shape);
  const auto inner = [&](const Shape& of) { return Operand(type, of, depth - 1); };
  switch (case_.Between(0, rank == 0 ? 3 : 8)) {
    case 0:
      return case_.Map(Combiner(type), {inner(shape), inner(shape)});
    case 1:
      return case_.Reshape(inner(Regrouped(shape)), shape);
    case 2: {
      Shape narrow = shape;
      for (Dim& size : narrow) size = case_.OneIn(2) ? 1 : size;
      return case_.Broadcast(inner(narrow), shape);
    }
    case 3:
      return case_.Cast(Leaf(case_.Pick({kBool, kI8, kI64}), shape), type);
    case 4:
    case 5: {
      const Sizes permutation = Permutation(rank);
      return case_.Transpose(inner(Permute(shape, Invert(permutation))), permutation);
    }
    default:
      return ResizedOperand(type, shape, case_.Between(0, rank - 1), depth - 1);
  }
}

Value RandomGraph::ResizedOperand(ElementType type, const Shape& shape, int64_t axis,
                                  int64_t depth) {
  const Dim& size = shape[axis];
  const Shape zeros(shape.size());
  const auto inner = [&](const Dim& along) {
    return Operand(type, With(shape, axis, along), depth);
  };
  const Dim part = case_.OneIn(2) ? FloorDiv(size, 2) : Min(size, case_.Pick({1, 3, 4, 16}));
  switch (case_.Between(0, 5)) {
    case 0:
      return case_.Concat({inner(part), inner(size - part)}, axis);
    case 1: {
      const Dim low = FloorDiv(part, case_.Between(1, 2));
      return case_.Pad(inner(size - part), Leaf(type, {}), With(zeros, axis, low),
                       With(zeros, axis, part - low));
    }
    case 2: {
      const int64_t extent = case_.Between(1, 9);
      return case_.Gather(inner(extent), {case_.Indices({size}, extent)}, axis);
    }
    case 3: {
      const Value positions = case_.Map(kSub, {case_.Iota(size), case_.DimValue(part)});
      const Value signs = case_.Cast(case_.Map(kSign, {positions}), type);
      return case_.Broadcast(case_.Reshape(signs, With(Shape(shape.size(), 1), axis, size)), shape);
    }
    default: {
      const int64_t step = case_.Pick({1, 1, 2, -1});
      const int64_t margin = case_.Between(0, 3);
      const Dim start = step > 0 ? margin : size - 1;
      return case_.Slice(inner(size * std::abs(step) + margin), With(zeros, axis, start), shape,
                         With(Sizes(shape.size(), 1), axis, step));
    }
  }
}

Value RandomGraph::Filter(ElementType type, const Window& window, int64_t depth, int64_t outputs) {
  Shape taps;
  for (const WindowAxis& axis : window) taps.emplace_back(axis.size);
  return Operand(type, Join({taps, Shape{depth, outputs}}), 1);
}

Value RandomGraph::Arithmetic(Value x) {
  const ElementType type = ElementOf(x);
  const Shape& shape = ShapeOf(x);
  const auto curve = [&] {
    if (!IsFloat(type)) return case_.Map(kNot, {x});
    return case_.Map(case_.Pick({kNeg, kAbs, kTanh, kSigmoid, kGelu, kErf}), {x});
  };
  switch (case_.Between(0, 7)) {
    case 0:
      return curve();
    case 1:
      return case_.Map(Combiner(type), {x, curve()});
    case 2:
      return case_.Map(kSelect, {Operand(kBool, shape, 1), x, Operand(type, shape, 1)});
    case 3:
      return case_.Map(Combiner(type), {x, Leaf(type, {})});
    case 4:
    case 5:
      return case_.Map(Combiner(type),
                       {x, Leaf(type, shape.empty() ? Shape() : Shape{shape.back()})});
    default:
      return case_.Map(Combiner(type), {Operand(type, shape, 2), x});
  }
}

Value RandomGraph::Rearrangement(Value x) {
  return case_.OneIn(2) ? case_.Transpose(x, Permutation(RankOf(x)))
                        : case_.Reshape(x, Regrouped(ShapeOf(x)));
}

Value RandomGraph::Resizing(Value x) {
  const Shape& shape = ShapeOf(x);
  if (shape.empty()) return case_.Broadcast(x, SmallShape(1, 20));
  const int64_t axis = case_.Between(0, RankOf(x) - 1);
  const Dim& size = shape[axis];
  const Shape zeros(shape.size());
  switch (case_.Between(0, 4)) {
    case 0:
      return case_.Pad(x, Leaf(ElementOf(x), {}), With(zeros, axis, case_.Between(0, 3)),
                       With(zeros, case_.Between(0, RankOf(x) - 1), case_.Between(0, 3)));
    case 1: {
      const Value other = Operand(ElementOf(x), With(shape, axis, case_.Size(1, 5)), 1);
      return case_.OneIn(2) ? case_.Concat({x, other}, axis) : case_.Concat({other, x, x}, axis);
    }
    case 2: {
      if (!IsKnownAtMost(1, Product(shape))) return x;
      const Shape lookups = SmallShape(case_.Between(0, 2), 5);
      llvm::SmallVector<Value> indices = {case_.Indices(lookups, size)};
      if (axis + 1 < RankOf(x) && case_.OneIn(3)) {
        indices.push_back(case_.Indices(lookups, shape[axis + 1]));
      }
      return case_.Gather(x, indices, axis);
    }
    case 3: {
      Shape wide = shape;
      wide.insert(wide.begin() + axis, 1);
      return case_.Broadcast(case_.Reshape(x, wide), With(wide, axis, case_.Size(2, 4)));
    }
    default: {
      const int64_t step = case_.Pick({1, 1, 2, 3, -1, -2});
      const Dim skipped = Min(size, case_.Between(0, 2));
      const Dim start = step > 0 ? skipped : size - 1 - skipped;
      return case_.Slice(x, With(zeros, axis, start),
                         With(shape, axis, CeilDiv(size - skipped, std::abs(step))),
                         With(Sizes(shape.size(), 1), axis, step));
    }
  }
}

Value RandomGraph::Epilogue(Value x) {
  for (int64_t steps = case_.Between(0, 3); steps > 0; --steps) {
    x = case_.OneIn(4) ? Rearrangement(x) : Arithmetic(x);
  }
  return x;
}

Value RandomGraph::Clamped(Value x) {
  if (!IsFloat(ElementOf(x))) return x;
  return case_.Map(kMin, {case_.Map(kMax, {x, case_.Splat(x, -64)}), case_.Splat(x, 64)});
}

}  // namespace ingot
