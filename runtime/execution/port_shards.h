// Between the whole tensors that a caller gives and gets, and the shards that a rank's steps use.

#ifndef INGOT_RUNTIME_EXECUTION_PORT_SHARDS_H_
#define INGOT_RUNTIME_EXECUTION_PORT_SHARDS_H_

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/manifest/shard.h"
#include "formats/tensors/tensor.h"
#include "runtime/comm/assembler.h"
#include "runtime/comm/group.h"
#include "runtime/cpu/memory_block.h"
#include "runtime/execution/binding.h"

namespace ingot {

// All memory here is the host's. What it returns holds until the next call of the same function.
class PortShards {
 public:
  PortShards(const manifest::EntryPoint& entry, comm::Group& group);

  // In the entry point's order. A shard that is contiguous stays in its input.
  Result<std::span<const Bytes>> TakeInputs(const Binding& binding);

  // The size of this rank's shard of an output or a state.
  Result<int64_t> BytesOf(ElementType type, std::span<const int64_t> shape,
                          std::span<const manifest::Split> splits);

  // Allocates now what AssembleOutputs would for outputs of these shapes.
  Status ReserveOutputs(std::span<const std::vector<int64_t>> shapes);

  // Replaces the data of each output that is split: by the whole on the leader, and else by
  // nothing.
  Status AssembleOutputs(std::span<TensorView> outputs);

  // Whether AssembleOutputs may overwrite any of `bytes`.
  bool Overlaps(Bytes bytes) const;

 private:
  const manifest::EntryPoint& entry_;
  comm::Group& group_;
  Shard shard_;
  std::vector<Bytes> inputs_;
  std::vector<MemoryBlock> input_copies_;
  comm::Assembler assembler_;
  std::vector<MemoryBlock> whole_outputs_;
  std::vector<std::string> output_waits_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_EXECUTION_PORT_SHARDS_H_
