#include "formats/bundle/bundle.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "formats/abi/cuda_abi.h"
#include "formats/abi/kernel_abi.h"
#include "formats/bundle/bundle_layout.h"
#include "formats/manifest/manifest_codec.h"
#include "formats/manifest/manifest_validation.h"

namespace ingot {
namespace {

using Bytes = std::span<const std::byte>;

Status Damaged(std::string_view cause) {
  return BadInput("it is damaged: {}; copy or compile it again", cause);
}

bool Holds(const BundleFile& file, uint64_t offset, uint64_t bytes) {
  return offset <= file.size() && bytes <= file.size() - offset;
}

Result<BundleHeader> ReadHeader(const BundleFile& file) {
  if (file.size() == 0) return BadInput("it is empty, not an Ingot bundle");
  std::vector<std::byte> start(std::min<uint64_t>(file.size(), sizeof(BundleHeader)));
  INGOT_RETURN_IF_ERROR(file.Read(0, start));
  const std::string_view magic(kBundleMagic.data(), kBundleMagic.size());
  if (!magic.starts_with(AsText(start).substr(0, magic.size()))) {
    return BadInput("it is not an Ingot bundle; if it is a model, compile it first");
  }
  const std::optional<BundleHeader> header = ReadRecord<BundleHeader>(start, 0);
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
  if (!Holds(file, header->index_offset, header->section_count * sizeof(SectionEntry))) {
    return Damaged("its section table lies outside it");
  }
  return *header;
}

Result<manifest::Manifest> ReadManifest(Bytes bytes, size_t section_count) {
  INGOT_ASSIGN_OR_RETURN(manifest::Manifest manifest, manifest::Decode(AsText(bytes)));
  INGOT_RETURN_IF_ERROR(manifest::Validate(manifest, section_count));
  return manifest;
}

// Puts the rank's shards in place, and returns for each section whether only other ranks use it.
std::vector<bool> SelectShards(manifest::Manifest& manifest, int rank, size_t section_count) {
  std::vector<bool> foreign(section_count);
  std::vector<manifest::SectionId> used;
  const auto select = [&](manifest::SectionId& section,
                          std::span<const manifest::SectionId> shards) {
    for (const manifest::SectionId id : shards) foreign[id] = true;
    if (!shards.empty()) section = shards[rank];
    used.push_back(section);
  };
  for (manifest::Program& program : manifest.programs) {
    if (CudaArchitecture(program.target)) {
      std::ranges::copy(program.cubins, std::back_inserter(used));
    } else {
      used.push_back(program.code);
    }
    for (manifest::EntryPoint& entry : program.entry_points) {
      for (manifest::Buffer& buffer : entry.buffers) {
        if (buffer.kind == manifest::Buffer::Kind::kWeight) select(buffer.source, buffer.shards);
      }
    }
  }
  if (manifest.training) {
    std::ranges::copy(manifest.training->onnx, std::back_inserter(used));
    for (manifest::Parameter& parameter : manifest.training->parameters) {
      if (parameter.in_model()) select(parameter.initial, parameter.shards);
    }
  }
  for (const manifest::SectionId id : used) foreign[id] = false;
  return foreign;
}

// A bundle's only CPU program runs on its weights in the host's memory. Training must be able to
// save the model whatever has become of the file.
std::set<manifest::SectionId> SectionsToKeep(const manifest::Manifest& manifest) {
  std::set<manifest::SectionId> kept;
  if (manifest.programs.size() == 1 && !CudaArchitecture(manifest.programs[0].target)) {
    kept = WeightSectionsOf(manifest.programs[0]);
  }
  if (!manifest.training) return kept;
  kept.insert(manifest.training->onnx.begin(), manifest.training->onnx.end());
  for (const manifest::Parameter& parameter : manifest.training->parameters) {
    if (parameter.role == manifest::Parameter::Role::kConstant) kept.insert(parameter.initial);
  }
  return kept;
}

}  // namespace

std::set<manifest::SectionId> WeightSectionsOf(const manifest::Program& program) {
  std::set<manifest::SectionId> ids;
  for (const manifest::EntryPoint& entry : program.entry_points) {
    for (const manifest::Buffer& buffer : entry.buffers) {
      if (buffer.kind == manifest::Buffer::Kind::kWeight) ids.insert(buffer.source);
    }
  }
  return ids;
}

Result<Bundle> Bundle::Open(const std::string& path, Purpose purpose) {
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, OpenIndex(path));
  INGOT_RETURN_IF_ERROR(bundle.SelectRank(0, purpose));
  return bundle;
}

Result<Bundle> Bundle::OpenIndex(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(BundleFile file, BundleFile::Open(path));
  return OpenIndex(path, std::move(file));
}

Result<Bundle> Bundle::OpenIndex(const std::string& path, BundleFile file) {
  Bundle bundle(path, std::move(file));
  INGOT_RETURN_IF_ERROR(bundle.CannotLoad(bundle.ReadIndex()));
  return bundle;
}

Status Bundle::SelectRank(int rank, Purpose purpose) {
  if (rank == rank_) return {};
  if (rank < 0 || rank >= mesh_.ranks()) {
    return CannotLoad(
        BadInput("it is compiled for {} devices, and has no rank {}", mesh_.ranks(), rank));
  }
  const std::vector<bool> foreign = SelectShards(manifest_, rank, ranges_.size());
  if (purpose == Purpose::kRun) {
    Result<Sections> kept = LoadSections(SectionsToKeep(manifest_));
    INGOT_RETURN_IF_ERROR(CannotLoad(kept.status()));
    kept_ = *std::move(kept);
  }
  for (manifest::SectionId id = 0; id < ranges_.size(); ++id) {
    if (!foreign[id]) INGOT_RETURN_IF_ERROR(CannotLoad(CheckSection(id)));
  }
  rank_ = rank;
  return {};
}

Result<SharedBytes> Bundle::ReadSection(manifest::SectionId id) const {
  INGOT_ASSIGN_OR_RETURN(const Sections sections, ReadSections({id}));
  return sections.at(id);
}

Result<Bundle::Sections> Bundle::ReadSections(const std::set<manifest::SectionId>& ids) const {
  std::set<manifest::SectionId> missing = ids;
  std::erase_if(missing, [&](manifest::SectionId id) { return kept_.contains(id); });
  Result<Sections> sections = LoadSections(missing);
  if (!sections.ok()) return sections.status().At(std::format("cannot read '{}' again", path_));
  for (const manifest::SectionId id : ids) {
    if (kept_.contains(id)) sections->emplace(id, kept_.at(id));
  }
  return sections;
}

// The header's checksum stands for all the rest, which is checked when the copy is loaded.
Status Bundle::ReadWhole(std::span<std::byte> to) const {
  const Status read = file_.Read(0, to);
  if (read.ok() && ReadRecord<BundleHeader>(to, 0)->checksum == digest_) return {};
  return Failed("cannot read '{}' again: {}", path_,
                read.ok() ? "it was overwritten after it was loaded" : read.message());
}

Status Bundle::CheckUnchanged() const {
  if (!file_.MayHaveSpoiledParts()) return {};
  return Failed(
      "'{}' was written to while in use, so the results may be wrong; to replace a bundle, rename "
      "a new file over it",
      path_);
}

Status Bundle::ReadIndex() {
  INGOT_ASSIGN_OR_RETURN(const BundleHeader header, ReadHeader(file_));
  std::vector<std::byte> index(file_.size() - header.index_offset);
  INGOT_RETURN_IF_ERROR(file_.Read(header.index_offset, index));
  if (Hash(index) != header.index_checksum) {
    return Damaged("the checksum of its section table and manifest does not match");
  }

  const Bytes table = Bytes(index).first(header.section_count * sizeof(SectionEntry));
  Result<manifest::Manifest> manifest =
      ReadManifest(Bytes(index).subspan(table.size()), header.section_count);
  if (!manifest.ok()) return manifest.status().At("its manifest is invalid");
  manifest_ = *std::move(manifest);
  mesh_ = Mesh(manifest_.mesh);
  digest_ = header.checksum;
  return ReadSectionTable(table, header.index_offset);
}

Status Bundle::ReadSectionTable(Bytes table, uint64_t index_offset) {
  uint64_t end = sizeof(BundleHeader);
  while (const auto entry =
             ReadRecord<SectionEntry>(table, ranges_.size() * sizeof(SectionEntry))) {
    if (entry->offset < end || entry->offset % kBufferAlignment != 0 ||
        !Holds(file_, entry->offset, entry->bytes)) {
      return Damaged("its section table is inconsistent");
    }
    ranges_.push_back({entry->offset, entry->bytes});
    checksums_.push_back(entry->checksum);
    end = entry->offset + entry->bytes;
  }
  return end == index_offset ? Status() : Damaged("its section table is inconsistent");
}

Result<Bundle::Sections> Bundle::LoadSections(const std::set<manifest::SectionId>& ids) const {
  std::vector<BundleFile::Range> ranges;
  for (const manifest::SectionId id : ids) ranges.push_back(ranges_[id]);
  INGOT_ASSIGN_OR_RETURN(const std::vector<BundleFile::Part> parts, file_.Load(ranges));
  Sections sections;
  for (const manifest::SectionId id : ids) {
    const BundleFile::Part& part = parts[sections.size()];
    INGOT_RETURN_IF_ERROR(CheckChecksum(id, part.checksum));
    sections.emplace(id, part.contents);
  }
  return sections;
}

Status Bundle::CheckSection(manifest::SectionId id) const {
  INGOT_RETURN_IF_ERROR(CheckPadding(id));
  if (kept_.contains(id)) return {};
  INGOT_ASSIGN_OR_RETURN(const Digest actual, file_.Checksum(ranges_[id]));
  return CheckChecksum(id, actual);
}

Status Bundle::CheckPadding(manifest::SectionId id) const {
  const uint64_t start =
      id == 0 ? sizeof(BundleHeader) : ranges_[id - 1].offset + ranges_[id - 1].bytes;
  std::vector<std::byte> padding(ranges_[id].offset - start);
  INGOT_RETURN_IF_ERROR(file_.Read(start, padding));
  if (std::ranges::all_of(padding, [](std::byte byte) { return byte == std::byte{0}; })) return {};
  return Damaged(std::format("the padding before offset {} is not zero", ranges_[id].offset));
}

Status Bundle::CheckChecksum(manifest::SectionId id, Digest actual) const {
  if (actual == checksums_[id]) return {};
  return Damaged(
      std::format("the checksum of the section at offset {} does not match", ranges_[id].offset));
}

Status Bundle::CannotLoad(const Status& status) const {
  return status.ok() ? status : status.At(std::format("cannot load '{}'", path_));
}

}  // namespace ingot
