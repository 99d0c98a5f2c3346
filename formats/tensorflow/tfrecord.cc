#include "formats/tensorflow/tfrecord.h"

#include <bit>

#include "base/files/file.h"
#include "formats/record.h"
#include "formats/tensorflow/crc32c.h"

namespace ingot {
namespace {

using Bytes = std::span<const std::byte>;

constexpr size_t kFramingBytes = kFrameHeaderBytes + sizeof(uint32_t);
constexpr uint64_t kMostPayloadBytes = INT32_MAX;  // No protocol buffer is longer.

uint32_t MaskedCrc(Bytes bytes) { return std::rotr(Crc32c(bytes), 15) + 0xa282ead8; }

bool IsFrameHeader(Bytes header) {
  const std::optional<uint32_t> checksum = ReadRecord<uint32_t>(header, sizeof(uint64_t));
  return checksum && *checksum == MaskedCrc(header.first(sizeof(uint64_t)));
}

// RFC 1950: the method is deflate, the window is at most 32K, and the two bytes divide by 31.
bool IsZlibHeader(Bytes start) {
  if (start.size() < 2) return false;
  const int header = static_cast<int>(start[0]) << 8 | static_cast<int>(start[1]);
  return (header & 0x8f00) == 0x0800 && header % 31 == 0;
}

}  // namespace

std::string FrameRecord(std::string_view payload) {
  std::string frame;
  const uint64_t length = payload.size();
  for (const Bytes part : {RecordBytes(length), AsBytes(payload)}) {
    frame.append(AsText(part)).append(AsText(RecordBytes(MaskedCrc(part))));
  }
  return frame;
}

Result<uint64_t> FrameSize(Bytes header, uint64_t available) {
  if (header.size() < kFrameHeaderBytes) return BadInput("the file is cut off inside it");
  if (!IsFrameHeader(header)) {
    return BadInput("it is damaged: the checksum of its length does not match");
  }
  const uint64_t length = *ReadRecord<uint64_t>(header, 0);
  if (length > kMostPayloadBytes) {
    return BadInput("it claims {} bytes, and a record holds less than 2G", length);
  }
  const uint64_t size = length + kFramingBytes;
  if (size <= available) return size;
  return BadInput("the file is cut off inside it: it takes {} bytes, and {} are left", size,
                  available);
}

Result<Bytes> UnframeRecord(Bytes bytes) {
  INGOT_ASSIGN_OR_RETURN(const uint64_t size, FrameSize(bytes, bytes.size()));
  const Bytes payload = bytes.subspan(kFrameHeaderBytes, size - kFramingBytes);
  if (ReadRecord<uint32_t>(bytes, size - sizeof(uint32_t)) == MaskedCrc(payload)) return payload;
  return BadInput("it is damaged: the checksum of its data does not match");
}

std::optional<RecordCompression> DetectRecordCompression(Bytes start) {
  // A length may look like either signature, so its checksum has the first word.
  if (start.empty() || IsFrameHeader(start)) return RecordCompression::kNone;
  if (AsText(start).starts_with("\x1f\x8b")) return RecordCompression::kGzip;
  if (IsZlibHeader(start)) return RecordCompression::kZlib;
  return std::nullopt;
}

}  // namespace ingot
