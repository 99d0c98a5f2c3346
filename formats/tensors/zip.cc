#include "formats/tensors/zip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <limits>
#include <optional>

#include "formats/record.h"
#include "formats/tensors/zip_records.h"

namespace ingot {
namespace {

using Bytes = std::span<const std::byte>;

// Deflate cannot expand more than this, so a larger claim is damage and needs no allocation.
constexpr uint64_t kMaxDeflateRatio = 1032;
constexpr uint64_t kMaxTextSize = std::numeric_limits<uint16_t>::max();

struct Directory {
  uint64_t offset;
  uint64_t entries;
};

struct Extent {
  uint64_t size;
  uint64_t packed_size;
  uint64_t header_offset;
};

Status Damaged() { return BadInput("its ZIP structure is damaged"); }

uint32_t UpdateCrc(uint32_t crc, Bytes bytes) {
  // zlib starts afresh on a null pointer, which an empty span may hold.
  if (bytes.empty()) return crc;
  return crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

template <Record T>
std::optional<T> ReadSigned(Bytes archive, uint64_t offset) {
  const std::optional<T> record = ReadRecord<T>(archive, offset);
  return record && record->signature == T().signature ? record : std::nullopt;
}

Result<Directory> FindDirectory(Bytes archive) {
  // A comment of unknown length follows the last record.
  for (uint64_t comment_size = 0; comment_size <= kMaxTextSize; ++comment_size) {
    const uint64_t offset = archive.size() - sizeof(zip::End) - comment_size;
    const auto end = ReadSigned<zip::End>(archive, offset);
    if (!end || end->comment_size != comment_size) continue;
    const auto locator = ReadSigned<zip::End64Locator>(archive, offset - sizeof(zip::End64Locator));
    if (!locator) return Directory{end->directory_offset, end->entries};
    const auto end64 = ReadSigned<zip::End64>(archive, locator->offset);
    if (!end64) return Damaged();
    return Directory{end64->directory_offset, end64->entries};
  }
  return BadInput("it is cut off: its ZIP directory is missing");
}

Result<Extent> ReadExtent(const zip::DirectoryEntry& entry, Bytes extra_fields) {
  Extent extent{entry.member.size, entry.member.packed_size, entry.header_offset};
  uint64_t offset = 0;
  while (const auto field = ReadRecord<zip::ExtraFieldHeader>(extra_fields, offset)) {
    offset += sizeof(*field);
    if (field->id == zip::kZip64FieldId) break;
    offset += field->size;
  }
  for (uint64_t* value : {&extent.size, &extent.packed_size, &extent.header_offset}) {
    if (*value != zip::kSeeZip64) continue;
    const auto wide = ReadRecord<uint64_t>(extra_fields, offset);
    if (!wide) return Damaged();
    *value = *wide;
    offset += sizeof(uint64_t);
  }
  return extent;
}

// Returns whether `packed` unpacks to exactly the size of `contents`.
bool Inflate(Bytes packed, std::span<std::byte> contents) {
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(packed.data()),
                  .next_out = reinterpret_cast<Bytef*>(contents.data())};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) return false;
  constexpr size_t kMaxBlock = std::numeric_limits<uInt>::max();
  int state = Z_OK;
  while (state == Z_OK) {
    stream.avail_in = std::min(packed.size() - stream.total_in, kMaxBlock);
    stream.avail_out = std::min(contents.size() - stream.total_out, kMaxBlock);
    state = inflate(&stream, Z_NO_FLUSH);
  }
  inflateEnd(&stream);
  return state == Z_STREAM_END && stream.total_out == contents.size();
}

// Takes the member's bytes off `unclaimed`. Members that shared them could unpack to any size.
Result<PackedZipMember> Locate(const SharedBytes& archive, const zip::DirectoryEntry& entry,
                               Bytes extra_fields, uint64_t& unclaimed) {
  if ((entry.member.flags & zip::kEncryptedFlag) != 0) return BadInput("it is encrypted");
  const uint16_t method = entry.member.method;
  if (method != zip::kStored && method != zip::kDeflated) {
    return BadInput("it uses compression method {}; only deflate is supported", method);
  }
  INGOT_ASSIGN_OR_RETURN(const Extent extent, ReadExtent(entry, extra_fields));
  const auto header = ReadSigned<zip::LocalHeader>(archive.bytes, extent.header_offset);
  if (!header) return Damaged();
  const uint64_t start =
      extent.header_offset + sizeof(*header) + header->member.name_size + header->member.extra_size;
  if (!Contains(archive.bytes, start, extent.packed_size) || extent.packed_size > unclaimed) {
    return Damaged();
  }
  unclaimed -= extent.packed_size;
  return PackedZipMember{.packed = archive.Slice(start, extent.packed_size),
                         .deflated = method == zip::kDeflated,
                         .size = extent.size,
                         .crc = entry.member.crc};
}

template <Record T>
std::string Encode(const T& record) {
  return std::string(AsText(RecordBytes(record)));
}

// A header or directory entry, followed by the member's name and a ZIP64 field of `values`.
template <Record Header>
std::string EncodeHeader(uint32_t crc, std::string_view name,
                         std::initializer_list<uint64_t> values) {
  std::string extra =
      Encode(zip::ExtraFieldHeader{.size = static_cast<uint16_t>(values.size() * 8)});
  for (const uint64_t value : values) extra += Encode(value);
  const Header header{.member = {.crc = crc,
                                 .name_size = static_cast<uint16_t>(name.size()),
                                 .extra_size = static_cast<uint16_t>(extra.size())}};
  return Encode(header).append(name).append(extra);
}

}  // namespace

Result<std::vector<PackedZipMember>> ListZip(const SharedBytes& archive) {
  INGOT_ASSIGN_OR_RETURN(const Directory directory, FindDirectory(archive.bytes));
  std::vector<PackedZipMember> members;
  uint64_t offset = directory.offset;
  uint64_t unclaimed = archive.bytes.size();
  while (members.size() < directory.entries) {
    const auto entry = ReadSigned<zip::DirectoryEntry>(archive.bytes, offset);
    if (!entry) return Damaged();
    offset += sizeof(*entry);
    const size_t name_size = entry->member.name_size;
    const size_t size = name_size + entry->member.extra_size;
    if (!Contains(archive.bytes, offset, size)) return Damaged();
    const Bytes name_and_extra = archive.bytes.subspan(offset, size);
    offset += size + entry->comment_size;

    std::string name(AsText(name_and_extra.first(name_size)));
    Result<PackedZipMember> member =
        Locate(archive, *entry, name_and_extra.subspan(name_size), unclaimed);
    if (!member.ok()) return member.status().At(std::format("member '{}'", name));
    member->name = std::move(name);
    members.push_back(*std::move(member));
  }
  return members;
}

Result<SharedBytes> UnpackZipMember(const PackedZipMember& member) {
  SharedBytes contents = member.packed;
  if (member.deflated) {
    if (member.size / kMaxDeflateRatio > member.packed.bytes.size()) return Damaged();
    bool whole = false;
    INGOT_ASSIGN_OR_RETURN(contents, SharedBytes::Make(member.size, [&](auto memory) {
                             whole = Inflate(member.packed.bytes, memory);
                           }));
    if (!whole) return BadInput("its compressed data is damaged");
  }
  if (UpdateCrc(0, contents.bytes) != member.crc) {
    return BadInput("it is damaged: its checksum does not match");
  }
  return contents;
}

Status ZipWriter::Add(std::string_view name, std::span<const Bytes> pieces) {
  if (name.size() > kMaxTextSize) {
    return BadInput("the name '{:.40}...' is too long for a .npz file", name);
  }
  uint32_t crc = 0;
  uint64_t size = 0;
  for (const Bytes piece : pieces) {
    crc = UpdateCrc(crc, piece);
    size += piece.size();
  }
  directory_ += EncodeHeader<zip::DirectoryEntry>(crc, name, {size, size, file_.size()});
  ++member_count_;
  INGOT_RETURN_IF_ERROR(
      file_.Append(AsBytes(EncodeHeader<zip::LocalHeader>(crc, name, {size, size}))));
  for (const Bytes piece : pieces) INGOT_RETURN_IF_ERROR(file_.Append(piece));
  return {};
}

Status ZipWriter::Finish() {
  const zip::End64 end64{.entries_on_disk = member_count_,
                         .entries = member_count_,
                         .directory_size = directory_.size(),
                         .directory_offset = file_.size()};
  const zip::End64Locator locator{.offset = file_.size() + directory_.size()};
  return file_.Append(AsBytes(directory_ + Encode(end64) + Encode(locator) + Encode(zip::End())));
}

}  // namespace ingot
