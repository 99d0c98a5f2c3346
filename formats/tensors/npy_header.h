// The start of a .npy file: a magic string, a version, and a Python dictionary that describes the
// array.

#ifndef INGOT_FORMATS_TENSORS_NPY_HEADER_H_
#define INGOT_FORMATS_TENSORS_NPY_HEADER_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/shapes/element_type.h"
#include "base/status.h"

namespace ingot {

struct NpyHeader {
  ElementType type = ElementType::kF32;
  std::vector<int64_t> shape;
  bool big_endian = false;
  bool column_major = false;
  size_t data_offset = 0;
};

Result<NpyHeader> ParseNpyHeader(std::string_view file);

// Everything that comes before the data of a little-endian, row-major array.
std::string FormatNpyHeader(ElementType type, std::span<const int64_t> shape);

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORS_NPY_HEADER_H_
