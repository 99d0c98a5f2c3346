// Elements of the types that the libraries' mocks compute with.

#ifndef INGOT_TESTS_CUDA_MOCKS_ELEMENTS_H_
#define INGOT_TESTS_CUDA_MOCKS_ELEMENTS_H_

#include <bit>
#include <cmath>
#include <cstdint>

namespace ingot::mocks {

enum class Element : uint8_t { kF32, kF16, kBF16, kI8, kI32, kBool };

inline int64_t SizeOf(Element type) {
  if (type == Element::kI8 || type == Element::kBool) return 1;
  return type == Element::kF32 || type == Element::kI32 ? 4 : 2;
}

// To the nearest float whose lowest `dropped` bits are zero.
inline float RoundOff(float value, int dropped) {
  if (std::isnan(value)) return NAN;
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t half = (1U << (dropped - 1)) - 1 + (bits >> dropped & 1);
  return std::bit_cast<float>((bits + half) >> dropped << dropped);
}

inline float RoundToTf32(float value) { return RoundOff(value, 13); }

inline float Load(Element type, const void* data, int64_t index) {
  if (type == Element::kI8) return static_cast<const int8_t*>(data)[index];
  if (type == Element::kI32) return static_cast<float>(static_cast<const int32_t*>(data)[index]);
  if (type == Element::kF32) return static_cast<const float*>(data)[index];
  if (type == Element::kF16) return static_cast<const _Float16*>(data)[index];
  return std::bit_cast<float>(uint32_t{static_cast<const uint16_t*>(data)[index]} << 16);
}

inline void Store(Element type, void* data, int64_t index, double exact) {
  const auto value = static_cast<float>(exact);
  if (type == Element::kI32) {
    static_cast<int32_t*>(data)[index] = static_cast<int32_t>(exact);
  } else if (type == Element::kF32) {
    static_cast<float*>(data)[index] = value;
  } else if (type == Element::kF16) {
    static_cast<_Float16*>(data)[index] = static_cast<_Float16>(value);
  } else {
    static_cast<uint16_t*>(data)[index] = std::bit_cast<uint32_t>(RoundOff(value, 16)) >> 16;
  }
}

inline float RoundTo(Element type, float value) {
  if (type == Element::kF16) return static_cast<_Float16>(value);
  return type == Element::kBF16 ? RoundOff(value, 16) : value;
}

}  // namespace ingot::mocks

#endif  // INGOT_TESTS_CUDA_MOCKS_ELEMENTS_H_
