#include <cmath>
#include <cstring>
#include <numeric>

#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

Status CheckBits(uint64_t bits) {
  if (bits == 2 || bits == 4 || bits == 8) return {};
  return BadInput("a code has 2, 4 or 8 bits, not {}", bits);
}

Shape WithLastSize(Shape shape, const Dim& size) {
  shape.back() = size;
  return shape;
}

// Code number `position` of those that start at `bytes`.
int CodeAt(const std::byte* bytes, int64_t position, int64_t bits) {
  const int64_t bit = position * bits;
  return (std::to_integer<int>(bytes[bit / 8]) >> (bit % 8)) & ((1 << bits) - 1);
}

float Widen(int code, const HostTensor& scales, const HostTensor& zeros, int64_t block) {
  return (static_cast<float>(code) - static_cast<float>(zeros.Get<double>(block))) *
         static_cast<float>(scales.Get<double>(block));
}

// The floats that a tensor from `quantize` stands for, or else the tensor's own.
std::vector<double> Activations(QuantizedDotOp op, const HostTensor& lhs) {
  std::vector<double> elements;
  if (!op.multiplies_integers()) {
    elements.resize(lhs.count());
    lhs.Read<double>(0, elements);
    return elements;
  }
  const int64_t group = op.group();
  for (int64_t start = 0; start < lhs.count(); start += lhs.sizes().back()) {
    float scale = 0;
    std::memcpy(&scale, &lhs.bytes()[start + group], sizeof scale);
    elements.resize(elements.size() + group);
    for (int64_t place = 0; place < group; ++place) {
      elements.end()[QuantizeOp::ElementAt(place, 32 / op.codes_per_word()) - group] =
          lhs.Get<double>(start + place) * scale;
    }
  }
  return elements;
}

}  // namespace

Result<TensorType> DequantizeOp::InferType() {
  INGOT_RETURN_IF_ERROR(CheckBits(getBits()));
  const Shape& shape = ShapeOf(getCodes());
  if (ElementOf(getCodes()) != kU8 || shape.empty() || !IsFloat(ElementOf(getScales())) ||
      ShapeOf(getScales()) != WithLastSize(shape, 1) ||
      ShapeOf(getZeros()) != ShapeOf(getScales()) || !IsFloat(ElementOf(*this))) {
    return BadInput("makes floats of rows of u8, with a float scale and a zero point for each row");
  }
  return WithShape(*this, WithLastSize(shape, shape.back() * codes_per_byte()));
}

Status DequantizeOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const int64_t length = result.sizes().back();
  const auto bits = static_cast<int64_t>(getBits());
  const std::byte* codes = inputs[0].bytes().data();
  ForEachRange(inputs[1].count(), length, [&](int64_t begin, int64_t end) {
    std::vector<double> row(length);
    for (int64_t block = begin; block < end; ++block) {
      const auto scale = static_cast<float>(inputs[1].Get<double>(block));
      const auto zero = static_cast<float>(inputs[2].Get<double>(block));
      for (int64_t i = 0; i < length; ++i) {
        row[i] = (static_cast<float>(CodeAt(codes, block * length + i, bits)) - zero) * scale;
      }
      result.Write<double>(block * length, row);
    }
  });
  return {};
}

std::vector<ElementSource> DequantizeOp::Reads(const Index& index) {
  const Index block = WithLastSize(index, 0);
  return {{getCodes(), WithLastSize(index, FloorDiv(index.back(), codes_per_byte()))},
          {getScales(), block},
          {getZeros(), block}};
}

Value DequantizeOp::Gradient(GraphBuilder& graph, unsigned operand, Value gradient) {
  const Term slope = operand == 1
                         ? Term(graph, graph.Dequantize(getCodes(), graph.Splat(getScales(), 1),
                                                        getZeros(), 8 / codes_per_byte(), kF32))
                         : -Term(graph, getScales()).As(kF32);
  const Value sums =
      graph.ReduceInPlace(Fn::kAdd, Term(graph, gradient).As(kF32) * slope, {RankOf(gradient) - 1});
  return graph.Cast(sums, ElementOf(getOperand(operand)));
}

ShardingRule DequantizeOp::Sharding() { return ShardingRule::OfRows(*this); }

int64_t QuantizeOp::ElementAt(int64_t place, int64_t bits) {
  const int64_t per_word = 32 / bits;
  return place / per_word * per_word + place % 4 * (per_word / 4) + place % per_word / 4;
}

Result<TensorType> QuantizeOp::InferType() {
  INGOT_RETURN_IF_ERROR(CheckBits(getBits()));
  const Shape& shape = ShapeOf(getInput());
  if (ElementOf(getInput()) != kF32 || shape.empty() || !shape.back().is_constant() ||
      shape.back() == 0 || Mod(shape.back(), 16) != 0) {
    return BadInput("needs rows of f32 whose length is a multiple of 16");
  }
  return TensorType::get(getContext(), kI8, WithLastSize(shape, shape.back() + kTrailerBytes));
}

Status QuantizeOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const int64_t length = inputs[0].sizes().back();
  std::vector<double> row(length);
  for (int64_t number = 0; number * length < inputs[0].count(); ++number) {
    inputs[0].Read<double>(number * length, row);
    double largest = 0;
    for (const double x : row) largest = ApplyFn(Fn::kMax, kF32, largest, std::abs(x));
    const float scale = static_cast<float>(largest) / 127;
    const int64_t start = number * (length + kTrailerBytes);
    int32_t sum = 0;
    for (int64_t place = 0; place < length; ++place) {
      const auto x = static_cast<float>(row[ElementAt(place, static_cast<int64_t>(getBits()))]);
      result.Set(start + place, static_cast<double>(std::nearbyint(x / scale)));
      sum += static_cast<int32_t>(result.Get<int64_t>(start + place));
    }
    std::memcpy(result.mutable_data() + start + length, &scale, sizeof scale);
    std::memcpy(result.mutable_data() + start + length + sizeof scale, &sum, sizeof sum);
  }
  return {};
}

bool QuantizedDotOp::multiplies_integers() { return ElementOf(getLhs()) == kI8; }
int64_t QuantizedDotOp::width() { return ShapeOf(getCodes())[2].constant(); }
int64_t QuantizedDotOp::depth() { return ShapeOf(getCodes())[1].constant() * codes_per_word(); }
int64_t QuantizedDotOp::block() { return depth() / ShapeOf(getScales())[1].constant(); }

int64_t QuantizedDotOp::group() {
  return ShapeOf(getLhs()).back().constant() - QuantizeOp::kTrailerBytes;
}

Result<TensorType> QuantizedDotOp::InferType() {
  INGOT_RETURN_IF_ERROR(CheckBits(getBits()));
  const Shape& codes = ShapeOf(getCodes());
  const Shape& scales = ShapeOf(getScales());
  if (ElementOf(getCodes()) != kU8 || codes.size() != 4 || scales.size() != 3 || !IsStatic(codes) ||
      !IsStatic(scales) || Product(codes) == 0 || codes[3] != 4 || scales[1] == 0 ||
      scales != Shape{codes[0], scales[1], codes[2]} || ShapeOf(getZeros()) != scales ||
      Mod(depth(), 16 * scales[1]) != 0) {
    return BadInput("needs panels of codes, scales and zero points, in blocks of 16 or a multiple");
  }
  const Dims lhs = ShapeOf(getLhs());
  const size_t summed = multiplies_integers() ? 2 : 1;
  bool fits = lhs.size() >= summed && IsStatic(lhs.last(summed)) && RankOf(*this) > 0 &&
              IsFloat(ElementOf(*this)) && CeilDiv(ShapeOf(*this).back(), width()) == codes[0];
  if (fits && multiplies_integers()) {
    fits = group() > 0 && block() % group() == 0 && lhs.end()[-2] * group() == depth();
  } else if (fits) {
    fits = IsFloat(ElementOf(getLhs())) && lhs.back() == depth();
  }
  if (!fits) return BadInput("cannot multiply {} by these panels", ToString(TypeOf(getLhs())));
  return WithShape(*this, Join({lhs.first(lhs.size() - summed), Shape{ShapeOf(*this).back()}}));
}

Status QuantizedDotOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const std::vector<double> lhs = Activations(*this, inputs[0]);
  const int64_t columns = result.sizes().back();
  const int64_t per_word = codes_per_word();
  const int64_t per_block = block();
  const int64_t across = width();
  std::vector<double> weights(depth());
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t top = column / across * std::ssize(weights);
    for (int64_t k = 0; k < std::ssize(weights); ++k) {
      const int64_t word = (top + k) / per_word * across + column % across;
      const int code = CodeAt(&inputs[1].bytes()[4 * word], k % per_word, 32 / per_word);
      weights[k] =
          Widen(code, inputs[2], inputs[3], (top + k) / per_block * across + column % across);
    }
    for (int64_t row = 0; row * columns < result.count(); ++row) {
      result.Set(row * columns + column, std::inner_product(weights.begin(), weights.end(),
                                                            &lhs[row * weights.size()], 0.0));
    }
  }
  return {};
}

}  // namespace ingot
