// A list of work for a stream, which can be launched one by one or as a CUDA graph.

#ifndef INGOT_RUNTIME_CUDA_GRAPHS_BATCH_H_
#define INGOT_RUNTIME_CUDA_GRAPHS_BATCH_H_

#include <array>
#include <memory>
#include <span>
#include <variant>
#include <vector>

#include "base/hash.h"
#include "runtime/cuda/driver/stream.h"

namespace ingot::cuda {

// Work whose nodes in a graph are not ours to change: a library's call, or a part of a collective.
class Operation {
 public:
  virtual ~Operation() = default;

  // Equal only for operations that add the same work, at the same addresses.
  virtual Digest key() const = 0;
  virtual Status Enqueue() = 0;
  // Follows the launch of a graph that has its work.
  virtual Status AfterReplay() { return {}; }
};

struct KernelLaunch {
  bool operator==(const KernelLaunch&) const = default;

  CUfunction function;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t shared_bytes;
  // Its parameters, among the batch's words.
  size_t first_word = 0;
  size_t word_count = 0;
};

struct DeviceCopy {
  bool operator==(const DeviceCopy&) const = default;

  const std::byte* from;
  std::byte* to;
  size_t bytes;
};

struct Batch {
  using Command = std::variant<KernelLaunch, DeviceCopy, std::shared_ptr<Operation>>;

  // Equal for batches that differ only in the grids and parameters of their kernels, and in the
  // ends and sizes of their copies. One graph serves them all.
  Digest Structure() const;
  Status Enqueue(const Command& command, Stream& stream) const;
  std::span<const uint64_t> WordsOf(const KernelLaunch& launch) const {
    return std::span(words).subspan(launch.first_word, launch.word_count);
  }
  // As the driver takes them. They hold until the next call.
  void** ParametersOf(const KernelLaunch& launch) const;

  std::vector<Command> commands;
  std::vector<uint64_t> words;

 private:
  // Kept for their capacity.
  mutable std::vector<void*> parameters_;
  mutable std::vector<uint64_t> structure_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_GRAPHS_BATCH_H_
