// Puts a tensor's shards together on one rank, in the host's memory.

#ifndef INGOT_RUNTIME_COMM_ASSEMBLER_H_
#define INGOT_RUNTIME_COMM_ASSEMBLER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/manifest/shard.h"
#include "formats/tensors/tensor.h"
#include "runtime/comm/group.h"
#include "runtime/cpu/memory_block.h"

namespace ingot::comm {

// It allocates only for a tensor that needs more than all before it.
class Assembler {
 public:
  explicit Assembler(Group& group) : group_(group) {}

  // All ranks call it. `tensor` has the shape of the whole, and as its data this rank's shard,
  // which only a first holder needs. Only the `owner` needs `whole`.
  Status Assemble(const TensorView& tensor, std::span<const manifest::Split> splits, int owner,
                  std::byte* whole, std::string_view what);

  // For the owner. Allocates now what Assemble would for a tensor of this type and shape.
  Status Reserve(const TensorView& tensor, std::span<const manifest::Split> splits) {
    return PlanArrivals(tensor, splits).status();
  }

 private:
  // Makes a place for each rank's shard to arrive. Returns whether that is its place in the whole.
  Result<bool> PlanArrivals(const TensorView& tensor, std::span<const manifest::Split> splits);

  Group& group_;
  std::vector<Shard> shards_;  // These are all by rank.
  std::vector<int64_t> sent_;
  std::vector<int64_t> received_;
  std::vector<int64_t> offsets_;
  std::vector<int64_t> zeros_;
  MemoryBlock staging_;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_ASSEMBLER_H_
