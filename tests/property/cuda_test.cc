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
