#include "runtime/data/padding.h"

#include <algorithm>
#include <map>
#include <string_view>

namespace ingot::data {
namespace {

void CopyInto(std::span<const std::byte> from, Sizes shape, std::span<std::byte> to, Sizes room) {
  if (from.empty()) return;
  if (shape.empty() || std::ranges::equal(shape.subspan(1), room.subspan(1))) {
    std::ranges::copy(from, to.begin());
    return;
  }
  const size_t from_step = from.size() / shape[0];
  const size_t to_step = to.size() / room[0];
  for (int64_t i = 0; i < shape[0]; ++i) {
    CopyInto(from.subspan(i * from_step, from_step), shape.subspan(1),
             to.subspan(i * to_step, to_step), room.subspan(1));
  }
}

bool StartsOrEndsWithRun(const Sample& sequence) {
  constexpr int64_t kRun = 3;
  if (sequence.shape.front() < kRun) return false;
  const std::span data(sequence.data);
  const size_t step = data.size() / sequence.shape.front();
  const auto is_run = [&](std::span<const std::byte> end) {
    return std::ranges::equal(end.subspan(step), end.first(end.size() - step));
  };
  return is_run(data.first(kRun * step)) || is_run(data.last(kRun * step));
}

}  // namespace

Shape ShapeToHold(std::span<const Sample> samples) {
  Shape shape = samples.front().shape;
  for (const Sample& sample : samples) {
    std::ranges::transform(shape, sample.shape, shape.begin(), std::ranges::max);
  }
  return shape;
}

Status Pad(std::span<const Sample> samples, Sizes shape, double padding,
           std::span<std::byte> rows) {
  const ElementType type = samples.front().type;
  std::vector<std::byte> filler(ByteSize(type));
  INGOT_RETURN_IF_ERROR(
      Convert({ElementType::kF64, std::as_bytes(std::span(&padding, 1))}, type, filler));
  const size_t row_bytes = rows.size() / samples.size();
  for (const Sample& sample : samples) {
    const std::span<std::byte> row = rows.first(row_bytes);
    for (size_t at = 0; sample.data.size() < row_bytes && at < row_bytes; at += filler.size()) {
      std::ranges::copy(filler, &row[at]);
    }
    CopyInto(sample.data, sample.shape, row, shape);
    rows = rows.subspan(row_bytes);
  }
  return {};
}

bool MayBePadded(std::span<const Sample> sequences) {
  // Some texts do end in a row of dots.
  constexpr int64_t kOneIn = 8;
  const auto is_like_first = [&](const Sample& each) { return each.shape == sequences[0].shape; };
  return std::ranges::all_of(sequences, is_like_first) ||
         std::ranges::count_if(sequences, StartsOrEndsWithRun) * kOneIn > std::ssize(sequences);
}

Status CheckSizesAgree(std::span<const Feature> features, std::span<const Shape> shapes) {
  std::map<std::string_view, std::pair<const Feature*, int64_t>> known;
  for (size_t i = 0; i < features.size(); ++i) {
    const std::vector<std::string>& names = features[i].size_names;
    for (size_t axis = 0; names.size() == shapes[i].size() && axis < names.size(); ++axis) {
      if (names[axis].empty()) continue;
      const auto [other, size] =
          known.try_emplace(names[axis], &features[i], shapes[i][axis]).first->second;
      if (size == shapes[i][axis]) continue;
      return BadInput(
          "'{}' has the length {} and '{}' has {}, where the model takes one length for both",
          other->key, size, features[i].key, shapes[i][axis]);
    }
  }
  return {};
}

}  // namespace ingot::data
