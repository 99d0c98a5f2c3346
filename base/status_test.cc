#include "base/status.h"

#include <gtest/gtest.h>

namespace ingot {
namespace {

TEST(ResultTest, AnEmptyOptionalIsAValue) {
  const Result<std::optional<int>> result = std::nullopt;
  ASSERT_TRUE(result.ok());
  EXPECT_FALSE(result->has_value());
}

}  // namespace
}  // namespace ingot
