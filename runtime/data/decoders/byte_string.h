// What a byte string in a record holds. It does not say, so it is read only where its contents, its
// length and the input leave no doubt, or where the user has said how.

#ifndef INGOT_RUNTIME_DATA_DECODERS_BYTE_STRING_H_
#define INGOT_RUNTIME_DATA_DECODERS_BYTE_STRING_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "runtime/data/feature.h"
#include "runtime/data/value.h"

namespace ingot::data {

// One way in which an input could take it.
struct Interpretation {
  ElementType type;
  Shape shape;
};

// What the result refers to, beside the string.
struct ParsedBytes {
  std::vector<double> numbers;
  Shape shape;
};

// Gives the numbers of a serialised tensor or of text, or else the first of `interpretations` that
// has the string's length. A value that is no byte string, or that fits none, stays as it is.
Result<Value> ReadByteString(const Value& value, const Feature& feature,
                             std::span<const Interpretation> interpretations, ParsedBytes& memory);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_DECODERS_BYTE_STRING_H_
