#include "runtime/generate/block_allocator.h"

#include <cassert>

namespace ingot::generate {

BlockId BlockAllocator::Allocate() {
  assert(available() > 0);
  if (free_.empty() && std::ssize(blocks_) < size_) {
    free_.push_back(std::ssize(blocks_));
    blocks_.emplace_back();
  }
  if (free_.empty()) EvictOldest();
  const BlockId block = free_.back();
  free_.pop_back();
  blocks_[block].users = 1;
  return block;
}

std::optional<BlockAllocator::Published> BlockAllocator::Share(PrefixId prefix,
                                                               std::span<const Token> tokens) {
  const auto entry = tree_.find({prefix, {tokens.begin(), tokens.end()}});
  if (entry == tree_.end()) return std::nullopt;
  Block& block = blocks_[entry->second.block];
  if (block.users++ == 0) idle_.erase(block.place);
  return entry->second;
}

void BlockAllocator::Release(BlockId block) {
  Block& released = blocks_[block];
  if (--released.users > 0) return;
  if (released.entry) {
    released.place = idle_.insert(idle_.end(), block);
  } else {
    free_.push_back(block);
  }
}

PrefixId BlockAllocator::Publish(BlockId block, PrefixId prefix, std::span<const Token> tokens) {
  const auto [entry, is_new] =
      tree_.try_emplace({prefix, {tokens.begin(), tokens.end()}}, Published{block, ++last_prefix_});
  if (is_new) blocks_[block].entry = entry;
  return entry->second.prefix;
}

void BlockAllocator::ForgetPrefixes() {
  assert(used() == 0);
  while (!idle_.empty()) EvictOldest();
}

void BlockAllocator::EvictOldest() {
  const BlockId block = idle_.front();
  idle_.pop_front();
  tree_.erase(*std::exchange(blocks_[block].entry, std::nullopt));
  free_.push_back(block);
}

}  // namespace ingot::generate
