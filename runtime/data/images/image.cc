#include "runtime/data/images/image.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace ingot::data {
namespace {

struct Strides {
  explicit Strides(const ImageShape& shape)
      : channel(shape.channels_first ? shape.height * shape.width : 1),
        column(shape.channels_first ? 1 : shape.channels),
        row(shape.width * column) {}

  int64_t channel;
  int64_t column;
  int64_t row;
};

template <typename T>
void CopyLine(const T* __restrict from, int64_t from_step, float* __restrict to, int64_t to_step,
              int64_t count) {
  // Inlined with constant steps, the loop becomes vector code.
  const auto copy = [&](int64_t source_step, int64_t target_step) __attribute__((always_inline)) {
    for (int64_t i = 0; i < count; ++i) to[i * target_step] = from[i * source_step];
  };
  if (from_step == 1 && to_step == 1) return copy(1, 1);
  if (from_step == -1 && to_step == 1) return copy(-1, 1);
  if (from_step == 3 && to_step == 1) return copy(3, 1);
  if (from_step == -3 && to_step == 1) return copy(-3, 1);
  copy(from_step, to_step);
}

template <typename T>
void Crop(const T* pixels, const Strides& from, const Window& window, const ImageShape& shape,
          float* target) {
  const Strides to(shape);
  const auto top = static_cast<int64_t>(window.top);
  const int64_t first_column =
      static_cast<int64_t>(window.left) + (window.flip ? shape.width - 1 : 0);
  const int64_t step = window.flip ? -from.column : from.column;
  for (int64_t y = 0; y < shape.height; ++y) {
    const T* const row = pixels + (top + y) * from.row + first_column * from.column;
    if (step == shape.channels && to.column == shape.channels) {
      CopyLine(row, 1, target + y * to.row, 1, to.row);
      continue;
    }
    for (int64_t c = 0; c < shape.channels; ++c) {
      CopyLine(row + c * from.channel, step, target + y * to.row + c * to.channel, to.column,
               shape.width);
    }
  }
}

// The two pixels along one axis between which a resized pixel lies.
struct Tap {
  Tap(double index, double resized, int64_t original, int64_t stride, bool takes_nearest) {
    const double centre = (index + 0.5) * original / resized;
    const double at =
        std::clamp(takes_nearest ? std::floor(centre) : centre - 0.5, 0.0, original - 1.0);
    const auto whole = static_cast<int64_t>(at);
    before = whole * stride;
    after = takes_nearest ? before : std::min(whole + 1, original - 1) * stride;
    fraction = static_cast<float>(at - whole);
  }

  float Blend(float first, float second) const { return first + (second - first) * fraction; }

  int64_t before;
  int64_t after;
  float fraction;
};

template <typename T>
void Resize(const T* pixels, const ImageShape& original, const Window& window,
            const ImageShape& shape, float* target) {
  const Strides from(original);
  const Strides to(shape);
  std::vector<Tap> columns;
  for (int64_t x = 0; x < shape.width; ++x) {
    columns.emplace_back(window.left + x, window.width, original.width, from.column,
                         window.takes_nearest);
  }
  if (window.flip) std::ranges::reverse(columns);

  // Two rows are blended first, which is contiguous work. Interleaved channels share the result.
  std::vector<float> blended(from.row);
  for (int64_t y = 0; y < shape.height; ++y) {
    const Tap rows(window.top + y, window.height, original.height, from.row, window.takes_nearest);
    for (int64_t c = 0; c < shape.channels; ++c) {
      if (c == 0 || original.channels_first) {
        const T* const plane = pixels + c * from.channel;
        for (int64_t i = 0; i < from.row; ++i) {
          blended[i] = rows.Blend(plane[rows.before + i], plane[rows.after + i]);
        }
      }
      const float* const line = &blended[original.channels_first ? 0 : c];
      float* const out = target + y * to.row + c * to.channel;
      for (int64_t x = 0; x < shape.width; ++x) {
        out[x * to.column] = columns[x].Blend(line[columns[x].before], line[columns[x].after]);
      }
    }
  }
}

}  // namespace

Shape ImageShape::sizes() const {
  return channels_first ? Shape{channels, height, width} : Shape{height, width, channels};
}

void Render(const ImageView& image, const Window& window, const ImageShape& shape, float* to) {
  std::visit(
      [&](const auto* pixels) {
        if (window.height == image.shape.height && window.width == image.shape.width &&
            window.top == std::floor(window.top) && window.left == std::floor(window.left)) {
          Crop(pixels, Strides(image.shape), window, shape, to);
        } else {
          Resize(pixels, image.shape, window, shape, to);
        }
      },
      image.pixels);
}

void Normalize(std::span<float> values, std::span<const float> mean, float scale) {
  if (mean.size() <= 1) {
    const float offset = mean.empty() ? 0 : mean[0];
    if (offset == 0 && scale == 1) return;
    for (float& value : values) value = (value - offset) * scale;
    return;
  }
  for (; !values.empty(); values = values.subspan(mean.size())) {
    for (size_t i = 0; i < mean.size(); ++i) values[i] = (values[i] - mean[i]) * scale;
  }
}

void Divide(std::span<float> values, std::span<const float> divisors) {
  for (; !divisors.empty() && !values.empty(); values = values.subspan(divisors.size())) {
    for (size_t i = 0; i < divisors.size(); ++i) values[i] /= divisors[i];
  }
}

}  // namespace ingot::data
