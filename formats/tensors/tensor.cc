#include "formats/tensors/tensor.h"

#include <algorithm>
#include <utility>

#include "base/files/file.h"
#include "base/text/join.h"

namespace ingot {

Result<SharedBytes> SharedBytes::Map(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(path));
  const auto owner = std::make_shared<const MappedFile>(std::move(file));
  return SharedBytes{owner->bytes(), owner};
}

Result<SharedBytes> SharedBytes::AlignedTo(size_t alignment) const {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignment == 0) return *this;
  return Make(bytes.size(),
              [&](std::span<std::byte> copy) { std::ranges::copy(bytes, copy.begin()); });
}

std::vector<TensorView> Views(std::span<const Tensor> tensors) {
  std::vector<TensorView> views(tensors.size());
  std::ranges::transform(tensors, views.begin(), &Tensor::View);
  return views;
}

std::optional<int64_t> TensorBytes(ElementType type, std::span<const int64_t> shape) {
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) return std::nullopt;
  if (std::ranges::count(shape, 0) > 0) return 0;
  int64_t bytes = ByteSize(type);
  for (const int64_t size : shape) {
    if (__builtin_mul_overflow(bytes, size, &bytes)) return std::nullopt;
  }
  return bytes;
}

Status CheckDataSize(ElementType type, std::span<const int64_t> shape, uint64_t bytes) {
  const std::optional<int64_t> needed = TensorBytes(type, shape);
  if (!needed) return BadInput("it has the impossible type {:.200}", TypeText(type, shape));
  if (std::cmp_equal(*needed, bytes)) return {};
  return BadInput("{:.200} needs {} bytes of data, and there are {}", TypeText(type, shape),
                  *needed, bytes);
}

std::string TypeText(ElementType type, std::span<const int64_t> shape) {
  return std::format("{}[{}]", Name(type), Join(shape, ","));
}

}  // namespace ingot
