#include "formats/bundle_writer.h"

#include <array>

#include "formats/kernel_abi.h"
#include "formats/manifest_codec.h"
#include "formats/manifest_validation.h"

namespace ingot {
namespace {

constexpr uint64_t kPageBytes = 4096;
// From this size on, the padding to a page boundary is a small part of a section.
constexpr uint64_t kLargeSectionBytes = 16 * kPageBytes;
constexpr std::array<std::byte, kPageBytes> kZeros{};

}  // namespace

Result<BundleWriter> BundleWriter::Create(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  INGOT_RETURN_IF_ERROR(file.Append(RecordBytes(BundleHeader())));
  return BundleWriter(std::move(file));
}

Result<manifest::SectionId> BundleWriter::AddSection(std::span<const std::byte> contents) {
  const Digest checksum = Hash(contents);
  if (section_with_checksum_.contains(checksum)) return section_with_checksum_.at(checksum);

  const uint64_t alignment = contents.size() >= kLargeSectionBytes ? kPageBytes : kBufferAlignment;
  INGOT_RETURN_IF_ERROR(file_.Append(std::span(kZeros).first(-file_.size() % alignment)));
  const uint64_t offset = file_.size();
  INGOT_RETURN_IF_ERROR(file_.Append(contents));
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
                      .file_bytes = file_.size() + index.size(),
                      .index_offset = file_.size(),
                      .index_checksum = Hash(index)};
  header.checksum = header.ComputeChecksum();
  INGOT_RETURN_IF_ERROR(file_.Append(AsBytes(index)));
  INGOT_RETURN_IF_ERROR(file_.Overwrite(0, RecordBytes(header)));
  return file_.Commit();
}

}  // namespace ingot
