// Named, dense, row-major tensors, as they pass between files, callers and the runtime.

#ifndef INGOT_FORMATS_TENSORS_TENSOR_H_
#define INGOT_FORMATS_TENSORS_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/shapes/element_type.h"
#include "base/status.h"

namespace ingot {

// A tensor that owns nothing.
struct TensorView {
  std::string_view name;
  ElementType type = ElementType::kF32;
  std::span<const int64_t> shape;
  std::span<const std::byte> data;
  std::optional<int> gpu;  // The GPU in whose memory the data is, if it is not in the host's.
};

// Read-only bytes, with whatever keeps them alive: a mapped file or an allocation.
struct SharedBytes {
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;

  static Result<SharedBytes> Map(const std::string& path);

  // Allocates `size` bytes, aligned for any element, and has `fill` write them.
  template <typename Fill>
  static Result<SharedBytes> Make(size_t size, const Fill& fill) {
    const std::shared_ptr<std::byte[]> memory(new (std::nothrow) std::byte[size]);
    if (memory == nullptr) return Failed("out of memory for {} bytes", size);
    fill(std::span(memory.get(), size));
    return SharedBytes{{memory.get(), size}, memory};
  }

  SharedBytes Slice(size_t offset, size_t size) const {
    return {bytes.subspan(offset, size), owner};
  }

  // These bytes, or a copy if their address is no multiple of `alignment`.
  Result<SharedBytes> AlignedTo(size_t alignment) const;
};

struct Tensor {
  std::string name;
  ElementType type = ElementType::kF32;
  std::vector<int64_t> shape;
  SharedBytes data;

  TensorView View() const { return {name, type, shape, data.bytes}; }
};

std::vector<TensorView> Views(std::span<const Tensor> tensors);

// Nothing if a dimension is negative or the size overflows.
std::optional<int64_t> TensorBytes(ElementType type, std::span<const int64_t> shape);

// Refuses a file's tensor unless its type and shape take exactly `bytes`.
Status CheckDataSize(ElementType type, std::span<const int64_t> shape, uint64_t bytes);

// "f32[1,3,224,224]"
std::string TypeText(ElementType type, std::span<const int64_t> shape);

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORS_TENSOR_H_
