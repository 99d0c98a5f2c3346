// Which server holds which parameters, and how they are laid end to end to travel.

#ifndef INGOT_RUNTIME_TRAIN_SERVERS_PARTITION_H_
#define INGOT_RUNTIME_TRAIN_SERVERS_PARTITION_H_

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"
#include "runtime/parameter_store.h"

namespace ingot::train::servers {

// The layout of some parameters in one block of the host's memory.
class Bucket {
 public:
  struct Slot {
    size_t position = 0;  // In the manifest.
    size_t offset = 0;
    size_t bytes = 0;

    template <typename Byte>
    std::span<Byte> In(std::span<Byte> block) const {
      return block.subspan(offset, bytes);
    }
  };

  void Add(size_t position, const manifest::Parameter& parameter);

  std::span<const Slot> slots() const { return slots_; }
  size_t bytes() const { return bytes_; }

  // Refuses a block of another size.
  Status Check(Bytes block) const;

  // `fill` is given each parameter's position and room.
  Result<SharedBytes> Pack(const std::function<Status(size_t, std::span<std::byte>)>& fill) const;
  Result<SharedBytes> Read(ParameterStore& store) const;
  Status Write(Bytes block, ParameterStore& store) const;

 private:
  std::vector<Slot> slots_;
  size_t bytes_ = 0;
};

// One server's parameters.
struct Partition {
  std::vector<bool> held;  // By position.
  Bucket weights;          // With the statistics: what a worker needs.
  Bucket state;            // Those, and the optimiser's state: what a checkpoint needs.
  Bucket gradients;
};

// Each weight, from the largest down, goes whole to the server that has least so far, and its
// gradient and optimiser's state go with it. Server 0 has the statistics. All have the sum that
// counts the loss's terms.
std::vector<Partition> PartitionParameters(std::span<const manifest::Parameter> parameters,
                                           size_t servers);

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_PARTITION_H_
