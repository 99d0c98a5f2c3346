// tf.train.Example, the protocol buffer in the records of a data set.
//
// It is parsed by hand because that is faster, as it builds no message. On an AMD EPYC, upb took
// this many times as long for a record, with its strings aliased and its arena on the stack: 2.9
// for 40 scalar features, 2.7 for an encoded image, 1.8 for 512 tokens with a mask, and 1.6 for
// 3072 floats.

#ifndef INGOT_FORMATS_TENSORFLOW_EXAMPLE_H_
#define INGOT_FORMATS_TENSORFLOW_EXAMPLE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/shapes/element_type.h"
#include "base/status.h"

namespace ingot {

struct ExampleFeature {
  std::string_view name;
  std::span<const std::byte> message;  // For ParseFeature.
};

// The features refer to `example`. Where a name repeats, the last one counts.
Result<std::vector<ExampleFeature>> ParseExample(std::span<const std::byte> example);

// At most one of these has anything in it.
struct FeatureLists {
  std::vector<std::span<const std::byte>> strings;
  std::vector<float> floats;
  std::vector<int64_t> integers;
};

// Replaces what `lists` holds, and keeps its memory. The strings refer to `message`.
Status ParseFeature(std::span<const std::byte> message, FeatureLists& lists);

// What tf.io.serialize_tensor makes of a tensor of numbers.
struct SerializedTensor {
  ElementType type = ElementType::kF32;
  std::vector<int64_t> shape;
  std::span<const std::byte> data;  // Within the message, at any alignment.
};

// Nothing unless the bytes are exactly such a message, with as much data as its shape takes.
std::optional<SerializedTensor> ParseSerializedTensor(std::span<const std::byte> message);

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORFLOW_EXAMPLE_H_
