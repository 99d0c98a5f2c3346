#include "runtime/generate/block_allocator.h"

#include <gtest/gtest.h>

namespace ingot::generate {
namespace {

using Tokens = std::vector<Token>;

TEST(BlockAllocatorTest, FreedBlocksComeBeforeFreshOnesAndPrefixesLast) {
  BlockAllocator allocator(4);
  const BlockId head = allocator.Allocate();
  const BlockId tail = allocator.Allocate();
  const BlockId partial = allocator.Allocate();
  allocator.Publish(tail, allocator.Publish(head, kEmptyPrefix, Tokens{1}), Tokens{2});
  for (const BlockId block : {partial, tail, head}) allocator.Release(block);
  EXPECT_EQ(allocator.available(), 4);
  for (const BlockId block : {partial, BlockId{3}, tail, head})
    EXPECT_EQ(allocator.Allocate(), block);
  EXPECT_FALSE(allocator.Share(kEmptyPrefix, Tokens{1}));
}

TEST(BlockAllocatorTest, ABlockIsSharedOnlyAfterItsOwnPrefix) {
  BlockAllocator allocator(2);
  const BlockId head = allocator.Allocate();
  const BlockId tail = allocator.Allocate();
  const PrefixId prefix = allocator.Publish(head, kEmptyPrefix, Tokens{1, 2});
  allocator.Publish(tail, prefix, Tokens{3, 4});
  EXPECT_FALSE(allocator.Share(kEmptyPrefix, Tokens{3, 4}));
  EXPECT_FALSE(allocator.Share(prefix, Tokens{3, 5}));
  EXPECT_EQ(allocator.Share(prefix, Tokens{3, 4}).value().block, tail);

  // The head's block gets other tokens, which the tail does not continue.
  allocator.Release(head);
  ASSERT_EQ(allocator.Allocate(), head);
  EXPECT_FALSE(allocator.Share(allocator.Publish(head, kEmptyPrefix, Tokens{7, 8}), Tokens{3, 4}));
}

}  // namespace
}  // namespace ingot::generate
