#include "tests/cuda/mocks/cudnn_arithmetic.h"

#include <cmath>

#include "tests/cuda/mocks/rules.h"

namespace ingot::mocks {

void Convolve(const Descriptor& settings, const std::array<Array*, 3>& arrays, Array& written) {
  const auto& [x, w, y] = arrays;
  const Sizes& low = settings.words.at(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  const Sizes& strides = settings.words.at(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  const Sizes& dilations = settings.words.at(CUDNN_ATTR_CONVOLUTION_DILATIONS);
  const Sizes window(w->sizes.begin() + 2, w->sizes.end());
  const int64_t taps = Count(window);
  const int64_t pixels = Count(x->sizes) / x->sizes[0] / x->sizes[1];
  const int64_t depth = w->sizes[1];
  const int64_t filters_per_group = w->sizes[0] / (x->sizes[1] / depth);
  std::vector<double> sums(written.values.size());
  int64_t result = 0;
  ForEachIndex(y->sizes, [&](const Sizes& out) {
    const int64_t image = (out[0] * x->sizes[1] + out[1] / filters_per_group * depth) * pixels;
    int64_t filter = out[1] * depth * taps;
    ForEachIndex(window, [&](const Sizes& tap) {
      int64_t pixel = 0;
      bool inside = true;
      for (size_t axis = 0; axis < tap.size(); ++axis) {
        const int64_t at = out[axis + 2] * strides[axis] + tap[axis] * dilations[axis] - low[axis];
        inside = inside && at >= 0 && at < x->sizes[axis + 2];
        pixel = pixel * x->sizes[axis + 2] + at;
      }
      for (int64_t c = 0; inside && c < depth; ++c) {
        const int64_t in_image = image + c * pixels + pixel;
        const int64_t in_filter = filter + c * taps;
        if (&written == y) sums[result] += double{x->values[in_image]} * w->values[in_filter];
        if (&written == x) sums[in_image] += double{y->values[result]} * w->values[in_filter];
        if (&written == w) sums[in_filter] += double{y->values[result]} * x->values[in_image];
      }
      ++filter;
    });
    ++result;
  });
  std::ranges::copy(sums, written.values.begin());
}

void Multiply(Array& a, Array& b, std::span<Array> lengths, Array& c) {
  ForEachIndex(c.sizes, [&](const Sizes& out) {
    const auto length = [&](size_t which, int64_t most) {
      const auto given =
          lengths[which].sizes.empty() ? most : static_cast<int64_t>(lengths[which].values[out[0]]);
      Require(given >= 1 && given <= most, "a length of {} is not from 1 to {}", given, most);
      return given;
    };
    const float* row = &a[{out[0], out[1], out[2], 0}];
    const float* column = &b[{out[0], out[1] / (a.sizes[1] / b.sizes[1]), 0, out[3]}];
    double sum = 0;
    // A kernel may well read its last tile whole, and give the rest of it weights of zero.
    const int64_t depth = length(2, a.sizes[3]);
    for (int64_t i = 0; i < std::min((depth + 63) / 64 * 64, a.sizes[3]); ++i)
      sum += (i < depth ? double{row[i]} : 0) * column[i * b.sizes[3]];
    c[out] = out[2] < length(0, c.sizes[2]) && out[3] < length(1, c.sizes[3]) ? sum : NAN;
  });
}

void Reduce(bool is_max, Array& x, Array& y) {
  std::ranges::fill(y.values, is_max ? -INFINITY : 0);
  ForEachIndex(x.sizes, [&](const Sizes& at) {
    Sizes place = at;
    for (size_t axis = 0; axis < at.size(); ++axis) place[axis] /= x.sizes[axis] / y.sizes[axis];
    y[place] = is_max ? std::max(y[place], x[at]) : y[place] + x[at];
  });
}

void LoadPages(Array& cache, Array& table, bool is_transposed, Array& y) {
  ForEachIndex(y.sizes, [&](const Sizes& at) {
    const int64_t key = at[is_transposed ? 3 : 2];
    const auto page = static_cast<int64_t>(table[{at[0], 0, key / cache.sizes[2], 0}]);
    Require(page >= 0 && page < cache.sizes[0], "a page table holds {}", page);
    y[at] = cache[{page, at[1], key % cache.sizes[2], at[is_transposed ? 2 : 3]}];
  });
}

float Apply(std::string_view name, float x, float b, float t) {
  if (name == "add") return x + b;
  if (name == "sub") return x - b;
  if (name == "mul") return x * b;
  if (name == "div") return x / b;
  if (name == "exp") return std::exp(x);
  if (name == "log") return std::log(x);
  if (name == "less") return static_cast<float>(x < b);
  if (name == "least") return static_cast<float>(x >= b);
  if (name == "and") return static_cast<float>(x != 0 && b != 0);
  if (name == "select") return t != 0 ? x : b;
  return std::max(x, 0.0F);
}

}  // namespace ingot::mocks
