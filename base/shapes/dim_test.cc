#include "base/shapes/dim.h"

#include <algorithm>
#include <random>

#include "base/shapes/dim_shape.h"
#include "gtest/gtest.h"

namespace ingot {
namespace {

Dim Batch() { return Dim::Symbol("batch"); }
Dim Seq() { return Dim::Symbol("seq", 1, 512); }

TEST(Dim, EqualPolynomialsCompareEqual) {
  EXPECT_EQ((Batch() + 1) * (Seq() - 1), Seq() * Batch() - Batch() + Seq() - 1);
  EXPECT_EQ(Seq() - Seq(), 0);
  EXPECT_NE(Seq(), Batch());
}

TEST(Dim, DividesExactlyWhereItCan) {
  const Dim total = Dim::Symbol("past") + Seq();
  EXPECT_EQ(FloorDiv(Batch() * total * 768, total * 64), Batch() * 12);
  EXPECT_EQ(FloorDiv(FloorDiv(Seq() + 1, 2) + 1, 2), FloorDiv(Seq() + 3, 4));
}

TEST(Dim, BoundsDecideMinimaAndMaxima) {
  EXPECT_EQ(Min(Seq(), INT64_MAX), Seq());
  EXPECT_EQ(Max(Seq() - 1, 0), Seq() - 1);
  EXPECT_EQ(Min(FloorDiv(Seq(), 2), Seq()), FloorDiv(Seq(), 2));
  EXPECT_EQ(Min(Seq(), 100).ToString(), "min(100, seq)");
}

TEST(Dim, PrintsBoundsAndOddNames) {
  EXPECT_EQ((Dim::Symbol("a b") - Seq() * 2 - 1).ToString(true), "\"a b\" - 2*seq<1:512> - 1");
}

TEST(Dim, FindsStrides) {
  const Dim i = Dim::Position("i", Seq());
  EXPECT_EQ((i * Batch() * 4 + Seq()).StrideOf(i), Batch() * 4);
  EXPECT_EQ(Seq().StrideOf(i), Dim(0));
  EXPECT_EQ(FloorDiv(i, 2).StrideOf(i), std::nullopt);
}

TEST(Shape, SplittingAndMergingAxesCancel) {
  const Shape shape = {Batch(), Seq(), 12, 64};
  const Index index = Positions("i", shape);
  EXPECT_EQ(Delinearize(Linearize(index, shape), shape), index);
  const Dim offset = Dim::Position("offset", Product(shape));
  EXPECT_EQ(Linearize(Delinearize(offset, shape), shape), offset);
  const Shape merged = {Batch() * Seq(), 1, 768};
  EXPECT_EQ(Reindex(Reindex(index, shape, merged), merged, shape), index);
}

// Random expressions are built twice, over symbols and over integers.
TEST(Dim, SimplificationKeepsValues) {
  std::mt19937 random(1);
  const auto pick = [&](int64_t count) { return static_cast<int64_t>(random() % count); };
  for (int trial = 0; trial < 2000; ++trial) {
    const Dim n = Dim::Symbol("n", 1, 9);
    std::map<std::string, int64_t> values = {{"n", 1 + pick(9)}, {"%j", pick(4)}};
    values["%i"] = pick(values["n"]);
    std::vector<std::pair<Dim, int64_t>> pool = {{n, values["n"]},
                                                 {Dim::Position("i", n), values["%i"]},
                                                 {Dim::Position("j", 4), values["%j"]},
                                                 {4, 4},
                                                 {-3, -3},
                                                 {1 + trial % 8, 1 + trial % 8}};
    for (int step = 0; step < 8; ++step) {
      const auto [a, x] = pool[pick(std::ssize(pool))];
      const auto [b, y] = pool[pick(std::ssize(pool))];
      ASSERT_TRUE(!IsKnownAtMost(a, b) || x <= y) << a.ToString() << " <= " << b.ToString();
      const int64_t operation = pick(b.range().min > 0 ? 7 : 5);
      if (operation == 0) pool.emplace_back(a + b, x + y);
      if (operation == 1) pool.emplace_back(a - b, x - y);
      if (operation == 2) pool.emplace_back(a * b, x * y);
      if (operation == 3) pool.emplace_back(Min(a, b), std::min(x, y));
      if (operation == 4) pool.emplace_back(Max(a, b), std::max(x, y));
      if (operation == 5) pool.emplace_back(FloorDiv(a, b), (x - (x % y + y) % y) / y);
      if (operation == 6) pool.emplace_back(Mod(a, b), (x % y + y) % y);
      const auto& [dim, value] = pool.back();
      ASSERT_EQ(dim.Evaluate(values), value) << dim.ToString();
      ASSERT_EQ(CancelRemainders(dim).Evaluate(values), value) << dim.ToString();
      ASSERT_TRUE(dim.range().min <= value && value <= dim.range().max) << dim.ToString();
    }
  }
}

}  // namespace
}  // namespace ingot
