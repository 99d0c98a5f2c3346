#include "formats/bundle.h"

#include <algorithm>

#include "formats/bundle_layout.h"
#include "formats/kernel_abi.h"
#include "formats/manifest_codec.h"
#include "formats/manifest_validation.h"

namespace ingot {
namespace {

using Bytes = std::span<const std::byte>;

Status Damaged(std::string_view cause) {
  return BadInput("it is damaged: {}; copy or compile it again", cause);
}

Result<BundleHeader> ReadHeader(Bytes file) {
  if (file.empty()) return BadInput("it is empty, not an Ingot bundle");
  const std::string_view magic(kBundleMagic.data(), kBundleMagic.size());
  if (!magic.starts_with(AsText(file).substr(0, magic.size()))) {
    return BadInput("it is not an Ingot bundle; `ingot compile` makes one from an ONNX model");
  }
  const std::optional<BundleHeader> header = ReadRecord<BundleHeader>(file, 0);
  if (!header) return BadInput("it is cut off inside its header");
  if (header->version != kBundleVersion) {
    return BadInput("it has format version {}, and this Ingot reads version {}; compile it again",
                    header->version, kBundleVersion);
  }
  if (header->checksum != header->ComputeChecksum()) {
    return Damaged("the checksum of its header does not match");
  }
  if (file.size() < header->file_bytes) {
    return BadInput("it is cut off: it has {} of its {} bytes", file.size(), header->file_bytes);
  }
  if (file.size() > header->file_bytes) {
    return Damaged(std::format("it has {} bytes, not {}", file.size(), header->file_bytes));
  }
  if (!Contains(file, header->index_offset, header->section_count * sizeof(SectionEntry))) {
    return Damaged("its section table lies outside it");
  }
  return *header;
}

Result<manifest::Manifest> ReadManifest(Bytes bytes, size_t section_count) {
  INGOT_ASSIGN_OR_RETURN(manifest::Manifest manifest, manifest::Decode(AsText(bytes)));
  INGOT_RETURN_IF_ERROR(manifest::Validate(manifest, section_count));
  return manifest;
}

// `previous_end` is where the section before this one ends.
Result<Bytes> ReadSection(Bytes file, const SectionEntry& entry, uint64_t previous_end) {
  if (entry.offset < previous_end || entry.offset % kBufferAlignment != 0 ||
      !Contains(file, entry.offset, entry.bytes)) {
    return Damaged("its section table is inconsistent");
  }
  const Bytes padding = file.subspan(previous_end, entry.offset - previous_end);
  if (std::ranges::any_of(padding, [](std::byte byte) { return byte != std::byte{0}; })) {
    return Damaged(std::format("the padding before offset {} is not zero", entry.offset));
  }
  const Bytes contents = file.subspan(entry.offset, entry.bytes);
  if (Hash(contents) != entry.checksum) {
    return Damaged(
        std::format("the checksum of the section at offset {} does not match", entry.offset));
  }
  return contents;
}

}  // namespace

Result<Bundle> Bundle::Open(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(path));
  file.PreferHugePages();
  Bundle bundle(std::move(file));
  INGOT_RETURN_IF_ERROR(bundle.Parse().At(std::format("cannot load '{}'", path)));
  return bundle;
}

Status Bundle::Parse() {
  const Bytes file = file_.bytes();
  INGOT_ASSIGN_OR_RETURN(const BundleHeader header, ReadHeader(file));
  const Bytes index = file.subspan(header.index_offset);
  if (Hash(index) != header.index_checksum) {
    return Damaged("the checksum of its section table and manifest does not match");
  }

  const Bytes table = index.first(header.section_count * sizeof(SectionEntry));
  Result<manifest::Manifest> manifest =
      ReadManifest(index.subspan(table.size()), header.section_count);
  if (!manifest.ok()) return manifest.status().At("its manifest is invalid");
  manifest_ = *std::move(manifest);

  uint64_t end = sizeof(header);
  while (const auto entry =
             ReadRecord<SectionEntry>(table, sections_.size() * sizeof(SectionEntry))) {
    INGOT_ASSIGN_OR_RETURN(const Bytes contents, ReadSection(file, *entry, end));
    sections_.push_back(contents);
    end = entry->offset + entry->bytes;
    // Only one program will run, and the others' weights are not to stay resident. Nor are the
    // first values of parameters.
    if (manifest_.programs.size() > 1 || manifest_.training) file_.Evict(contents);
  }
  if (end != header.index_offset) return Damaged("its section table is inconsistent");
  return {};
}

}  // namespace ingot
