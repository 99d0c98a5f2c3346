// Parses the equation of an Einsum.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_EINSUM_EQUATION_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_EINSUM_EQUATION_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::frontend::onnx {

// A character for each axis. Those that an ellipsis covers get characters that are not letters.
struct EinsumEquation {
  std::vector<std::string> inputs;
  std::string output;
};

// Rejects an equation that is malformed or does not suit operands of these ranks.
EinsumEquation ParseEinsumEquation(std::string_view text, std::span<const int64_t> ranks);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_EINSUM_EQUATION_H_
