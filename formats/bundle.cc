#include "formats/bundle.h"

#include <algorithm>
#include <iterator>

#include "formats/bundle_layout.h"
#include "formats/cuda_abi.h"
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

// Puts the rank's shares in place, and returns for each section whether only other ranks use it.
std::vector<bool> SelectShares(manifest::Manifest& manifest, int rank, size_t section_count) {
  std::vector<bool> foreign(section_count);
  std::vector<manifest::SectionId> used;
  const auto select = [&](manifest::SectionId& section,
                          std::span<const manifest::SectionId> shares) {
    for (const manifest::SectionId id : shares) foreign[id] = true;
    if (!shares.empty()) section = shares[rank];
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
        if (buffer.kind == manifest::Buffer::Kind::kWeight) select(buffer.source, buffer.shares);
      }
    }
  }
  if (manifest.training) {
    std::ranges::copy(manifest.training->onnx, std::back_inserter(used));
    for (manifest::Parameter& parameter : manifest.training->parameters) {
      if (parameter.in_model()) select(parameter.initial, parameter.shares);
    }
  }
  for (const manifest::SectionId id : used) foreign[id] = false;
  return foreign;
}

}  // namespace

Result<Bundle> Bundle::Open(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(Bundle bundle, OpenIndex(path));
  INGOT_RETURN_IF_ERROR(bundle.SelectRank(0));
  return bundle;
}

Result<Bundle> Bundle::OpenIndex(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(path));
  return OpenIndex(path, std::move(file));
}

Result<Bundle> Bundle::OpenIndex(const std::string& path, MappedFile file) {
  file.PreferHugePages();
  Bundle bundle(path, std::move(file));
  INGOT_RETURN_IF_ERROR(bundle.CannotLoad(bundle.ReadIndex()));
  return bundle;
}

Status Bundle::SelectRank(int rank) {
  if (rank == rank_) return {};
  if (rank < 0 || rank >= mesh_.ranks()) {
    return CannotLoad(
        BadInput("it is compiled for {} devices, and has no rank {}", mesh_.ranks(), rank));
  }
  const std::vector<bool> foreign = SelectShares(manifest_, rank, sections_.size());
  for (manifest::SectionId id = 0; id < sections_.size(); ++id) {
    if (foreign[id]) continue;
    INGOT_RETURN_IF_ERROR(CannotLoad(CheckSection(id)));
    // Only one program will run, and the others' weights are not to stay resident. Nor are the
    // first values of parameters.
    if (manifest_.programs.size() > 1 || manifest_.training) Evict(id);
  }
  rank_ = rank;
  return {};
}

Status Bundle::ReadIndex() {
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
  mesh_ = Mesh(manifest_.mesh);
  digest_ = header.checksum;

  uint64_t end = sizeof(header);
  while (const auto entry =
             ReadRecord<SectionEntry>(table, sections_.size() * sizeof(SectionEntry))) {
    if (entry->offset < end || entry->offset % kBufferAlignment != 0 ||
        !Contains(file, entry->offset, entry->bytes)) {
      return Damaged("its section table is inconsistent");
    }
    sections_.push_back(file.subspan(entry->offset, entry->bytes));
    checksums_.push_back(entry->checksum);
    end = entry->offset + entry->bytes;
  }
  if (end != header.index_offset) return Damaged("its section table is inconsistent");
  return {};
}

Status Bundle::CheckSection(manifest::SectionId id) const {
  const Bytes contents = sections_[id];
  const Bytes before = id == 0 ? file_.bytes().first(sizeof(BundleHeader)) : sections_[id - 1];
  const Bytes padding(before.data() + before.size(), contents.data());
  const auto offset = contents.data() - file_.bytes().data();
  if (std::ranges::any_of(padding, [](std::byte byte) { return byte != std::byte{0}; })) {
    return Damaged(std::format("the padding before offset {} is not zero", offset));
  }
  if (Hash(contents) == checksums_[id]) return {};
  return Damaged(std::format("the checksum of the section at offset {} does not match", offset));
}

Status Bundle::CannotLoad(const Status& status) const {
  return status.ok() ? status : status.At(std::format("cannot load '{}'", path_));
}

}  // namespace ingot
