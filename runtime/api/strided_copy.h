// Makes a dense, row-major copy of a tensor that has any strides.

#ifndef INGOT_RUNTIME_API_STRIDED_COPY_H_
#define INGOT_RUNTIME_API_STRIDED_COPY_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot::api {

// `from` is the first element. The strides count elements, and may be zero or negative. An element
// has 1, 2, 4 or 8 bytes, and the tensor has at least one.
void CopyStrided(const std::byte* from, std::span<const int64_t> shape, const int64_t* strides,
                 size_t element_bytes, std::byte* to);

}  // namespace ingot::api

#endif  // INGOT_RUNTIME_API_STRIDED_COPY_H_
