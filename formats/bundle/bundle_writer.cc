#include "formats/bundle/bundle_writer.h"

#include <algorithm>
#include <array>

#include "formats/abi/kernel_abi.h"
#include "formats/manifest/manifest_codec.h"
#include "formats/manifest/manifest_validation.h"

namespace ingot {
namespace {

constexpr uint64_t kPageBytes = 4096;
// From this size on, the padding to a page boundary is a small part of a section.
constexpr uint64_t kLargeSectionBytes = 16 * kPageBytes;
constexpr std::array<std::byte, kPageBytes> kZeros{};

// Linux caches a file in huge pages where it is written in whole, aligned ones. A runtime that maps
// the bundle afterwards then streams its weights with far fewer TLB misses.
constexpr size_t kBlockBytes = size_t{2} << 20;

}  // namespace

Result<BundleWriter> BundleWriter::Create(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  BundleWriter writer(std::move(file));
  INGOT_RETURN_IF_ERROR(writer.Append(RecordBytes(BundleHeader())));
  return writer;
}

Result<manifest::SectionId> BundleWriter::AddSection(std::span<const std::byte> contents) {
  const Digest checksum = Hash(contents);
  if (section_with_checksum_.contains(checksum)) return section_with_checksum_.at(checksum);

  const uint64_t alignment = contents.size() >= kLargeSectionBytes ? kPageBytes : kBufferAlignment;
  INGOT_RETURN_IF_ERROR(Append(std::span(kZeros).first(-size() % alignment)));
  const uint64_t offset = size();
  INGOT_RETURN_IF_ERROR(Append(contents));
  sections_.push_back({offset, contents.size(), checksum});
  return section_with_checksum_[checksum] = sections_.size() - 1;
}

Status BundleWriter::Finish(const manifest::Manifest& manifest) {
  if (const Status status = manifest::Validate(manifest, sections_.size()); !status.ok()) {
    return Failed("the bundle's manifest is invalid: {}", status.message());
  }
  INGOT_ASSIGN_OR_RETURN(const std::string encoded, manifest::Encode(manifest));
  const std::string index = std::string(AsText(std::as_bytes(std::span(sections_)))) + encoded;

  BundleHeader header{.section_count = static_cast<uint32_t>(sections_.size()),
                      .file_bytes = size() + index.size(),
                      .index_offset = size(),
                      .index_checksum = Hash(index)};
  header.checksum = header.ComputeChecksum();
  INGOT_RETURN_IF_ERROR(Append(AsBytes(index)));
  INGOT_RETURN_IF_ERROR(file_.Append(block_));
  INGOT_RETURN_IF_ERROR(file_.Overwrite(0, RecordBytes(header)));
  return file_.Commit();
}

Status BundleWriter::Append(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const auto part = bytes.first(std::min(bytes.size(), kBlockBytes - block_.size()));
    block_.insert(block_.end(), part.begin(), part.end());
    bytes = bytes.subspan(part.size());
    if (block_.size() == kBlockBytes) {
      INGOT_RETURN_IF_ERROR(file_.Append(block_));
      block_.clear();
    }
  }
  return {};
}

}  // namespace ingot
