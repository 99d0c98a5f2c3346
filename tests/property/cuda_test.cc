// The sizes at which the CUDA emitters change their ways, which small cases do not reach.

#include <cmath>

#include "tests/property/property.h"
#include "tests/property/random_graph.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

class CudaSizeTest : public PropertyTest {};
INSTANTIATE_TEST_SUITE_P(, CudaSizeTest, testing::Values(PropertyTest::Targets().back()),
                         PropertyTest::NameOf);

TEST_P(CudaSizeTest, Transpose) {
  CheckRandom(20, [](Case& c) {
    RandomGraph graph(c);
    const auto side = [&] { return c.OneIn(2) ? Dim(8 * c.Between(1, 9)) : c.Size(8, 70); };
    const Value x = c.Input(graph.NumberType(), {c.Size(1, 2), side(), c.Size(1, 3), side()});
    const Value moved =
        c.Transpose(x, c.Pick<Sizes>({{0, 3, 1, 2}, {3, 2, 0, 1}, {0, 2, 3, 1}, {2, 3, 0, 1}}));
    c.Output(c.OneIn(2) ? moved : graph.Arithmetic(moved));
  });
}

TEST_P(CudaSizeTest, LargeTranspose) {
  CheckOne([](Case& c) { c.Output(c.Transpose(c.Input(kF16, {1000, 1064}), {1, 0})); });
}

// Teams of several warps, with rows that fit in registers and rows that do not.
TEST_P(CudaSizeTest, LongRow) {
  CheckRandom(16, [](Case& c) {
    RandomGraph graph(c);
    const Dim length = c.Size(300, c.Pick({1500, 5000})) * c.Pick({1, 8});
    const Value x = c.Input(graph.FloatType(), {c.Size(1, 2), length});
    c.Output(c.Pick({c.Softmax(x, c.OneIn(3)), c.Normalize(x, 0.01, c.OneIn(2)), c.Scan(kAdd, x),
                     c.Sort(x, Min(length, 3), c.OneIn(2))}));
  });
}

// Of a dynamic length, a row has a small team, so each thread takes thousands of terms.
TEST_P(CudaSizeTest, SumsAlongARowDoNotDrift) {
  CheckOne([](Case& c) {
    const auto tenths = [](HostTensor& tensor, Random&, const SymbolValues&) {
      for (int64_t i = 0; i < tensor.count(); ++i) tensor.Set(i, 0.1);
    };
    const Value x = c.Input(kF32, {1, c.Symbol({1 << 20, 1, 7, 100})}, tenths);
    c.Output(c.Scan(kAdd, x), {.of_largest = 1e-6});
    c.Output(c.Normalize(x, 0, /*centered=*/false), {.of_largest = 1e-6});
  });
}

// Teams along rows and down columns, and reductions that are split in two.
TEST_P(CudaSizeTest, LongReduction) {
  CheckRandom(16, [](Case& c) {
    const Dim terms = c.OneIn(2) ? Dim(1024 * c.Between(8, 24)) : c.Size(100, 3000);
    const Value x = c.Input(c.Pick({kF32, kF16, kI32}), {c.Size(1, 2), terms, c.Pick({1, 3, 8})});
    const Fn fn = c.Pick({kAdd, kMax});
    c.Output(c.Reduce(fn, x, c.Pick<Sizes>({{1}, {0, 1}, {1, 2}, {0, 1, 2}}),
                      fn == kAdd && IsFloat(ElementOf(x)) && c.OneIn(2)));
  });
}

// A few rows, each of which many blocks share, at lengths on both sides of that choice.
TEST_P(CudaSizeTest, RowsInParts) {
  CheckRandom(16, [](Case& c) {
    const Dim length = c.OneIn(2) ? Dim(c.Between(33'000, 70'000))
                                  : c.Symbol({c.Between(40'000, 90'000), 0, 9000, 1});
    const Value x = c.Input(c.Pick({kF32, kF16}), {c.Between(1, 3), length});
    const Value whole_numbers = c.Cast(x, kI32);
    c.Output(c.Pick({c.Softmax(x, c.OneIn(3)), c.Normalize(x, 0.01, c.OneIn(2)),
                     c.Scan(c.Pick({kAdd, kMax}), whole_numbers),
                     c.Reduce(kAdd, whole_numbers, {1}), c.Reduce(kMax, x, {0, 1})}));
  });
}

// Several rounds of merging, with many ties, and with all or few of the places kept.
TEST_P(CudaSizeTest, LongSort) {
  CheckRandom(12, [](Case& c) {
    const Dim length = c.OneIn(2) ? Dim(c.Between(2000, 20'000))
                                  : c.Symbol({c.Between(17'000, 50'000), 0, 2049, 3});
    const Value x = c.Input(c.Pick({kF32, kF16, kI64}), {c.Between(1, 2), length});
    c.Output(c.Sort(x, c.Pick({length, Min(length, 1), Min(length, 50), Min(length, 3000)}),
                    c.OneIn(2)));
  });
}

// From all updates at one place to few at each.
TEST_P(CudaSizeTest, ManyUpdates) {
  CheckRandom(16, [](Case& c) {
    const ElementType type = c.Pick({kF32, kI32});
    const Dim count =
        c.OneIn(2) ? Dim(c.Between(300, 6000)) : c.Symbol({c.Between(3000, 6000), 0, 257, 2});
    const Shape outer = c.OneIn(3) ? Shape{2} : Shape();
    const Shape inner = c.OneIn(3) ? Shape() : Shape{c.Pick({3, 8, 40})};
    const Dim places = c.Pick({1, 3, 100, 5000});
    c.Output(c.Scatter(c.Pick<std::optional<Fn>>({std::nullopt, kAdd, kAdd, kMax}),
                       c.Input(type, Join({outer, Shape{places}, inner})),
                       {c.Indices({count}, places)},
                       c.Input(type, Join({outer, Shape{count}, inner})), std::ssize(outer)));
  });
}

// Few results of many terms, as a weight's gradient and a decoded token have.
TEST_P(CudaSizeTest, DeepProduct) {
  CheckRandom(12, [](Case& c) {
    const ElementType type = c.Pick({kF32, kF16, kBF16});
    const Dim depth = c.OneIn(2) ? Dim(8 * c.Between(300, 900)) : c.Symbol({5001, 0, 4096, 9});
    const Dim rows = c.Pick({1, 5, 24});
    const Value lhs = c.OneIn(2) ? c.Input(type, {rows, depth})
                                 : c.Transpose(c.Input(type, {depth, rows}), {1, 0});
    c.Output(c.Dot(lhs, c.Input(type, {depth, c.Pick({7, 16, 40})})));
  });
}

TEST_P(CudaSizeTest, AttentionOverKeysInParts) {
  CheckRandom(8, [](Case& c) {
    const ElementType type = c.Pick({kF32, kF16});
    const Dim keys = c.Symbol({c.Between(1500, 3000), 1, 1024, 65});
    const Value key_columns = c.Transpose(c.Input(type, {2, keys, 16}), {0, 2, 1});
    Value scores = c.Dot(c.Input(type, {2, c.Pick({1, 4}), 16}), key_columns);
    scores = c.Map(kSelect, {c.Input(kBool, {keys}), scores, c.Splat(scores, -1e4)});
    c.ExpectKernel(Anchor::kAttention);
    c.Output(c.Dot(c.Softmax(scores), c.Input(type, {2, keys, 16})));
  });
}

TEST_P(CudaSizeTest, ConvolutionGradient) {
  CheckRandom(24, [](Case& c) {
    const ElementType type = c.Pick({kF32, kF16, kBF16});
    const int64_t groups = c.Pick({1, 1, 2});
    const int64_t inputs = c.Pick({1, 3, 8});
    Window window;
    Shape image = {c.Size(1, 3)};
    Shape filter;
    for (int64_t axes = c.Between(1, 2); axes > 0; --axes) {
      window.push_back(
          {c.Between(1, 3), c.Between(1, 3), c.Between(1, 2), c.Between(0, 2), c.Between(0, 2)});
      image.push_back(c.Between(5, 12));
      filter.push_back(window.back().size);
    }
    image.push_back(groups * inputs);
    const Dim outputs = groups * c.Pick({1, 5, 8});
    const Value x = c.Input(type, image);
    const Value weights = c.Input(type, Join({filter, Shape{inputs, outputs}}));
    const Value gradient = c.Input(type, ShapeOf(c.Conv(x, weights, window, groups)));
    c.Output(c.ConvGradient(gradient, weights, /*of_filter=*/false, window, groups, image));
    c.Output(c.ConvGradient(gradient, x, /*of_filter=*/true, window, groups,
                            Join({Shape{outputs}, filter, Shape{inputs}})));
  });
}

// There are enough blocks for each size of tile, with the right-hand side in either layout.
TEST_P(CudaSizeTest, LargeTiles) {
  for (const auto [rows, columns] : {std::pair{20, 8}, {40, 8}, {40, 40}, {40, 72}}) {
    CheckOne([&](Case& c) {
      for (const ElementType type : {columns > 64 ? kF16 : kF32, kBF16}) {
        const Value lhs = c.Input(type, {128, rows, 8});
        const Shape rhs = {128, 8, columns};
        c.Output(c.Dot(lhs, (type == kBF16) == (rows + columns == 48)
                                ? c.Input(type, rhs)
                                : c.Broadcast(c.RandomConstant(type, {8, columns}), rhs)));
      }
    });
  }
}

// Heads as real models have them: whole vectors, a mask, and enough queries for taller tiles.
TEST_P(CudaSizeTest, AttentionWithWholeVectors) {
  CheckOne([](Case& c) {
    for (const auto [type, heads, keys, width] : {std::tuple{kF32, 1, 128, 64},
                                                  {kF16, 1, 200, 128},
                                                  {kBF16, 1, 72, 136},
                                                  {kF16, 256, 8, 8}}) {
      const Value key_columns = c.Transpose(c.Input(type, {heads, keys, width}), {0, 2, 1});
      Value scores = c.Dot(c.Input(type, {heads, 18, width}), key_columns);
      scores = c.Map(kMul, {scores, c.Splat(scores, 0.125)});
      scores = c.Map(kSelect, {c.Input(kBool, {18, 1}), scores, c.Splat(scores, -INFINITY)});
      c.ExpectKernel(Anchor::kAttention);
      c.Output(c.Dot(c.Softmax(scores), c.Input(type, {heads, keys, width})));
    }
  });
}

}  // namespace
}  // namespace ingot
