// The arithmetic that quantized operators share. An integer q stands for (q - zero point) * scale.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_QUANTIZATION_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_QUANTIZATION_H_

#include "compiler/frontend/onnx/node.h"
#include "compiler/frontend/onnx/operators/helpers/conversion.h"

namespace ingot::frontend::onnx {

// A scale or a zero point, shaped to broadcast against a tensor of `rank` axes. A vector lies along
// `axis`, and one that is omitted is 0.
Term Parameter(const Node& node, size_t position, int64_t axis, int64_t rank, Builder& graph);
// One that serves the whole tensor.
Term ScalarParameter(const Node& node, size_t position, Builder& graph);
// Repeats each element `block` times along `axis`, for a tensor of `shape`.
Term RepeatBlocks(Value parameter, const Shape& shape, int64_t axis, int64_t block, Builder& graph);
// The width of a packed integer.
int64_t CheckedBits(int64_t bits);

// Cuts each byte into integers of `bits` bits, lowest first, which lengthens the last axis.
Term SplitBytes(Value bytes, int64_t bits, Builder& graph);
// The first `count` of those in each row.
Term LeadingFields(Value bytes, int64_t bits, const Dim& count, Builder& graph);

// In f32.
Term Dequantize(Term q, Term scale, Term zero);
// Rounds a tensor that has been divided by its scale, and saturates.
Operand Quantize(const Node& node, Term scaled, Term zero, const NumberType& type, Builder& graph);

struct Quantized {
  Term values;
  Term scale;
  Term zero;
};

// To u8, over the range of the tensor and 0.
Quantized QuantizeByRange(Term x, Builder& graph);

// 8-bit integers less their zero point.
struct Centered {
  Centered(Term q, Term zero);

  Term values;   // In f32.
  int64_t most;  // No magnitude is greater.
};

// Exact sums in i32, as MatMul and Conv arrange them. The attributes are those of `node`.
Term IntegerMatMul(const Node& node, const Centered& a, const Centered& b, Builder& graph);
Term IntegerConv(const Node& node, const Centered& image, const Centered& filter, Builder& graph);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_QUANTIZATION_H_
