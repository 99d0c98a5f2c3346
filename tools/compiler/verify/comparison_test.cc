#include "tools/compiler/verify/comparison.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <limits>

namespace ingot {
namespace {

using ::testing::ElementsAre;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kLowest = std::numeric_limits<float>::lowest();

template <typename T>
Difference CompareRows(ElementType type, const std::vector<T>& actual,
                       const std::vector<T>& expected, const Tolerance& tolerance) {
  const Sizes shape = {1, std::ssize(actual)};
  const HostTensor reference(type, {1, std::ssize(expected)},
                             std::as_bytes(std::span(expected)).data(), nullptr);
  return Compare({"y", type, shape, std::as_bytes(std::span(actual))}, reference, tolerance);
}

Difference CompareFloats(const std::vector<float>& actual, const std::vector<float>& expected) {
  return CompareRows(ElementType::kF32, actual, expected, {.coarsest = ElementType::kF32});
}

TEST(ComparisonTest, ToleranceFollowsTheLargestValue) {
  EXPECT_TRUE(CompareFloats({1000, 0.05}, {1000, 0}).matches());
  EXPECT_FALSE(CompareFloats({1, 0.05}, {1, 0}).matches());
  EXPECT_FALSE(CompareFloats({2e-9}, {1e-9}).matches());
}

TEST(ComparisonTest, AnOutlierWidensItOnlyForItself) {
  EXPECT_EQ(CompareFloats({1e9, 1, 2, 30, 5}, {1e9, 1, 2, 3, 0}).mismatches, 2);
  EXPECT_TRUE(CompareFloats({1.00001e9, 1, 2, 3, 1e-4}, {1e9, 1, 2, 3, 0}).matches());
}

TEST(ComparisonTest, MasksDoNotWidenIt) {
  EXPECT_FALSE(CompareFloats({kLowest, -kInfinity, 2}, {kLowest, -kInfinity, 1}).matches());
  EXPECT_TRUE(CompareFloats({kLowest * 0.99999F, 1}, {kLowest, 1}).matches());
}

TEST(ComparisonTest, NanAndInfinityMatchOnlyThemselves) {
  EXPECT_TRUE(CompareFloats({kNan, kInfinity}, {kNan, kInfinity}).matches());
  EXPECT_EQ(CompareFloats({kNan, 1, kInfinity, 1}, {1, kNan, -kInfinity, kInfinity}).mismatches, 4);
}

TEST(ComparisonTest, FindsTheLargestError) {
  const Difference difference = CompareFloats({1, 3, 9, 4}, {1, 2, 3, 4});
  EXPECT_EQ(difference.mismatches, 2);
  EXPECT_THAT(difference.index, ElementsAre(0, 2));
  EXPECT_EQ(difference.error, 6);
}

TEST(ComparisonTest, IntegersMustBeEqualUnlessToldOtherwise) {
  const std::vector<int64_t> a = {int64_t{1} << 60};
  const std::vector<int64_t> b = {a[0] + 1};
  EXPECT_FALSE(CompareRows(ElementType::kI64, a, b, {.coarsest = ElementType::kF16}).matches());
  EXPECT_TRUE(CompareRows(ElementType::kI64, a, b, {.absolute = 1}).matches());
}

TEST(ComparisonTest, ShapesMustBeEqual) { EXPECT_FALSE(CompareFloats({1}, {1, 1}).matches()); }

}  // namespace
}  // namespace ingot
