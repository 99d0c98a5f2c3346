// Hands out the blocks of the KV cache, and remembers which prefixes they hold.
//
// A full block is *published* under the prefix before it and its own tokens, which makes a tree of
// prefixes. Any sequence that starts with the same tokens may then share it. Lookups compare the
// tokens themselves, so there is no hash that could collide.
//
// A published block that no sequence uses keeps its contents until its memory is needed.

#ifndef INGOT_RUNTIME_GENERATE_BLOCK_ALLOCATOR_H_
#define INGOT_RUNTIME_GENERATE_BLOCK_ALLOCATOR_H_

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "runtime/generate/token.h"

namespace ingot::generate {

using BlockId = int64_t;

// Stands for all tokens of a sequence up to the end of one of its blocks. None is given out twice.
using PrefixId = int64_t;
inline constexpr PrefixId kEmptyPrefix = 0;

class BlockAllocator {
 public:
  struct Published {
    BlockId block = 0;
    PrefixId prefix = kEmptyPrefix;  // The one that ends with this block.
  };

  explicit BlockAllocator(int64_t blocks) : size_(blocks) {}

  int64_t size() const { return size_; }
  int64_t used() const { return std::ssize(blocks_) - std::ssize(free_) - std::ssize(idle_); }
  int64_t available() const { return size_ - used(); }

  // One must be available. It prefers a block whose contents are of no use, then one that was never
  // touched and so is not resident yet, and last the published block that was idle longest.
  BlockId Allocate();
  // Adds a user to the block that continues `prefix` with `tokens`, if there is one.
  std::optional<Published> Share(PrefixId prefix, std::span<const Token> tokens);
  // A sequence releases its last block first, so that a prefix outlives its continuations.
  void Release(BlockId block);

  // Returns the longer prefix. If another block holds it already, that one stays.
  PrefixId Publish(BlockId block, PrefixId prefix, std::span<const Token> tokens);
  // Withdraws all published blocks. None may be in use.
  void ForgetPrefixes();

 private:
  using Tree = std::map<std::pair<PrefixId, std::vector<Token>>, Published>;

  struct Block {
    int64_t users = 0;
    std::optional<Tree::iterator> entry;  // If it is published.
    std::list<BlockId>::iterator place;   // In `idle_`, if it is there.
  };

  void EvictOldest();

  int64_t size_;
  std::vector<Block> blocks_;  // Those that were ever allocated.
  std::vector<BlockId> free_;
  std::list<BlockId> idle_;  // Published blocks with no user, the oldest first.
  Tree tree_;
  PrefixId last_prefix_ = kEmptyPrefix;
};

}  // namespace ingot::generate

#endif  // INGOT_RUNTIME_GENERATE_BLOCK_ALLOCATOR_H_
