#include "formats/manifest/expression.h"

#include <gtest/gtest.h>

#include <array>

namespace ingot::manifest {
namespace {

using enum Expression::Kind;

int64_t Compute(Expression::Kind kind, int64_t lhs, int64_t rhs, bool expect_exact = true) {
  const std::vector<Expression> expressions = {{kSymbol, 0}, {kConstant, rhs}, {kind, 0, 0, 1}};
  std::array<int64_t, 3> values{};
  EXPECT_EQ(Evaluate(expressions, std::array{lhs}, values), expect_exact);
  return values.back();
}

TEST(ExpressionTest, DivisionRoundsDown) {
  EXPECT_EQ(Compute(kFloorDiv, 7, 2), 3);
  EXPECT_EQ(Compute(kFloorDiv, -7, 2), -4);
  EXPECT_EQ(Compute(kFloorDiv, -8, 2), -4);
  EXPECT_EQ(Compute(kMod, -7, 3), 2);
  EXPECT_EQ(Compute(kMod, 7, -3), -2);
}

TEST(ExpressionTest, DivisionByZeroGivesZero) {
  EXPECT_EQ(Compute(kFloorDiv, 7, 0), 0);
  EXPECT_EQ(Compute(kMod, 7, 0), 0);
}

TEST(ExpressionTest, OverflowSaturatesAndIsReported) {
  EXPECT_EQ(Compute(kMul, int64_t{1} << 62, 2, false), kSaturated);
  EXPECT_EQ(Compute(kAdd, -kSaturated, -2, false), -kSaturated);
  EXPECT_EQ(Compute(kFloorDiv, -kSaturated - 1, -1, false), kSaturated);
}

TEST(ExpressionTest, DivisionDoesNotHideSaturation) {
  const std::vector<Expression> expressions = {
      {kConstant, int64_t{1} << 40}, {kMul, 0, 0, 0}, {kFloorDiv, 0, 1, 0}};
  std::array<int64_t, 3> values{};
  EXPECT_FALSE(Evaluate(expressions, {}, values));
  EXPECT_EQ(values.back(), kSaturated);
}

TEST(ExpressionTest, PrintsWithTheParenthesesItNeeds) {
  const EntryPoint entry{.symbols = {{"seq"}},
                         .expressions = {{kSymbol, 0},
                                         {kConstant, -1},
                                         {kConstant, 2},
                                         {kAdd, 0, 0, 1},
                                         {kMul, 0, 2, 3},
                                         {kFloorDiv, 0, 3, 2},
                                         {kMin, 0, 3, 2}}};
  EXPECT_EQ(ExpressionText(entry, 4), "2*(seq - 1)");
  EXPECT_EQ(ExpressionText(entry, 5), "floor((seq - 1)/2)");
  EXPECT_EQ(TypeText(entry, {.shape = {0, 6}}), "f32[seq,min(seq - 1, 2)]");
}

}  // namespace
}  // namespace ingot::manifest
