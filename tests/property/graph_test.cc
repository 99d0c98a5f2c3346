// Random graphs, whose operations the passes are free to rewrite and fuse in any way.

#include <cmath>
#include <numbers>

#include "tests/property/property.h"
#include "tests/property/random_graph.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

constexpr int64_t kMostElements = 3000;

class GraphTest : public PropertyTest {};
INGOT_ON_EACH_TARGET(GraphTest);

Value Product(Case& c, RandomGraph& graph, Value x) {
  const Dims shape = ShapeOf(x);
  const Shape rhs =
      Join({shape.first(c.Between(0, RankOf(x) - 1)), Shape{shape.back(), c.Size(1, 20)}});
  return c.Dot(x, graph.Operand(ElementOf(x), rhs, 1));
}

// As the importer writes it: channels first, between a pair of transposes.
Value SlideWindow(Case& c, RandomGraph& graph, Value x) {
  const int64_t rank = RankOf(x);
  if (rank < 3 || rank > 5) return x;
  Sizes to_last = {0};
  for (int64_t axis = 2; axis < rank; ++axis) to_last.push_back(axis);
  to_last.push_back(1);
  const Value image = c.Transpose(x, to_last);
  const Dim& channels = ShapeOf(image).back();
  const Window window = graph.RandomWindow(rank - 2, 3);
  const ElementType type = ElementOf(x);
  if (!IsFloat(type) || !channels.is_constant() || channels == 0 || c.OneIn(3)) {
    return graph.Clamped(c.Transpose(c.Pool(graph.Reducer(type), image, window), Invert(to_last)));
  }
  const int64_t groups = c.OneIn(3) ? channels.constant() : 1;
  const int64_t outputs = groups * c.Between(1, groups == 1 ? 12 : 2);
  const Value filter = graph.Filter(type, window, channels.constant() / groups, outputs);
  return c.Transpose(c.Conv(image, filter, window, groups), Invert(to_last));
}

Value ScaleAndShift(Case& c, Value x) {
  Shape shape(RankOf(x), 1);
  const int64_t axis = RankOf(x) > 2 && c.OneIn(2) ? 1 : RankOf(x) - 1;
  shape[axis] = ShapeOf(x)[axis];
  if (!IsStatic(shape)) return x;
  for (int64_t steps = c.Between(1, 4); steps > 0; --steps) {
    x = c.Map(c.Pick({kMul, kAdd}), {x, c.RandomConstant(ElementOf(x), shape)});
  }
  return x;
}

Value SpelledOutNormalization(Case& c, Value x) {
  Shape column = ShapeOf(x);
  column.back() = 1;
  const auto mean = [&](Value rows) {
    return c.Reshape(c.Reduce(kAdd, rows, {RankOf(x) - 1}, true), column);
  };
  const Value deviation = c.OneIn(2) ? c.Map(kSub, {x, mean(x)}) : x;
  const Value variance = mean(c.Map(kMul, {deviation, deviation}));
  return c.Map(kDiv, {deviation, c.Map(kSqrt, {c.Map(kAdd, {variance, c.Splat(variance, 0.25)})})});
}

Value SpelledOutGelu(Case& c, Value x) {
  const Value curve = c.Map(kErf, {c.Map(kDiv, {x, c.Splat(x, std::numbers::sqrt2)})});
  return c.Map(kMul, {c.Map(kMul, {x, c.Splat(x, 0.5)}), c.Map(kAdd, {curve, c.Splat(x, 1)})});
}

Value Anchored(Case& c, RandomGraph& graph, Value x) {
  const ElementType type = ElementOf(x);
  switch (c.Between(0, IsFloat(type) ? 9 : 4)) {
    case 0:
      return graph.Clamped(c.Reduce(graph.Reducer(type), x, graph.Axes(RankOf(x))));
    case 1:
      return c.Scan(graph.Reducer(type), x);
    case 2:
      return ScaleAndShift(c, Product(c, graph, x));
    case 3:
    case 4:
      return c.OneIn(2) ? SlideWindow(c, graph, x) : ScaleAndShift(c, SlideWindow(c, graph, x));
    case 5:
      return c.Softmax(x, c.OneIn(4));
    case 6:
      return c.Normalize(x, 0.25, c.OneIn(2));
    case 7:
      return SpelledOutNormalization(c, x);
    case 8:
      return SpelledOutGelu(c, x);
    default:
      return Product(c, graph, c.Softmax(Product(c, graph, x)));
  }
}

// Each step takes one of the latest values, so that the graph is deep and also forks.
void BuildGraph(Case& c) {
  RandomGraph graph(c);
  const ElementType type = c.OneIn(4) ? c.Pick({kI32, kU8, kI64, kF64}) : kF32;
  std::vector<Value> values = {graph.Operand(type, graph.SmallShape(c.Between(1, 4), 7), 1)};
  for (int64_t steps = c.Between(2, 10); steps > 0; --steps) {
    const Value x =
        values[c.OneIn(4) ? c.Between(0, std::ssize(values) - 1) : std::ssize(values) - 1];
    const int64_t kind = c.Between(0, 3);
    Value next;
    if (kind == 0) next = graph.Arithmetic(x);
    if (kind == 1) next = graph.Rearrangement(x);
    if (kind == 2) next = graph.Resizing(x);
    if (kind == 3) next = RankOf(x) > 0 ? Anchored(c, graph, x) : x;
    if (c.MostElements(ShapeOf(next)) > kMostElements || RankOf(next) > 5) continue;
    values.push_back(next);
    graph.Shard(next);
  }
  for (const Value value : values) {
    if (value.use_empty() || c.OneIn(8)) {
      c.Output(value, {.of_largest = type == kF64 ? 1e-10 : 1e-3});
    }
  }
  c.Output(values.back(), {.of_largest = 1e-3});
}

TEST_P(GraphTest, Optimized) { CheckRandom(60, BuildGraph); }

TEST_P(GraphTest, OneKernelPerOperation) {
  optimize = false;
  CheckRandom(20, BuildGraph);
}

}  // namespace
}  // namespace ingot
