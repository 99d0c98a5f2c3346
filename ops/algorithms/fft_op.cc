#include <bit>
#include <complex>
#include <numbers>

#include "ops/graph_builder.h"

namespace ingot {
namespace {

using Signal = std::vector<std::complex<double>>;

Signal Transform(const Signal& signal) {
  const size_t half = signal.size() / 2;
  if (half == 0) return signal;
  std::array<Signal, 2> parts;
  for (size_t j = 0; j < signal.size(); ++j) parts[j % 2].push_back(signal[j]);
  const Signal even = Transform(parts[0]);
  const Signal odd = Transform(parts[1]);
  Signal result(signal.size());
  for (size_t k = 0; k < half; ++k) {
    const double angle = -std::numbers::pi * static_cast<double>(k) / static_cast<double>(half);
    const std::complex<double> turned = odd[k] * std::polar(1.0, angle);
    result[k] = even[k] + turned;
    result[k + half] = even[k] - turned;
  }
  return result;
}

Status CheckLength(int64_t length) {
  if (length >= FftOp::kShortest && std::has_single_bit(static_cast<uint64_t>(length))) return {};
  return BadInput("the length {} is not a power of two from {} on", length, FftOp::kShortest);
}

}  // namespace

Result<TensorType> FftOp::InferType() {
  const Shape& shape = ShapeOf(getInput());
  if (ElementOf(getInput()) != ElementType::kF64 || shape.size() != 3 || shape[1] != 2) {
    return BadInput("needs f64[rows, 2, n], not {}", ToString(getInput().getType()));
  }
  if (shape[2].is_constant()) INGOT_RETURN_IF_ERROR(CheckLength(shape[2].constant()));
  return getInput().getType();
}

Dim FftOp::Stages() {
  const Dim& length = ShapeOf(getInput())[2];
  Dim stages = 0;
  for (int64_t half = 1; half <= length.range().max / 2; half *= 2) {
    stages = stages + Min(FloorDiv(length, 2 * half), 1);
  }
  return stages;
}

Status FftOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const int64_t length = result.sizes()[2];
  INGOT_RETURN_IF_ERROR(CheckLength(length));
  for (int64_t real = 0; real < result.count(); real += 2 * length) {
    const int64_t imaginary = real + length;
    Signal signal;
    for (int64_t j = 0; j < length; ++j) {
      signal.emplace_back(inputs[0].Get<double>(real + j), inputs[0].Get<double>(imaginary + j));
    }
    signal = Transform(signal);
    for (int64_t k = 0; k < length; ++k) {
      result.Set(real + k, signal[k].real());
      result.Set(imaginary + k, signal[k].imag());
    }
  }
  return {};
}

// The transform's adjoint is its inverse, times n.
mlir::Value FftOp::Gradient(GraphBuilder& graph, unsigned, mlir::Value gradient) {
  return graph.Reverse(graph.Fft(graph.Reverse(gradient, 1)), 1);
}

ShardingRule FftOp::Sharding() {
  return ShardingRule::AlongAxes(*this, Dims(ShapeOf(*this)).first(1));
}

}  // namespace ingot
