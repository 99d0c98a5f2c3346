// Working memory that grows and never shrinks, in huge pages where the system grants them.

#ifndef INGOT_RUNTIME_CPU_MEMORY_BLOCK_H_
#define INGOT_RUNTIME_CPU_MEMORY_BLOCK_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/status.h"

namespace ingot {

class MemoryBlock {
 public:
  MemoryBlock() = default;
  MemoryBlock(const MemoryBlock&) = delete;
  MemoryBlock& operator=(const MemoryBlock&) = delete;
  ~MemoryBlock() { Release(); }

  // Makes the block at least `bytes` long. Growing loses the contents, and failing empties the
  // block. `purpose` names the memory in an error.
  Status Reserve(uint64_t bytes, std::string_view purpose);

  std::byte* data() const { return usable_.data(); }
  bool Overlaps(std::span<const std::byte> other) const;

 private:
  void Release();

  std::span<std::byte> mapping_;
  std::span<std::byte> usable_;  // The part of the mapping that is whole huge pages.
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_CPU_MEMORY_BLOCK_H_
