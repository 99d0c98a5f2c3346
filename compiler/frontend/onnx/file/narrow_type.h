// The element types that ONNX has below 16 bits and the graph lacks. A tensor of one is carried in
// a wider type that holds all its values exactly, so only a conversion to it has any work to do.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_FILE_NARROW_TYPE_H_
#define INGOT_COMPILER_FRONTEND_ONNX_FILE_NARROW_TYPE_H_

#include <cstdint>
#include <string_view>

#include "ops/evaluator/host_tensor.h"

namespace ingot::frontend::onnx {

struct NarrowType {
  enum class Kind : uint8_t {
    kSigned,
    kUnsigned,
    kIeee,        // The highest exponent holds the infinities and NaN.
    kTopNan,      // Only the highest magnitude is NaN.
    kZeroNan,     // The code of -0 is NaN.
    kFinite,      // Every code is a number.
    kPowerOfTwo,  // An exponent alone, of which the highest is NaN.
  };

  int64_t number;  // ONNX's.
  std::string_view name;
  Kind kind;
  int bits;
  double lowest;
  double highest;
  int mantissa_bits = 0;
  int exponent_bias = 0;

  bool is_integer() const { return kind == Kind::kSigned || kind == Kind::kUnsigned; }
  ElementType carrier() const;
  int64_t BytesFor(int64_t elements) const { return (elements * bits + 7) / 8; }
  double Decode(int code) const;
  // Fills `carried` from bytes that hold their first element in their lowest bits.
  void Unpack(const HostTensor& packed, HostTensor& carried) const;
};

// Null if the type is not a narrow one.
const NarrowType* FindNarrowType(int64_t number);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_FILE_NARROW_TYPE_H_
