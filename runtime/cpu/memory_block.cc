#include "runtime/cpu/memory_block.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <functional>
#include <optional>

#include "base/limits.h"
#include "base/units.h"

namespace ingot {
namespace {

constexpr uint64_t kHugePageBytes = uint64_t{2} << 20;

uint64_t BytesToHugePage(uint64_t position) { return -position % kHugePageBytes; }

}  // namespace

Status MemoryBlock::Reserve(uint64_t bytes, std::string_view purpose) {
  if (bytes <= usable_.size()) return {};
  Release();

  // mmap promises memory that is not there, and the kernel would end the process on first use.
  const std::optional<uint64_t> available = FindLimits().memory_available;
  if (available && bytes > *available) {
    return Failed("out of memory: the {} for these inputs needs {}, and {} is available", purpose,
                  FormatSize(bytes), FormatSize(*available));
  }
  const uint64_t usable_bytes = bytes + BytesToHugePage(bytes);
  const uint64_t mapped_bytes = usable_bytes + kHugePageBytes;
  void* address =
      mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    return Failed("out of memory: cannot map {} for the {}: {}", FormatSize(bytes), purpose,
                  std::strerror(errno));
  }
  mapping_ = {static_cast<std::byte*>(address), mapped_bytes};
  usable_ = mapping_.subspan(BytesToHugePage(reinterpret_cast<uintptr_t>(address)), usable_bytes);
  madvise(usable_.data(), usable_.size(), MADV_HUGEPAGE);
  return {};
}

bool MemoryBlock::Overlaps(std::span<const std::byte> other) const {
  const std::less<const std::byte*> before;
  return !other.empty() && before(other.data(), usable_.data() + usable_.size()) &&
         before(usable_.data(), other.data() + other.size());
}

void MemoryBlock::Release() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
  mapping_ = usable_ = {};
}

}  // namespace ingot
