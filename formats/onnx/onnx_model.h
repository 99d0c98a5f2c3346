// Writes the ONNX model that a training bundle carries, with trained weights.

#ifndef INGOT_FORMATS_ONNX_ONNX_MODEL_H_
#define INGOT_FORMATS_ONNX_ONNX_MODEL_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/status.h"
#include "formats/tensors/tensor.h"

namespace ingot {

inline constexpr uint64_t kMaxProtoBytes = INT32_MAX;

// Writes `model` with `tensors` as more initializers. If it would then exceed `max_bytes`, the data
// of the larger ones goes to PATH.data. Each file appears whole or not at all.
Status WriteOnnx(const std::string& path, std::span<const std::byte> model,
                 std::span<const TensorView> tensors, uint64_t max_bytes = kMaxProtoBytes);

}  // namespace ingot

#endif  // INGOT_FORMATS_ONNX_ONNX_MODEL_H_
