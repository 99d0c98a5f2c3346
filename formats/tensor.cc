#include "formats/tensor.h"

#include <algorithm>

#include "base/file.h"
#include "base/join.h"

namespace ingot {

Result<SharedBytes> SharedBytes::Map(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(MappedFile file, MappedFile::Open(path));
  const auto owner = std::make_shared<const MappedFile>(std::move(file));
  return SharedBytes{owner->bytes(), owner};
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

std::string TypeText(ElementType type, std::span<const int64_t> shape) {
  return std::format("{}[{}]", Name(type), Join(shape, ","));
}

}  // namespace ingot
