// TFRecord files of tf.train.Example. Opening one walks its frames and notes where each starts. A
// compressed one is unpacked first, so that it shuffles exactly as a plain one does.

#include <algorithm>
#include <array>
#include <ranges>
#include <utility>

#include "formats/file_kind.h"
#include "formats/tensorflow/example.h"
#include "formats/tensorflow/tfrecord.h"
#include "runtime/data/sources/inflate.h"
#include "runtime/data/sources/source.h"

namespace ingot::data {
namespace {

Result<Value> AsValue(const FeatureLists& lists) {
  if (lists.strings.size() > 1) {
    return BadInput("it is a list of {} byte strings, where one is expected", lists.strings.size());
  }
  if (!lists.strings.empty()) return Value{{ElementType::kU8, lists.strings[0]}, /*raw=*/true};
  if (!lists.floats.empty()) return Value{Elements::Of(lists.floats)};
  return Value{{ElementType::kI64, std::as_bytes(std::span(lists.integers))}};
}

Result<Value> ReadFeature(const ExampleFeature& feature, FeatureLists& lists) {
  INGOT_RETURN_IF_ERROR(ParseFeature(feature.message, lists));
  return AsValue(lists);
}

class RecordFile final : public Source {
 public:
  RecordFile(Extent frames, Keys keys) : frames_(std::move(frames)), keys_(keys) {}

  // After an error, the file has the records that come before it.
  Status Index(Scratch& scratch) {
    const uint64_t start = scratch.size();
    const Status status = AppendBounds(scratch);
    bounds_ = scratch.Since(start);
    return status;
  }

  int64_t size() const override { return size_; }

  Result<Bytes> ReadPayload(int64_t index, std::vector<std::byte>& buffer) const {
    std::array<uint64_t, 2> bounds{};
    INGOT_RETURN_IF_ERROR(
        bounds_.Read(index * sizeof(uint64_t), std::as_writable_bytes(std::span(bounds))));
    INGOT_ASSIGN_OR_RETURN(const Bytes frame,
                           frames_.Read(bounds[0], bounds[1] - bounds[0], buffer));
    return UnframeRecord(frame);
  }

  Status Read(int64_t index, Record& record) const override {
    const Result<Bytes> payload = ReadPayload(index, record.buffers[0]);
    if (!payload.ok()) return payload.status().At(RecordName(index));
    const Result<std::vector<ExampleFeature>> features = ParseExample(*payload);
    if (!features.ok()) return features.status().At(RecordName(index));

    for (size_t i = 0; i < keys_.size(); ++i) {
      const auto found = std::ranges::find(features->rbegin(), features->rend(), keys_[i].name,
                                           &ExampleFeature::name);
      if (found == features->rend() && keys_[i].is_optional) {
        record.values[i] = {.is_absent = true};
        continue;
      }
      if (found == features->rend()) {
        std::vector<std::string> names;
        for (const ExampleFeature& feature : *features) names.emplace_back(feature.name);
        return MissingFeature(keys_[i].name, std::move(names)).At(RecordName(index));
      }
      const Result<Value> value = ReadFeature(*found, record.lists[i]);
      if (!value.ok()) return value.status().At(RecordName(index, keys_[i].name));
      record.values[i] = *value;
    }
    return {};
  }

 private:
  Status AppendBounds(Scratch& scratch) {
    // Small records are read many at a time. Of a large one, only the header is read.
    constexpr uint64_t kSmallFrameBytes = 4 << 10;
    constexpr uint64_t kReadAheadBytes = 64 << 10;
    std::vector<std::byte> buffer;
    Bytes ahead;
    for (uint64_t at = 0, frame_bytes = 0;; at += frame_bytes, ++size_) {
      INGOT_RETURN_IF_ERROR(scratch.Append(std::as_bytes(std::span(&at, 1))));
      if (at == frames_.size) return {};
      if (ahead.size() < kFrameHeaderBytes) {
        const uint64_t wanted =
            frame_bytes < kSmallFrameBytes ? kReadAheadBytes : kFrameHeaderBytes;
        INGOT_ASSIGN_OR_RETURN(ahead, frames_.Read(at, wanted, buffer));
      }
      INGOT_ASSIGN_OR_RETURN(frame_bytes, FrameSize(ahead, frames_.size - at));
      ahead = ahead.subspan(std::min<uint64_t>(frame_bytes, ahead.size()));
    }
  }

  Extent frames_;
  Extent bounds_;  // The offset of each frame, and of the end.
  int64_t size_ = 0;
  Keys keys_;
};

// Sets `foreign` if the file is an archive of another known kind.
Status Unpack(const Extent& file, Scratch& scratch, std::optional<std::string_view>& foreign) {
  bool checked = false;
  return Inflate(file, Wrapper::kGzipOrZlib, [&](Bytes block) {
    // An archive of something else is refused before it fills the disk.
    if (!std::exchange(checked, true) && block.size() >= kFrameHeaderBytes &&
        DetectRecordCompression(block) != RecordCompression::kNone) {
      foreign = NameForeignFile(AsText(block).substr(0, kSignatureBytes));
      return BadInput("what the file unpacks to is not TFRecord, or starts with damage");
    }
    return scratch.Append(block);
  });
}

// A stream's checksum comes at its end, so the records' own tell better where the damage is.
Status LocateDamage(const RecordFile& file, const Status& damage) {
  std::vector<std::byte> buffer;
  for (int64_t index = 0; index < file.size(); ++index) {
    const Result<Bytes> payload = file.ReadPayload(index, buffer);
    if (!payload.ok()) return payload.status().At(RecordName(index));
  }
  return damage.At(RecordName(file.size()));
}

}  // namespace

Result<std::unique_ptr<Source>> OpenRecordFile(const Extent& file, bool compressed, Keys keys,
                                               Scratch& scratch) {
  const uint64_t start = scratch.size();
  std::optional<std::string_view> foreign;
  const Status unpacked = compressed ? Unpack(file, scratch, foreign) : Status();
  if (foreign) return WrongKind(std::format("{}, compressed", *foreign));
  if (unpacked.code() == StatusCode::kFailed) return unpacked;

  auto records = std::make_unique<RecordFile>(compressed ? scratch.Since(start) : file, keys);
  const Status indexed = records->Index(scratch);
  if (indexed.code() == StatusCode::kFailed) return indexed;
  if (!unpacked.ok()) return LocateDamage(*records, unpacked);
  if (!indexed.ok()) return indexed.At(RecordName(records->size()));
  return std::unique_ptr<Source>(std::move(records));
}

}  // namespace ingot::data
