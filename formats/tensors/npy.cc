#include "formats/tensors/npy.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/files/file.h"

namespace ingot {
namespace {

constexpr std::string_view kMemberSuffix = ".npy";

void CopyFromColumnMajor(const NpyHeader& header, const std::byte* from, std::span<std::byte> to) {
  const int64_t width = ByteSize(header.type);
  const size_t rank = header.shape.size();
  std::vector<int64_t> strides(rank, width);
  for (size_t axis = 1; axis < rank; ++axis) {
    strides[axis] = strides[axis - 1] * header.shape[axis - 1];
  }
  std::vector<int64_t> index(rank, 0);
  int64_t source = 0;
  for (size_t target = 0; target < to.size(); target += width) {
    std::memcpy(&to[target], from + source, width);
    for (size_t axis = rank; axis-- > 0;) {
      source += strides[axis];
      if (++index[axis] < header.shape[axis]) break;
      source -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
}

// What archivers add when a folder of .npy files is zipped by hand.
bool IsClutter(std::string_view member) {
  return member.ends_with('/') || member.starts_with("__MACOSX/") || member.ends_with(".DS_Store");
}

}  // namespace

Result<SharedBytes> ToNativeLayout(const NpyHeader& header, const SharedBytes& data) {
  const int64_t width = ByteSize(header.type);
  if (data.bytes.empty() || (!header.big_endian && !header.column_major)) {
    return data.AlignedTo(width);
  }
  return SharedBytes::Make(data.bytes.size(), [&](std::span<std::byte> copy) {
    if (header.column_major) {
      CopyFromColumnMajor(header, data.bytes.data(), copy);
    } else {
      std::ranges::copy(data.bytes, copy.begin());
    }
    if (!header.big_endian) return;
    for (size_t at = 0; at < copy.size(); at += width) {
      std::ranges::reverse(copy.subspan(at, width));
    }
  });
}

Result<uint64_t> NpyDataBytes(const NpyHeader& header, uint64_t file_bytes) {
  const std::string type = TypeText(header.type, header.shape);
  const std::optional<int64_t> bytes = TensorBytes(header.type, header.shape);
  if (!bytes) return BadInput("its header gives the impossible type {}", type);
  const uint64_t present = file_bytes - header.data_offset;
  if (std::cmp_less_equal(*bytes, present)) return *bytes;
  return BadInput("it is cut off: {} needs {} bytes of data, and there are {}", type, *bytes,
                  present);
}

Result<Tensor> ParseNpy(const SharedBytes& file) {
  INGOT_ASSIGN_OR_RETURN(const NpyHeader header, ParseNpyHeader(AsText(file.bytes)));
  INGOT_ASSIGN_OR_RETURN(const uint64_t bytes, NpyDataBytes(header, file.bytes.size()));
  INGOT_ASSIGN_OR_RETURN(SharedBytes data,
                         ToNativeLayout(header, file.Slice(header.data_offset, bytes)));
  return Tensor{.type = header.type, .shape = header.shape, .data = std::move(data)};
}

Result<std::vector<PackedZipMember>> ListNpz(const SharedBytes& file) {
  INGOT_ASSIGN_OR_RETURN(std::vector<PackedZipMember> members, ListZip(file));
  std::erase_if(members, [](const PackedZipMember& member) { return IsClutter(member.name); });
  bool has_arrays = members.empty();
  for (PackedZipMember& member : members) {
    has_arrays |=
        member.name.ends_with(kMemberSuffix) || member.name.find('.') == std::string::npos;
    std::string& name = member.name;
    if (name.ends_with("/data.pkl")) {
      return BadInput("it is a PyTorch pickle; save the tensors as .npz or safetensors");
    }
    if (name.ends_with(kMemberSuffix)) name.resize(name.size() - kMemberSuffix.size());
  }
  if (has_arrays) return members;
  return BadInput("it is a zip archive of other files than arrays, such as '{}'; unpack it",
                  members.front().name);
}

Result<std::vector<Tensor>> ParseNpz(const SharedBytes& file) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<PackedZipMember> members, ListNpz(file));
  std::vector<Tensor> tensors;
  for (const PackedZipMember& member : members) {
    const Result<SharedBytes> contents = UnpackZipMember(member);
    Result<Tensor> tensor = contents.ok() ? ParseNpy(*contents) : contents.status();
    if (!tensor.ok()) {
      return tensor.status().At(std::format("member '{}{}'", member.name, kMemberSuffix));
    }
    tensor->name = member.name;
    tensors.push_back(*std::move(tensor));
  }
  return tensors;
}

Status WriteNpy(const std::string& path, const TensorView& tensor) {
  INGOT_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  INGOT_RETURN_IF_ERROR(file.Append(AsBytes(FormatNpyHeader(tensor.type, tensor.shape))));
  INGOT_RETURN_IF_ERROR(file.Append(tensor.data));
  return file.Commit();
}

Status WriteNpz(const std::string& path, std::span<const TensorView> tensors) {
  INGOT_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  ZipWriter zip(file);
  for (const TensorView& tensor : tensors) {
    const std::string header = FormatNpyHeader(tensor.type, tensor.shape);
    INGOT_RETURN_IF_ERROR(zip.Add(std::format("{}{}", tensor.name, kMemberSuffix),
                                  std::array{AsBytes(header), tensor.data}));
  }
  INGOT_RETURN_IF_ERROR(zip.Finish());
  return file.Commit();
}

}  // namespace ingot
