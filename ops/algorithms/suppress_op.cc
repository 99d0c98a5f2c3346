#include <algorithm>
#include <array>

#include "ops/ops.h"

namespace ingot {
namespace {

using Box = std::array<float, 4>;

float Area(const Box& box) {
  return std::max(box[2] - box[0], 0.0F) * std::max(box[3] - box[1], 0.0F);
}

float IntersectionOverUnion(const Box& a, const Box& b) {
  const float shared = Area(
      {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]), std::min(a[3], b[3])});
  return shared / (Area(a) + Area(b) - shared);
}

}  // namespace

Result<TensorType> SuppressOp::InferType() {
  const Shape& boxes = ShapeOf(getBoxes());
  const Shape& lists = ShapeOf(getCandidates());
  if (ElementOf(getBoxes()) != ElementType::kF32 || boxes.size() != 3 || boxes[2] != 4) {
    return BadInput("the boxes must be f32[images, n, 4], not {}", ToString(getBoxes().getType()));
  }
  if (ElementOf(getCandidates()) != ElementType::kI64 || lists.size() != 3 ||
      lists[0] != boxes[0] || getType().shape().size() != 3) {
    return BadInput("the candidates and the result must be i64[{}, lists, length]",
                    boxes[0].ToString());
  }
  if (ElementOf(getThreshold()) != ElementType::kF32 || RankOf(getThreshold()) != 0) {
    return BadInput("the threshold must be an f32 scalar");
  }
  return WithShape(getCandidates(), {lists[0], lists[1], getType().shape()[2]});
}

Status SuppressOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  const int64_t count = inputs[0].sizes()[1];
  const Sizes& lists = inputs[1].sizes();
  const int64_t most = result.sizes()[2];
  for (int64_t i = 0; i < result.count(); ++i) result.Set(i, int64_t{-1});
  for (int64_t list = 0; list < lists[0] * lists[1]; ++list) {
    std::vector<Box> kept;
    for (int64_t i = 0; i < lists[2] && std::ssize(kept) < most; ++i) {
      const auto position = inputs[1].Get<int64_t>(list * lists[2] + i);
      if (position < 0 || position >= count) break;
      Box box;
      for (int64_t side = 0; side < 4; ++side) {
        const int64_t place = (list / lists[1] * count + position) * 4 + side;
        box[side] = static_cast<float>(inputs[0].Get<double>(place));
      }
      const auto overlaps = [&](const Box& other) {
        return IntersectionOverUnion(box, other) > inputs[2].Get<double>(0);
      };
      if (std::ranges::any_of(kept, overlaps)) continue;
      result.Set(list * most + std::ssize(kept), position);
      kept.push_back(box);
    }
  }
  return {};
}

ShardingRule SuppressOp::Sharding() {
  return ShardingRule::AlongAxes(*this, Dims(ShapeOf(*this)).first(1));
}

}  // namespace ingot
