// Kernels with several results, and results that are tied to an operand or to a window.

#include <cmath>
#include <limits>

#include "ops/term.h"
#include "tests/property/property.h"
#include "tests/property/random_graph.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

class ResultsTest : public PropertyTest {};
INGOT_ON_EACH_TARGET(ResultsTest);

// Of each kind of anchor that has an epilogue, with `columns` as its last size.
Value Anchored(Case& c, ElementType type, const Shape& rows, const Dim& columns) {
  const Shape shape = Join({rows, Shape{columns}});
  switch (c.Between(0, 3)) {
    case 0:
      return c.Dot(c.Input(type, Join({rows, Shape{5}})), c.Input(type, {5, columns}));
    case 1:
      return c.Softmax(c.Input(type, shape));
    case 2:
      return c.Reduce(kMax, c.Input(type, Join({Shape{3}, shape})), {0});
    default:
      return Term(c, c.Input(type, shape)) * c.Input(type, {columns});
  }
}

TEST_P(ResultsTest, ALoopJoinsTheKernelBeforeIt) {
  CheckRandom(16, [](Case& c) {
    RandomGraph graph(c);
    const ElementType type = graph.FloatType();
    const Term first(c, Anchored(c, type, graph.SmallShape(c.Between(1, 2), 9), c.Size(1, 70)));
    const Term second = first * c.Input(type, ShapeOf(first)) + 1.0;
    for (const Value result : {first, second, Max(second, first)}) c.Output(result);
    c.ExpectKernel("with three results",
                   [](KernelOp kernel) { return kernel.getNumResults() == 3; });
  });
}

TEST_P(ResultsTest, AResidualJoinsItsNormalization) {
  CheckRandom(6, [](Case& c) {
    const ElementType type = c.Pick({kF32, kF16, kBF16});
    const Shape shape = {c.Size(1, 9), c.Size(2, c.Pick({40, 5000}))};
    const Value sum = Term(c, c.Input(type, shape)) + c.Input(type, shape);
    c.Output(Term(c, c.Normalize(sum, 1e-3, c.OneIn(2))) * c.Input(type, {shape[1]}));
    c.Output(sum);
    c.ExpectKernel("with both results",
                   [](KernelOp kernel) { return kernel.getNumResults() == 2; });
  });
}

TEST_P(ResultsTest, ReductionsOfOneTensor) {
  CheckRandom(8, [](Case& c) {
    const Term x(c, c.Input(kF32, {c.Size(2, 9), c.Size(2, 200)}));
    const int64_t axis = c.Between(0, 1);
    const bool sums = c.OneIn(2);
    c.Output(c.Reduce(sums ? kAdd : kMin, x, {axis}));
    c.Output(Term(c, c.Reduce(sums ? kAdd : kMax, x * x, {axis})) + 1.0);
  });
}

TEST_P(ResultsTest, ReductionsOverALongDynamicAxis) {
  CheckRandom(4, [](Case& c) {
    const Dim length = c.Symbol({c.Between(70'000, 200'000), c.Between(1, 9000), 1, 0});
    const bool is_last = c.OneIn(2);
    const Value x = c.Input(kF32, is_last ? Shape{2, length} : Shape{length, 2});
    const Fn fn = c.Pick({kAdd, kAdd, kMax});
    c.Output(c.Reduce(fn, x, {is_last ? 1 : 0}, fn == kAdd && c.OneIn(2)));
  });
}

TEST_P(ResultsTest, Concat) {
  CheckRandom(16, [](Case& c) {
    RandomGraph graph(c);
    const ElementType type = graph.FloatType();
    const int64_t axis = c.Between(0, 2);
    Shape shape = {c.Size(1, 3), c.Size(1, 9), c.Size(16, 70)};
    llvm::SmallVector<Value> parts;
    for (int64_t count = c.Between(2, 4); count > 0; --count) {
      shape[axis] = axis == 2 ? c.Size(16, 70) : c.Size(1, 4);
      parts.push_back(c.OneIn(5) ? graph.Operand(type, shape, 1)
                                 : Anchored(c, type, {shape[0], shape[1]}, shape[2]));
      if (c.OneIn(3)) c.Output(parts.back());
    }
    c.Output(c.Concat(parts, axis));
  });
}

TEST_P(ResultsTest, AScatterTakesThePlaceOfItsInputIfNothingReadsThatLater) {
  CheckRandom(10, [](Case& c) {
    const Dim places = c.Between(1, 9);
    const Dim columns = c.Size(1, 40);
    const Dim updates = c.Size(1, 5);
    const Value table = c.Softmax(c.Input(kF32, {places, columns}));
    Value updated = table;
    for (int64_t count = c.Between(1, 2); count > 0; --count) {
      updated = c.Scatter(c.Pick<std::optional<Fn>>({std::nullopt, kAdd}), updated,
                          {c.Indices({updates}, places)}, c.Input(kF32, {updates, columns}), 0);
    }
    c.Output(updated);
    if (c.OneIn(3)) return c.Output(table);
    c.ExpectKernel("that is tied", [](KernelOp kernel) { return kernel.getTies().has_value(); });
  });
}

TEST_P(ResultsTest, MatmulsOfOneTensor) {
  CheckRandom(8, [](Case& c) {
    const Value x = c.Input(kF32, {c.Size(1, 9), 12});
    const Value scale = c.Input(kF32, {});
    for (int64_t count = c.Between(2, 3); count > 0; --count) {
      const int64_t columns = c.Between(1, 70);
      const Term product(c, c.Dot(x, c.RandomConstant(kF32, {12, columns})));
      c.Output(product * (Term(c, scale) * c.RandomConstant(kF32, {columns})) +
               (c.OneIn(3) ? c.Input(kF32, {columns}) : c.RandomConstant(kF32, {columns})));
    }
  });
}

}  // namespace
}  // namespace ingot
