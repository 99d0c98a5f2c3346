// TFRecord files, which hold training examples and TensorBoard's events. A file is a run of frames,
// and may be compressed as a whole:
//
//   u64 length | u32 checksum of the length | payload | u32 checksum of the payload

#ifndef INGOT_FORMATS_TENSORFLOW_TFRECORD_H_
#define INGOT_FORMATS_TENSORFLOW_TFRECORD_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"

namespace ingot {

inline constexpr size_t kFrameHeaderBytes = 12;

std::string FrameRecord(std::string_view payload);

// The size of the whole frame that starts with `header`, where the file has `available` bytes left.
Result<uint64_t> FrameSize(std::span<const std::byte> header, uint64_t available);

// The payload of the frame at the start of `bytes`, with both checksums checked.
Result<std::span<const std::byte>> UnframeRecord(std::span<const std::byte> bytes);

enum class RecordCompression : uint8_t { kNone, kGzip, kZlib };

// Judges a file by its first kFrameHeaderBytes. Nothing if it cannot be a TFRecord file.
std::optional<RecordCompression> DetectRecordCompression(std::span<const std::byte> start);

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORFLOW_TFRECORD_H_
