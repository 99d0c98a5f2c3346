// Working memory on the host, in huge pages where the system grants them.

#ifndef INGOT_RUNTIME_CPU_MEMORY_BLOCK_H_
#define INGOT_RUNTIME_CPU_MEMORY_BLOCK_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "base/status.h"
#include "runtime/device.h"

namespace ingot {

class MemoryBlock final : public Memory {
 public:
  MemoryBlock() = default;
  MemoryBlock(const MemoryBlock&) = delete;
  MemoryBlock& operator=(const MemoryBlock&) = delete;
  ~MemoryBlock() override { Release(); }

 private:
  Status Replace(uint64_t size, bool keep, std::string_view purpose) override;
  void Release();

  std::span<std::byte> mapping_;  // The block is the part of this that is whole pages.
};

// Zeroes a range within a MemoryBlock. The pages of a large one go back to the system.
void ZeroByDiscarding(std::span<std::byte> bytes);

}  // namespace ingot

#endif  // INGOT_RUNTIME_CPU_MEMORY_BLOCK_H_
