#include "runtime/cpu/memory_block.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <optional>

#include "base/system/limits.h"
#include "base/text/units.h"

namespace ingot {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kHugePageBytes = uint64_t{2} << 20;
// Below this, the page faults cost more than the memory is worth.
constexpr uint64_t kLeastBytesToDiscard = uint64_t{1} << 20;

}  // namespace

Status MemoryBlock::Replace(uint64_t size, bool keep, std::string_view purpose) {
  if (!keep) Release();

  // mmap promises memory that is not there, and the kernel would end the process on first use.
  const std::optional<uint64_t> available = FindLimits().memory_available;
  if (available && size > *available) {
    return Failed("out of memory: the {} for these inputs needs {}, and {} is available", purpose,
                  FormatSize(size), FormatSize(*available));
  }
  // A model may have hundreds of small variables, too many for a huge page each.
  const uint64_t page = keep && size < kHugePageBytes ? kPageBytes : kHugePageBytes;
  const uint64_t usable_bytes = size + -size % page;
  void* address = mmap(nullptr, usable_bytes + page, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    return Failed("out of memory: cannot map {} for the {}: {}", FormatSize(size), purpose,
                  std::strerror(errno));
  }
  const std::span mapping(static_cast<std::byte*>(address), usable_bytes + page);
  const auto usable = mapping.subspan(-reinterpret_cast<uintptr_t>(address) % page, usable_bytes);
  if (page == kHugePageBytes) madvise(usable.data(), usable.size(), MADV_HUGEPAGE);
  // For the same reason, a variable's last part has small pages.
  if (const auto last = usable.subspan(size - size % page); keep && !last.empty()) {
    madvise(last.data(), last.size(), MADV_NOHUGEPAGE);
  }
  std::ranges::copy(bytes_, usable.begin());
  Release();
  mapping_ = mapping;
  bytes_ = usable;
  return {};
}

void MemoryBlock::Release() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
  mapping_ = bytes_ = {};
}

void ZeroByDiscarding(std::span<std::byte> bytes) {
  const size_t whole_pages = bytes.size() - bytes.size() % getpagesize();
  // It fails on memory that is locked or starts within a page.
  const bool is_discarded =
      whole_pages >= kLeastBytesToDiscard && madvise(bytes.data(), whole_pages, MADV_DONTNEED) == 0;
  std::ranges::fill(bytes.subspan(is_discarded ? whole_pages : 0), std::byte{0});
}

}  // namespace ingot
