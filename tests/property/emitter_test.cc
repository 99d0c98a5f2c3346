// Each emitter, with random work fused before and after it, at sizes on both sides of its blocks'.

#include <cmath>
#include <limits>

#include "tests/property/property.h"
#include "tests/property/random_graph.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class EmitterTest : public PropertyTest {};
INGOT_ON_EACH_TARGET(EmitterTest);

Shape Image(RandomGraph& graph, int64_t rank, const Dim& channels) {
  return Join({graph.SmallShape(1, 2), graph.SmallShape(rank, rank == 1 ? 40 : 24 / rank),
               Shape{channels}});
}

void BuildProduct(Case& c, const Shape& batch, const Shape& rows, const Dim& depth,
                  const Dim& columns) {
  RandomGraph graph(c);
  const ElementType type = graph.NumberType();
  const Value lhs = graph.Operand(type, Join({batch, rows, Shape{depth}}), 1);
  const Value rhs = graph.Operand(type, Join({batch, Shape{depth, columns}}), 1);
  c.Output(graph.Epilogue(c.Dot(lhs, rhs)));
}

TEST_P(EmitterTest, Loop) {
  CheckRandom(60, [](Case& c) {
    RandomGraph graph(c);
    Shape shape = graph.SmallShape(c.Between(0, 3), 6);
    if (!c.OneIn(8)) shape.push_back(c.Size(1, 50));
    c.Output(graph.Operand(c.OneIn(8) ? kBool : graph.NumberType(), shape, 3));
  });
}

TEST_P(EmitterTest, LoopOfSeveralTasks) {
  CheckRandom(10, [](Case& c) {
    RandomGraph graph(c);
    const Dim length = c.OneIn(3) ? c.Size(100, 300) * 16 : c.Size(2000, 7000);
    c.Output(graph.Arithmetic(graph.Operand(graph.NumberType(), {c.Size(1, 3), length}, 2)));
  });
}

TEST_P(EmitterTest, Transposition) {
  CheckRandom(20, [](Case& c) {
    RandomGraph graph(c);
    Shape shape = graph.SmallShape(c.Between(0, 2), 3);
    shape.insert(shape.begin() + c.Between(0, std::ssize(shape)), c.Size(8, 80));
    shape.push_back(c.OneIn(2) ? c.Size(3, 80) : 16);
    const Value input = graph.Operand(graph.NumberType(), shape, 1);
    const Value moved = c.Transpose(input, graph.Permutation(std::ssize(shape)));
    c.Output(c.OneIn(2) ? moved : graph.Arithmetic(moved));
  });
}

TEST_P(EmitterTest, GatherReadsNothingThroughABadIndex) {
  cases_per_bundle = 1;  // A run ends at its first fault.
  CheckRandom(6, [](Case& c) {
    RandomGraph graph(c);
    const Value indices = c.Input(
        kI64, {c.Between(1, 40)}, [](HostTensor& tensor, Random& random, const SymbolValues&) {
          tensor.Set(random.Between(0, tensor.count() - 1),
                     random.Pick<int64_t>({5, -6, 1 << 14, INT64_MAX, INT64_MIN}));
        });
    const int64_t axis = c.Between(0, 1);
    Shape shape(2, c.Between(1, 20));
    shape[axis] = 5;
    const Value rows = c.Gather(graph.Operand(graph.FloatType(), shape, 1), {indices}, axis);
    c.Output(c.OneIn(2) ? c.Softmax(rows) : rows);
  });
}

TEST_P(EmitterTest, Scatter) {
  CheckRandom(24, [](Case& c) {
    RandomGraph graph(c);
    const ElementType type = graph.NumberType();
    const Shape outer = graph.SmallShape(c.Between(0, 1), 3);
    const Shape inner = c.OneIn(3) ? Shape() : Shape{c.OneIn(4) ? c.Size(250, 300) : c.Size(1, 20)};
    const Shape lookups = graph.SmallShape(c.Between(0, 2), 4);
    Shape places;
    llvm::SmallVector<Value> indices;
    for (int64_t count = c.Between(1, 2); count > 0; --count) {
      indices.push_back(c.Indices(lookups, places.emplace_back(c.Between(1, 4))));
    }
    const auto fn = c.Pick<std::optional<Fn>>({std::nullopt, kAdd, kMax, kMin});
    const Value input = graph.Operand(type, Join({outer, places, inner}), 1);
    const Value updates = graph.Operand(type, Join({outer, lookups, inner}), 1);
    c.Output(c.Scatter(fn, input, indices, updates, std::ssize(outer)));
  });
}

TEST_P(EmitterTest, Bitcast) {
  CheckRandom(8, [](Case& c) {
    const auto [real, whole] = c.Pick<std::pair<ElementType, ElementType>>(
        {{kF16, kU16}, {kBF16, kI16}, {kF32, kI32}, {kF64, kU64}});
    const Value bits = c.Bitcast(c.Input(real, {c.Size(1, 40)}), whole);
    c.Output(bits);
    c.Output(
        c.Bitcast(c.Map(kShiftRight, {bits, c.Splat(bits, IsSignedInteger(whole) ? 0 : 1)}), real));
  });
}

TEST_P(EmitterTest, NanAndInfinityPassThroughAnchors) {
  CheckRandom(20, [](Case& c) {
    RandomGraph graph(c);
    const ElementType type = graph.FloatType();
    const Dim channels = c.Size(1, 40);
    const Value x = c.Input(
        type, {2, c.Size(1, 9), channels},
        [](HostTensor& tensor, Random& random, const SymbolValues&) {
          for (int64_t i = 0; i < tensor.count(); ++i) {
            tensor.Set(i, random.OneIn(30) ? random.Pick({kInfinity, -kInfinity, std::nan("")})
                                           : random.Pick({-1.0, 0.0, 0.5, 1.0}));
          }
        });
    const Fn fn = c.Pick({kAdd, kMul, kMax, kMin});
    c.Output(c.Pick({c.Reduce(fn, x, graph.Axes(3)), c.Scan(fn, x),
                     c.Pool(fn, x, graph.RandomWindow(1, 3)), c.Softmax(x, c.OneIn(2)),
                     c.Normalize(x, 0.01, c.OneIn(2)), c.Dot(x, c.Input(type, {channels, 5}))}));
  });
}

TEST_P(EmitterTest, Row) {
  CheckRandom(30, [](Case& c) {
    RandomGraph graph(c);
    const bool scans = c.OneIn(4);
    const ElementType type = scans ? graph.NumberType() : graph.FloatType();
    const Shape shape =
        Join({graph.SmallShape(c.Between(0, 2), 9), Shape{c.Size(1, c.Pick({9, 70, 400}))}});
    const Value x = graph.Operand(type, shape, 2);
    if (scans) return c.Output(graph.Epilogue(c.Scan(graph.Reducer(type), x)));
    c.Output(
        graph.Epilogue(c.OneIn(2) ? c.Softmax(x, c.OneIn(3)) : c.Normalize(x, 0.01, c.OneIn(2))));
  });
}

TEST_P(EmitterTest, ScanDownColumns) {
  CheckRandom(6, [](Case& c) {
    RandomGraph graph(c);
    const ElementType type = graph.NumberType();
    const Value x = c.Input(type, {c.Size(1, 2), c.Size(1, 9), c.Size(1, c.Pick({40, 600}))});
    const Value scanned = c.Scan(graph.Reducer(type), c.Transpose(x, {0, 2, 1}));
    c.Output(c.OneIn(3) ? scanned : c.Transpose(scanned, {0, 2, 1}));
  });
}

TEST_P(EmitterTest, OneRowTimesAnInput) {
  CheckRandom(4, [](Case& c) {
    BuildProduct(c, RandomGraph(c).SmallShape(c.Between(0, 1), 3), {1}, c.Size(1, 70),
                 c.Size(1, 70));
  });
}

// The scale is the same along each row, and vectors run over the ends of rows.
TEST_P(EmitterTest, FlattenedRows) {
  CheckRandom(6, [](Case& c) {
    const Shape shape = {c.Size(1, 4), c.Symbol({3, 16, 45, 100})};
    const Value spread =
        c.Broadcast(c.Input(kF32, c.OneIn(2) ? Shape{shape[0], 1} : Shape{shape[1]}), shape);
    const Value flat = c.Reshape(c.Map(kMul, {c.Input(kF32, shape), spread}), {Product(shape)});
    c.Output(c.OneIn(2) ? c.Softmax(flat) : flat);
  });
}

TEST_P(EmitterTest, Reduction) {
  CheckRandom(40, [](Case& c) {
    RandomGraph graph(c);
    const ElementType type = c.OneIn(10) ? kBool : graph.NumberType();
    const Shape shape =
        Join({graph.SmallShape(c.Between(0, 3), 7), Shape{c.Size(1, c.Pick({5, 70}))}});
    const Fn fn = graph.Reducer(type);
    const bool mean = fn == kAdd && IsFloat(type) && c.OneIn(2);
    const Value total =
        c.Reduce(fn, graph.Operand(type, shape, 2), graph.Axes(std::ssize(shape)), mean);
    c.Output(c.OneIn(3) ? total : graph.Epilogue(graph.Clamped(total)));
  });
}

// In two steps, and with several vectors in a task.
TEST_P(EmitterTest, LongReduction) {
  CheckRandom(8, [](Case& c) {
    RandomGraph graph(c);
    const Shape shape = {c.Size(1, 3), c.Size(5, 20), c.Size(10, 90), c.Pick({3, 32, 64})};
    const Value terms = graph.Operand(kF32, shape, 1);
    c.Output(c.Reduce(kAdd, terms, AxisRange(0, c.Between(3, 4)), c.OneIn(2)));
  });
}

TEST_P(EmitterTest, Pooling) {
  CheckRandom(20, [](Case& c) {
    RandomGraph graph(c);
    const ElementType type = graph.NumberType();
    const int64_t rank = c.Between(1, 3);
    const Value image = graph.Operand(type, Image(graph, rank, c.Size(1, c.Pick({4, 40, 40}))), 1);
    const Value pooled =
        c.Pool(graph.Reducer(type), image, graph.RandomWindow(rank, rank < 3 ? 9 : 3));
    c.Output(c.OneIn(2) ? pooled : graph.Epilogue(graph.Clamped(pooled)));
  });
}

TEST_P(EmitterTest, DepthwiseConvolution) {
  CheckRandom(15, [](Case& c) {
    RandomGraph graph(c);
    const ElementType type = graph.FloatType();
    const int64_t rank = c.Between(1, 3);
    const int64_t channels = c.Pick({1, 3, 16, 21, 48});
    const Window window = graph.RandomWindow(rank, rank == 1 ? 9 : 3);
    const Value image = graph.Operand(type, Image(graph, rank, channels), 1);
    c.Output(
        graph.Epilogue(c.Conv(image, graph.Filter(type, window, 1, channels), window, channels)));
  });
}

// On a CPU, wide lines make these one kernel.
TEST_P(EmitterTest, ExpansionAndDepthwiseConvolution) {
  CheckRandom(12, [](Case& c) {
    RandomGraph graph(c);
    const ElementType type = c.Pick({kF32, kF32, kF16, kBF16});
    const int64_t depth = c.Pick({3, 8, 13});
    const int64_t channels = c.Pick({5, 16, 40, 96});
    const Value image = c.Input(type, {c.Size(1, 2), c.Size(5, 9), c.Size(20, 33), depth});
    const Value wide = c.Conv(image, graph.Filter(type, Window(2), depth, channels), Window(2), 1);
    Window window = graph.RandomWindow(2, 5);
    for (WindowAxis& axis : window) axis.dilation = 1;
    const Value filter = graph.Filter(type, window, 1, channels);
    c.Output(graph.Epilogue(
        c.Conv(c.Map(Fn::kMax, {wide, c.Splat(wide, 0)}), filter, window, channels)));
  });
}

TEST_P(EmitterTest, Convolution) {
  CheckRandom(20, [](Case& c) {
    RandomGraph graph(c);
    const ElementType type = graph.FloatType();
    const int64_t rank = c.Between(1, 3);
    const int64_t groups = c.Pick({1, 1, 2, 3});
    const int64_t depth = c.Pick({1, 3, 8, 13});
    const Window window = graph.RandomWindow(rank, rank == 1 ? 7 : 5 - rank);
    const Value image = graph.Operand(type, Image(graph, rank, groups * depth), 1);
    const Value filter = graph.Filter(type, window, depth, groups * c.Pick({1, 5, 16, 35}));
    c.Output(graph.Epilogue(c.Conv(image, filter, window, groups)));
  });
}

// A chunk of depth is some of the taps, or a part of one.
TEST_P(EmitterTest, DeepConvolution) {
  CheckRandom(5, [](Case& c) {
    RandomGraph graph(c);
    const int64_t depth = c.Pick({200, 300, 600, 1200});
    const Window window = graph.RandomWindow(2, 3);
    const Value image = c.Input(kF32, {1, c.Size(2, 4), c.Size(2, 5), depth});
    const Value filter = graph.Filter(kF32, window, depth, c.Pick({3, 17, 40}));
    c.Output(graph.Epilogue(c.Conv(image, filter, window, 1)));
  });
}

// These are made of `windows`, `overlaps` and matmuls over several axes.
TEST_P(EmitterTest, WindowGradients) {
  CheckRandom(16, [](Case& c) {
    RandomGraph graph(c);
    const int64_t rank = c.Between(1, 2);
    const int64_t groups = c.Pick({1, 1, 2, 9});
    const int64_t depth = groups == 9 ? 1 : c.Pick({1, 3, 16});
    const Window window = graph.RandomWindow(rank, 3);
    const Value image = c.Input(kF32, Image(graph, rank, groups * depth));
    const int64_t outputs = groups == 9 ? 9 : groups * c.Pick({1, 5, 20});
    const Value result =
        c.OneIn(3) ? c.Pool(c.Pick({kAdd, kMax}), image, window)
                   : c.Conv(image, graph.Filter(kF32, window, depth, outputs), window, groups);
    auto op = result.getDefiningOp<DifferentiableOp>();
    const Value gradient = c.Input(kF32, ShapeOf(result));
    for (const unsigned operand : llvm::seq(op->getNumOperands())) {
      c.Output(op.Gradient(c, operand, gradient));
    }
  });
}

TEST_P(EmitterTest, ProductOverSeveralAxes) {
  CheckRandom(8, [](Case& c) {
    RandomGraph graph(c);
    const Shape batch = graph.SmallShape(c.Between(0, 1), 2);
    const Shape depth = {c.Size(1, 3), c.Size(1, 30), c.Size(1, 30)};
    const Value lhs = graph.Operand(kF32, Join({batch, Shape{c.Size(1, 15)}, depth}), 1);
    c.Output(
        graph.Epilogue(c.Dot(lhs, c.Input(kF32, Join({batch, depth, Shape{c.Size(1, 20)}})), 3)));
  });
}

TEST_P(EmitterTest, Product) {
  CheckRandom(30, [](Case& c) {
    RandomGraph graph(c);
    const Shape rows = c.OneIn(2) ? Shape{c.Size(1, 40)} : graph.SmallShape(c.Between(0, 2), 6);
    const Dim columns = c.OneIn(3) ? Dim(16 * c.Between(1, 8)) : c.Size(1, 140);
    BuildProduct(c, graph.SmallShape(c.Between(0, 2), 3), rows, c.Size(1, 40), columns);
  });
}

// Several chunks of depth, and a right-hand side large enough to be prefetched.
TEST_P(EmitterTest, DeepProduct) {
  CheckRandom(
      6, [](Case& c) { BuildProduct(c, {}, {c.Size(1, 15)}, c.Size(1100, 2500), c.Size(1, 80)); });
}

// Several blocks of rows, whose height depends on the depth.
TEST_P(EmitterTest, TallProduct) {
  CheckRandom(6, [](Case& c) {
    if (c.OneIn(2)) return BuildProduct(c, {}, {c.Size(250, 800)}, c.Size(1, 20), c.Size(1, 80));
    BuildProduct(c, {}, {c.Size(110, 260)}, c.Size(1000, 1300), c.Size(1, 5));
  });
}

}  // namespace
}  // namespace ingot
