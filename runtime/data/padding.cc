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
