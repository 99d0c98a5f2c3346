// What cuDNN's operations compute, on dense arrays.

#ifndef INGOT_TESTS_CUDA_MOCKS_CUDNN_ARITHMETIC_H_
#define INGOT_TESTS_CUDA_MOCKS_CUDNN_ARITHMETIC_H_

#include <algorithm>
#include <array>
#include <numeric>
#include <span>
#include <string_view>
#include <vector>

#include "tests/cuda/mocks/cudnn_descriptor.h"

namespace ingot::mocks {

inline int64_t Count(const Sizes& sizes) {
  return std::reduce(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

// Calls `visit` with each index of a shape, in row-major order.
template <typename Visit>
void ForEachIndex(const Sizes& sizes, const Visit& visit) {
  Sizes index(sizes.size());
  for (int64_t left = Count(sizes); left > 0; --left) {
    visit(index);
    for (size_t axis = sizes.size(); axis-- > 0;) {
      if (++index[axis] < sizes[axis]) break;
      index[axis] = 0;
    }
  }
}

// Dense and row-major. An axis of size 1 takes any index.
struct Array {
  float& operator[](const Sizes& index) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      offset = offset * sizes[axis] + (sizes[axis] == 1 ? 0 : index[axis]);
    }
    return values[offset];
  }

  Sizes sizes;
  std::vector<float> values = std::vector<float>(Count(sizes));
};

// `arrays` are the image, the filter and the result, and it writes the one that is `written`.
void Convolve(const Descriptor& settings, const std::array<Array*, 3>& arrays, Array& written);

// `lengths` are of the rows, the columns and the depth, for each sequence. Each may be empty. What
// lies past the first two is NaN, since cuDNN promises nothing of it. Heads may share `b`.
void Multiply(Array& a, Array& b, std::span<Array> lengths, Array& c);

// An axis may also shrink by a factor, as the heads of a group do.
void Reduce(bool is_max, Array& x, Array& y);

void LoadPages(Array& cache, Array& table, bool is_transposed, Array& y);

float Apply(std::string_view name, float x, float b, float t);

}  // namespace ingot::mocks

#endif  // INGOT_TESTS_CUDA_MOCKS_CUDNN_ARITHMETIC_H_
