// Codes of 4 bits stand for -8 to 7, so a scale's sign can put a block's largest weight on the
// longer side. llama.cpp's Q4_0 puts it at exactly -8. This tries several places near that, fits a
// scale to each set of codes by least squares, and keeps the best. Large weights count for more
// in that fit, since a plain one would shrink them, and a model's results depend on them most.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "ops/ops.h"

namespace ingot {
namespace {

constexpr std::array kPlaces = {-6.8F, -7.2F, -7.5F, -7.8F, -8.0F, -8.3F, -8.6F, -9.0F};
constexpr auto kZero = static_cast<float>(RoundBlocksOp::kZero);

// The nearest code, less the zero point. NaN gives the least.
float StepsOf(float number) {
  const float code = std::min(std::max(0.0F, number + kZero + 0.5F), 2 * kZero - 1);
  return static_cast<float>(static_cast<int>(code)) - kZero;
}

// It is not finite if any weight is not.
float BestScale(std::span<const double> block) {
  double peak = 0;
  double energy = 0;
  for (const double weight : block) {
    if (!std::isfinite(weight)) return NAN;
    if (std::abs(weight) > std::abs(peak)) peak = weight;
    energy += weight * weight;
  }
  if (peak == 0) return 0;
  const auto mean = static_cast<float>(energy / peak / peak / static_cast<double>(block.size()));
  std::array<float, kPlaces.size()> products{};
  std::array<float, kPlaces.size()> squares{};
  for (const double weight : block) {
    const auto unit = static_cast<float>(weight * (1 / peak));
    const float importance = mean + unit * unit;
#pragma clang loop vectorize(enable) unroll(disable)
    for (size_t i = 0; i < kPlaces.size(); ++i) {
      const float steps = StepsOf(unit * kPlaces[i]);
      products[i] += importance * steps * unit;
      squares[i] += importance * steps * steps;
    }
  }
  const size_t best =
      std::ranges::max(llvm::to_vector<kPlaces.size()>(llvm::seq(kPlaces.size())), {},
                       [&](size_t i) { return products[i] * products[i] / squares[i]; });
  return static_cast<float>(peak * products[best] / squares[best]);
}

void RoundBlock(std::span<const double> block, std::byte* bytes) {
  const float exact = BestScale(block);
  const uint32_t scale = (std::bit_cast<uint32_t>(exact) + 0x8000) >> 16;
  const double inverse = 1.0 / std::bit_cast<float>(scale << 16);
  const auto code = [&](double weight) {
    return static_cast<int>(StepsOf(static_cast<float>(weight * inverse)) + kZero);
  };
  for (size_t i = 0; i < block.size(); i += 2) {
    *bytes++ = static_cast<std::byte>(code(block[i]) | code(block[i + 1]) << 4);
  }
  bytes[0] = static_cast<std::byte>(scale);
  bytes[1] = static_cast<std::byte>(scale >> 8);
}

}  // namespace

Result<TensorType> RoundBlocksOp::InferType() {
  Shape shape = ShapeOf(getInput());
  if (ElementOf(getInput()) != ElementType::kF32 || shape.empty() || !shape.back().is_constant() ||
      Mod(shape.back(), 2) != 0) {
    return BadInput("takes rows of f32, of a fixed and even length");
  }
  shape.back() = FloorDiv(shape.back(), 2) + kScaleBytes;
  return TensorType::get(getContext(), ElementType::kU8, shape);
}

Status RoundBlocksOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const int64_t length = inputs[0].sizes().back();
  const int64_t bytes = result.sizes().back();
  ForEachRange(result.count() / bytes, length, [&](int64_t begin, int64_t end) {
    std::vector<double> block(length);
    for (int64_t row = begin; row < end; ++row) {
      inputs[0].Read<double>(row * length, block);
      RoundBlock(block, result.mutable_data() + row * bytes);
    }
  });
  return {};
}

}  // namespace ingot
