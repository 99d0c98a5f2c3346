#include "runtime/generate/cache_size.h"

#include <gtest/gtest.h>

namespace ingot::generate {
namespace {

constexpr uint64_t kMiB = 1 << 20;

Result<int64_t> Count(int64_t context, uint64_t asked, uint64_t available, int64_t sequences = 32) {
  return CountBlocks({.context = context, .block_tokens = 32, .block_bytes = kMiB}, asked,
                     sequences, available);
}

TEST(CacheSizeTest, TheDefaultSuitsTheModelAndTheMachine) {
  EXPECT_EQ(*Count(32768, 0, 65536 * kMiB), 2048);
  EXPECT_EQ(*Count(2048, 0, 65536 * kMiB), 1024);
  EXPECT_EQ(*Count(1 << 20, 0, 65536 * kMiB), 8192);
  EXPECT_EQ(*Count(33, 0, 65536 * kMiB, /*sequences=*/3), 6);
  EXPECT_EQ(*Count(32768, 0, 500 * kMiB), 250);
}

TEST(CacheSizeTest, AGivenSizeMustHoldABlockAndBeAvailable) {
  EXPECT_EQ(*Count(2048, 7 * kMiB + 1, 8 * kMiB), 7);
  EXPECT_EQ(Count(2048, kMiB - 1, 8 * kMiB).status().code(), StatusCode::kBadInput);
  EXPECT_EQ(Count(2048, 9 * kMiB, 8 * kMiB).status().code(), StatusCode::kBadInput);
}

}  // namespace
}  // namespace ingot::generate
