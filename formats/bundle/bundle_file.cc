#include "formats/bundle/bundle_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <memory>
#include <optional>
#include <utility>

#include "base/system/limits.h"
#include "base/text/units.h"

namespace ingot {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kHugePageBytes = uint64_t{2} << 20;

// A block of this size is still in the processor's cache when it is hashed.
constexpr uint64_t kBlockBytes = uint64_t{256} << 10;

// mmap, with an owner that unmaps. A negative descriptor gives zeros that can be written.
Result<std::shared_ptr<std::byte>> MapPages(int descriptor, uint64_t bytes) {
  const bool is_file = descriptor >= 0;
  void* address = mmap(nullptr, bytes, PROT_READ | (is_file ? 0 : PROT_WRITE),
                       MAP_PRIVATE | (is_file ? 0 : MAP_ANONYMOUS), descriptor, 0);
  if (address == MAP_FAILED) {
    return Failed("out of memory: cannot map {}: {}", FormatSize(bytes), std::strerror(errno));
  }
  return std::shared_ptr<std::byte>(static_cast<std::byte*>(address),
                                    [bytes](std::byte* start) { munmap(start, bytes); });
}

// Page-aligned, and in huge pages where the system grants them.
Result<std::shared_ptr<std::byte>> Allocate(uint64_t bytes) {
  if (bytes < kHugePageBytes) return MapPages(-1, std::max(bytes, kPageBytes));
  // mmap promises memory that is not there, and the kernel would end the process on first use.
  if (const std::optional<uint64_t> available = FindLimits().memory_available;
      available && bytes > *available) {
    return Failed(
        "out of memory: its weights need {}, and {} is available; if nothing writes into the file "
        "while it is loaded, INGOT_MAP_BUNDLES=1 leaves them there",
        FormatSize(bytes), FormatSize(*available));
  }
  INGOT_ASSIGN_OR_RETURN(const auto pages, MapPages(-1, bytes + kHugePageBytes));
  std::byte* start = pages.get() + -reinterpret_cast<uintptr_t>(pages.get()) % kHugePageBytes;
  madvise(start, bytes, MADV_HUGEPAGE);
  return std::shared_ptr<std::byte>(pages, start);
}

}  // namespace

Result<BundleFile> BundleFile::Open(const std::string& path, Access access) {
  BundleFile file;
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  file.descriptor_ = FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file.descriptor_.valid() || fstat(file.descriptor_.get(), &status) != 0) {
    return BadInput("cannot read '{}': {}", path, std::strerror(errno));
  }
  if (!S_ISREG(status.st_mode)) {
    return BadInput("cannot read '{}': it is {}", path,
                    S_ISDIR(status.st_mode) ? "a directory" : "not a regular file");
  }
  file.version_ = FileVersion(status);
  file.access_ = EnvironmentVariable("INGOT_MAP_BUNDLES") == "1" ? Access::kMap : access;
  return file;
}

Status BundleFile::Read(uint64_t offset, std::span<std::byte> to) const {
  while (!to.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(descriptor_.get(), to.data(), to.size(), offset));
    if (count < 0) return Failed("cannot read it: {}", std::strerror(errno));
    if (count == 0) return BadInput("it was cut short after it was opened; load it again");
    to = to.subspan(count);
    offset += count;
  }
  return {};
}

Result<std::vector<BundleFile::Part>> BundleFile::Load(std::span<const Range> ranges) const {
  if (ranges.empty()) return std::vector<Part>();
  return access_ == Access::kMap ? Map(ranges) : Copy(ranges);
}

Result<Digest> BundleFile::Checksum(Range range) const {
  std::vector<std::byte> buffer(std::min(range.bytes, kBlockBytes));
  return ReadAndHash(range, buffer);
}

bool BundleFile::MayHaveSpoiledParts() const {
  return access_ == Access::kMap && !version_.IsCurrent(descriptor_);
}

// All lie in one block, so that small parts are in huge pages too.
Result<std::vector<BundleFile::Part>> BundleFile::Copy(std::span<const Range> ranges) const {
  std::vector<uint64_t> places;
  uint64_t end = 0;
  for (const Range& range : ranges) {
    places.push_back(end + (range.offset - end) % kPageBytes);
    end = places.back() + range.bytes;
  }
  INGOT_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> block, Allocate(end));
  std::vector<Part> parts;
  for (size_t i = 0; i < ranges.size(); ++i) {
    const std::span contents(block.get() + places[i], ranges[i].bytes);
    INGOT_ASSIGN_OR_RETURN(const Digest checksum, ReadAndHash(ranges[i], contents));
    parts.push_back({{contents, block}, checksum});
  }
  return parts;
}

Result<std::vector<BundleFile::Part>> BundleFile::Map(std::span<const Range> ranges) const {
  INGOT_ASSIGN_OR_RETURN(const auto pages, MapPages(descriptor_.get(), size()));
  // Whatever is read from the disk from now on is cached in huge pages.
  madvise(pages.get(), size(), MADV_HUGEPAGE);
  std::vector<Part> parts;
  for (const Range& range : ranges) {
    const std::span<const std::byte> contents(pages.get() + range.offset, range.bytes);
    parts.push_back({{contents, pages}, Hash(contents)});
  }
  return parts;
}

Result<Digest> BundleFile::ReadAndHash(Range range, std::span<std::byte> buffer) const {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  for (uint64_t done = 0; done < range.bytes; done += kBlockBytes) {
    const auto block =
        buffer.subspan(done % buffer.size(), std::min(kBlockBytes, range.bytes - done));
    INGOT_RETURN_IF_ERROR(Read(range.offset + done, block));
    XXH3_128bits_update(&state, block.data(), block.size());
  }
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return Digest{hash.high64, hash.low64};
}

}  // namespace ingot
