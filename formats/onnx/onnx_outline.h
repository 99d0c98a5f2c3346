// What a serialised ModelProto computes, in a form that two models can be compared by.

#ifndef INGOT_FORMATS_ONNX_ONNX_OUTLINE_H_
#define INGOT_FORMATS_ONNX_ONNX_OUTLINE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "base/hash.h"
#include "base/status.h"
#include "formats/tensors/tensor.h"

namespace ingot {

// None of it depends on the names of nodes and of their results, on the order of independent nodes,
// or on the batch size that an exporter has written into the shape of a Reshape or an Expand.
struct OnnxOutline {
  struct Operator {
    int64_t nodes = 0;
    Digest attributes;
  };
  std::map<std::string, Operator> operators;  // Those of the main graph, by type.
  int64_t opset = 0;                          // Of ONNX's own operators.
  Digest wiring;                              // Of every node, with all that it reads.
};

// `integers` are the i64 initializers that `model` lacks, which hold its axes and shapes. Any other
// that it lacks counts by its name.
Result<OnnxOutline> OutlineOnnx(std::span<const std::byte> model,
                                std::span<const TensorView> integers);

}  // namespace ingot

#endif  // INGOT_FORMATS_ONNX_ONNX_OUTLINE_H_
