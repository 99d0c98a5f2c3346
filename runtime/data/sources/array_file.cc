// .npz and safetensors files, with an array for each feature and the records along axis 0. An array
// is read where it lies, unless it is deflated or in a foreign order; then it is rewritten once.

#include <zlib.h>

#include <algorithm>
#include <utility>

#include "formats/file_kind.h"
#include "formats/tensors/npy.h"
#include "formats/tensors/npy_header.h"
#include "formats/tensors/safetensors.h"
#include "formats/tensors/zip.h"
#include "runtime/data/sources/inflate.h"
#include "runtime/data/sources/source.h"

namespace ingot::data {
namespace {

struct Array {
  int64_t rows() const { return shape[0]; }
  uint64_t row_bytes() const { return data.size / rows(); }

  ElementType type;
  Shape shape;
  Extent data;
};

class ArrayFile final : public Source {
 public:
  ArrayFile(std::vector<std::optional<Array>> arrays, int64_t rows, Keys keys)
      : arrays_(std::move(arrays)), rows_(rows), keys_(keys) {}

  int64_t size() const override { return rows_; }

  Status Read(int64_t index, Record& record) const override {
    for (size_t i = 0; i < arrays_.size(); ++i) {
      if (!arrays_[i]) {
        record.values[i] = {.is_absent = true};
        continue;
      }
      const Array& array = *arrays_[i];
      const Result<Bytes> row =
          array.data.Read(index * array.row_bytes(), array.row_bytes(), record.buffers[i]);
      if (!row.ok()) return row.status().At(RecordName(index, keys_[i].name));
      record.values[i] = {.elements = {array.type, *row}, .shape = Sizes(array.shape).subspan(1)};
    }
    return {};
  }

 private:
  std::vector<std::optional<Array>> arrays_;
  int64_t rows_;
  Keys keys_;
};

Result<Extent> Unpack(const PackedZipMember& member, const Extent& packed, Scratch& scratch) {
  const uint64_t start = scratch.size();
  uint32_t crc = 0;
  const Consumer consume = [&](Bytes block) {
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(block.data()), block.size());
    if (!member.deflated) return Status();
    if (scratch.size() - start + block.size() <= member.size) return scratch.Append(block);
    return BadInput("it is damaged: it unpacks to more than its {} bytes", member.size);
  };
  INGOT_RETURN_IF_ERROR(member.deflated ? Inflate(packed, Wrapper::kNone, consume)
                                        : packed.ForEachBlock(consume));
  if (crc != member.crc) return BadInput("it is damaged: its checksum does not match");
  return member.deflated ? scratch.Since(start) : packed;
}

// Rewrites a column-major or big-endian array, some rows at a time.
Result<Extent> Rewrite(NpyHeader header, const Array& array, Scratch& scratch) {
  constexpr uint64_t kBlockBytes = 8 << 20;
  const uint64_t start = scratch.size();
  const int64_t rows_per_block = std::max<int64_t>(kBlockBytes / array.row_bytes(), 1);
  // A row has this many bytes in each of the array's runs.
  const uint64_t width = header.column_major ? ByteSize(array.type) : array.row_bytes();
  std::vector<std::byte> block;
  for (int64_t row = 0; row < array.rows(); row += rows_per_block) {
    const int64_t rows = header.shape[0] = std::min(rows_per_block, array.rows() - row);
    block.resize(rows * array.row_bytes());
    for (uint64_t run = 0; run < array.row_bytes() / width; ++run) {
      INGOT_RETURN_IF_ERROR(array.data.Read((run * array.rows() + row) * width,
                                            {&block[run * rows * width], rows * width}));
    }
    INGOT_ASSIGN_OR_RETURN(const SharedBytes native, ToNativeLayout(header, {block}));
    INGOT_RETURN_IF_ERROR(scratch.Append(native.bytes));
  }
  return scratch.Since(start);
}

Result<Array> OpenArray(const PackedZipMember& member, const Extent& packed, Scratch& scratch) {
  constexpr uint64_t kMostHeaderBytes = 65 << 10;
  INGOT_ASSIGN_OR_RETURN(const Extent npy, Unpack(member, packed, scratch));
  std::vector<std::byte> buffer;
  INGOT_ASSIGN_OR_RETURN(const Bytes start, npy.Read(0, kMostHeaderBytes, buffer));
  INGOT_ASSIGN_OR_RETURN(const NpyHeader header, ParseNpyHeader(AsText(start)));
  INGOT_ASSIGN_OR_RETURN(const uint64_t bytes, NpyDataBytes(header, npy.size));

  Array array{header.type, header.shape, npy.Slice(header.data_offset, bytes)};
  if ((header.column_major || header.big_endian) && bytes > 0 && !array.shape.empty()) {
    INGOT_ASSIGN_OR_RETURN(array.data, Rewrite(header, array, scratch));
  }
  return array;
}

// Has `open` make an array of the entry that each key names.
template <typename Entry, typename Open>
Result<std::unique_ptr<Source>> OpenArrays(const std::vector<Entry>& entries, Keys keys,
                                           const Open& open) {
  std::vector<std::optional<Array>> arrays;
  std::optional<std::pair<std::string, int64_t>> first;  // Its key and its number of rows.
  for (const auto& [key, is_optional, is_one_number] : keys) {
    const auto entry = std::ranges::find(entries, key, &Entry::name);
    if (entry == entries.end() && is_optional) {
      arrays.emplace_back();
      continue;
    }
    if (entry == entries.end()) {
      std::vector<std::string> names(entries.size());
      std::ranges::transform(entries, names.begin(), &Entry::name);
      return MissingFeature(key, std::move(names));
    }
    Result<Array> array = open(*entry);
    if (!array.ok()) return array.status().At(std::format("feature '{}'", key));
    if (array->shape.empty()) {
      return BadInput("feature '{}' is one number, where axis 0 should count the records", key);
    }
    if (!first) first = {key, array->rows()};
    if (array->rows() != first->second) {
      return BadInput("feature '{}' has {} records, and feature '{}' has {}", first->first,
                      first->second, key, array->rows());
    }
    arrays.emplace_back(*std::move(array));
  }
  return std::unique_ptr<Source>(
      std::make_unique<ArrayFile>(std::move(arrays), first ? first->second : 0, keys));
}

}  // namespace

Result<std::unique_ptr<Source>> OpenArrayFile(const Extent& file, Bytes mapped, Keys keys,
                                              Scratch& scratch) {
  if (mapped.size() != file.size) return BadInput("it is still being written");
  const auto in_file = [&](const SharedBytes& part) {
    return file.Slice(part.bytes.data() - mapped.data(), part.bytes.size());
  };
  if (KindOfFile(AsText(mapped)) == FileKind::kSafetensors) {
    INGOT_ASSIGN_OR_RETURN(const Safetensors contents, ListSafetensors({mapped}));
    return OpenArrays(contents.tensors, keys, [&](const Tensor& tensor) {
      return Array{tensor.type, tensor.shape, in_file(tensor.data)};
    });
  }
  INGOT_ASSIGN_OR_RETURN(const std::vector<PackedZipMember> members, ListNpz({mapped}));
  return OpenArrays(members, keys, [&](const PackedZipMember& member) {
    return OpenArray(member, in_file(member.packed), scratch);
  });
}

}  // namespace ingot::data
