// The block formats of GGUF files, as DequantizePacked names them.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_GGUF_BLOCKS_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_GGUF_BLOCKS_H_

#include <string_view>

#include "compiler/frontend/builder/builder.h"

namespace ingot::frontend::onnx {

// The f32 tensor of `shape` that a vector of bytes stands for.
Value DecodeGguf(std::string_view format, Value bytes, const Shape& shape, Builder& graph);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_GGUF_BLOCKS_H_
