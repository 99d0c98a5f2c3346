// The JSON at the start of a safetensors file:
//
//   {"__metadata__": {"step": "7"}, "w": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}

#ifndef INGOT_FORMATS_TENSORS_SAFETENSORS_HEADER_H_
#define INGOT_FORMATS_TENSORS_SAFETENSORS_HEADER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/tensors/safetensors.h"

namespace ingot {

struct SafetensorsHeader {
  struct Entry {
    std::string name;
    ElementType type = ElementType::kF32;
    std::vector<int64_t> shape;
    uint64_t begin = 0;  // In bytes, from the end of the header.
    uint64_t end = 0;
  };

  std::vector<Entry> entries;
  SafetensorsMetadata metadata;
};

Result<SafetensorsHeader> ParseSafetensorsHeader(std::string_view text);

// Padded with spaces to a multiple of the widest element.
Result<std::string> FormatSafetensorsHeader(const SafetensorsHeader& header);

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORS_SAFETENSORS_HEADER_H_
