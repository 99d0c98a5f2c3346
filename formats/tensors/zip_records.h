// The records of a ZIP archive. Their defaults are what ZipWriter writes.
//
//   (LocalHeader, name, extra fields, contents)*  (DirectoryEntry, name, extra fields, comment)*
//   [End64, End64Locator]  End, comment

#ifndef INGOT_FORMATS_TENSORS_ZIP_RECORDS_H_
#define INGOT_FORMATS_TENSORS_ZIP_RECORDS_H_

#include <cstdint>

namespace ingot::zip {

inline constexpr uint16_t kStored = 0;
inline constexpr uint16_t kDeflated = 8;
inline constexpr uint16_t kEncryptedFlag = 1;
inline constexpr uint16_t kUtf8NameFlag = 1 << 11;
inline constexpr uint16_t kZip64Version = 45;
inline constexpr uint16_t kZip64FieldId = 1;
// In a 32-bit field: the real value is in a ZIP64 field or record.
inline constexpr uint32_t kSeeZip64 = 0xffffffff;

struct [[gnu::packed]] MemberFields {
  uint16_t version_needed = kZip64Version;
  uint16_t flags = kUtf8NameFlag;
  uint16_t method = kStored;
  uint16_t time = 0;
  uint16_t date = 0x21;  // 1980-01-01, so that equal contents give equal files.
  uint32_t crc = 0;
  uint32_t packed_size = kSeeZip64;
  uint32_t size = kSeeZip64;
  uint16_t name_size = 0;
  uint16_t extra_size = 0;
};

struct [[gnu::packed]] LocalHeader {
  uint32_t signature = 0x04034b50;
  MemberFields member;
};

struct [[gnu::packed]] DirectoryEntry {
  uint32_t signature = 0x02014b50;
  uint16_t version_made_by = kZip64Version;
  MemberFields member;
  uint16_t comment_size = 0;
  uint16_t disk = 0;
  uint16_t internal_attributes = 0;
  uint32_t external_attributes = 0;
  uint32_t header_offset = kSeeZip64;
};

struct [[gnu::packed]] ExtraFieldHeader {
  uint16_t id = kZip64FieldId;
  uint16_t size = 0;
};

struct [[gnu::packed]] End64 {
  uint32_t signature = 0x06064b50;
  uint64_t remaining_size = 44;
  uint16_t version_made_by = kZip64Version;
  uint16_t version_needed = kZip64Version;
  uint32_t disk = 0;
  uint32_t directory_disk = 0;
  uint64_t entries_on_disk = 0;
  uint64_t entries = 0;
  uint64_t directory_size = 0;
  uint64_t directory_offset = 0;
};

struct [[gnu::packed]] End64Locator {
  uint32_t signature = 0x07064b50;
  uint32_t disk = 0;
  uint64_t offset = 0;
  uint32_t disks = 1;
};

struct [[gnu::packed]] End {
  uint32_t signature = 0x06054b50;
  uint16_t disk = 0;
  uint16_t directory_disk = 0;
  uint16_t entries_on_disk = 0xffff;
  uint16_t entries = 0xffff;
  uint32_t directory_size = kSeeZip64;
  uint32_t directory_offset = kSeeZip64;
  uint16_t comment_size = 0;
};

}  // namespace ingot::zip

#endif  // INGOT_FORMATS_TENSORS_ZIP_RECORDS_H_
