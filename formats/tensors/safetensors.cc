#include "formats/tensors/safetensors.h"

#include <algorithm>
#include <numeric>

#include "base/files/file.h"
#include "formats/file_kind.h"
#include "formats/record.h"
#include "formats/tensors/safetensors_header.h"

namespace ingot {
namespace {

using Entry = SafetensorsHeader::Entry;

// The tensors must lie end to end, and fill the data.
Status CheckTiling(std::span<const Entry> entries, uint64_t data_bytes) {
  std::vector<const Entry*> in_place;
  for (const Entry& entry : entries) in_place.push_back(&entry);
  std::ranges::sort(in_place, {},
                    [](const Entry* entry) { return std::pair(entry->begin, entry->end); });
  uint64_t end = 0;
  for (const Entry* entry : in_place) {
    if (entry->begin != end || entry->end < end) {
      return BadInput("tensor '{}' claims bytes {} to {} of the data, where byte {} is next",
                      entry->name, entry->begin, entry->end, end);
    }
    end = entry->end;
  }
  if (end == data_bytes) return {};
  return BadInput("it is {}: its tensors take {} bytes, and there are {}",
                  end > data_bytes ? "cut off" : "too long", end, data_bytes);
}

}  // namespace

Result<Safetensors> ListSafetensors(const SharedBytes& file) {
  if (KindOfFile(AsText(file.bytes)) != FileKind::kSafetensors) {
    return BadInput("it is not a safetensors file");
  }
  const uint64_t header_bytes = *ReadRecord<uint64_t>(file.bytes, 0);
  if (!Contains(file.bytes, sizeof(header_bytes), header_bytes)) {
    return BadInput("it is cut off inside its safetensors header");
  }
  INGOT_ASSIGN_OR_RETURN(
      SafetensorsHeader header,
      ParseSafetensorsHeader(AsText(file.bytes.subspan(sizeof(header_bytes), header_bytes))));
  const uint64_t start = sizeof(header_bytes) + header_bytes;
  INGOT_RETURN_IF_ERROR(CheckTiling(header.entries, file.bytes.size() - start));

  Safetensors contents{.metadata = std::move(header.metadata)};
  for (const auto& [name, type, shape, begin, end] : header.entries) {
    INGOT_RETURN_IF_ERROR(
        CheckDataSize(type, shape, end - begin).At(std::format("tensor '{}'", name)));
    contents.tensors.push_back({name, type, shape, file.Slice(start + begin, end - begin)});
  }
  return contents;
}

Result<Safetensors> ParseSafetensors(const SharedBytes& file) {
  INGOT_ASSIGN_OR_RETURN(Safetensors contents, ListSafetensors(file));
  for (Tensor& tensor : contents.tensors) {
    INGOT_ASSIGN_OR_RETURN(tensor.data, tensor.data.AlignedTo(ByteSize(tensor.type)));
  }
  return contents;
}

Status WriteSafetensors(const std::string& path, std::span<const TensorView> tensors,
                        const SafetensorsMetadata& metadata) {
  // The format allows no padding between tensors, so the widest elements go first.
  std::vector<size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](size_t i) { return ByteSize(tensors[i].type); });
  SafetensorsHeader header{std::vector<Entry>(tensors.size()), metadata};
  uint64_t offset = 0;
  for (const size_t i : order) {
    const auto& [name, type, shape, data, gpu] = tensors[i];
    header.entries[i] = {
        std::string(name), type, {shape.begin(), shape.end()}, offset, offset + data.size()};
    offset += data.size();
  }
  const Result<std::string> text = FormatSafetensorsHeader(header);
  if (!text.ok()) return text.status().At(std::format("cannot write '{}'", path));

  INGOT_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  INGOT_RETURN_IF_ERROR(file.Append(RecordBytes(uint64_t{text->size()})));
  INGOT_RETURN_IF_ERROR(file.Append(AsBytes(*text)));
  for (const size_t i : order) INGOT_RETURN_IF_ERROR(file.Append(tensors[i].data));
  return file.Commit();
}

}  // namespace ingot
