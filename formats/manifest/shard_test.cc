#include "formats/manifest/shard.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace ingot {
namespace {

using manifest::Split;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The positions in the whole of the elements that the shard holds.
std::vector<int32_t> Held(const Shard& shard) {
  std::vector<int32_t> whole(shard.whole_bytes() / 4);
  std::iota(whole.begin(), whole.end(), 0);
  std::vector<int32_t> held(shard.bytes() / 4);
  shard.Take(reinterpret_cast<std::byte*>(whole.data()), reinterpret_cast<std::byte*>(held.data()));
  return held;
}

// The definition, one element at a time.
bool Holds(int64_t position, std::span<const int64_t> shape, std::span<const Split> splits,
           const Mesh& mesh, int64_t rank) {
  return std::ranges::all_of(splits, [&](const Split& split) {
    std::vector<SubAxisId> sub_axes;
    for (const Split& other : splits) {
      if (other.axis == split.axis && other.stride == split.stride &&
          other.extent == split.extent) {
        sub_axes.push_back(other.sub_axis);
      }
    }
    int64_t index = position;
    for (size_t axis = split.axis + 1; axis < shape.size(); ++axis) index /= shape[axis];
    const int64_t extent = split.extent == 0 ? shape[split.axis] / split.stride : split.extent;
    const int64_t row = index % shape[split.axis] / split.stride % extent;
    const Block block = BlockOf(extent, mesh, sub_axes, rank);
    return row >= block.begin && row < block.begin + block.size;
  });
}

TEST(ShardTest, TakesInterleavedHeads) {
  const std::vector<Split> splits = {{.axis = 0, .stride = 2, .extent = 3, .sub_axis = 0}};
  const Shard shard = *Shard::Of(ElementType::kI32, {{12}}, splits, Mesh({{"model", 2}}), 1);
  EXPECT_THAT(Held(shard), ElementsAre(4, 5, 10, 11));
  EXPECT_FALSE(shard.is_contiguous());
}

TEST(ShardTest, RowsAreContiguous) {
  const Shard shard = *Shard::Of(ElementType::kI32, {{5, 2}}, {{Split{}}}, Mesh({{"data", 2}}), 1);
  EXPECT_THAT(shard.shape(), ElementsAre(2, 2));
  EXPECT_TRUE(shard.is_contiguous());
  EXPECT_EQ(shard.offset(), 24);
}

TEST(ShardTest, RefusesSplitsThatDoNotFit) {
  const Mesh mesh({{"data", 4}});
  EXPECT_THAT(Shard::Of(ElementType::kI32, {{7}}, {{{0, 2, 3, 0}}}, mesh, 0).status().message(),
              HasSubstr("does not fit axis 0 of i32[7]"));
  EXPECT_THAT(CheckSplits({{{0, 1, 4, 0}, {0, 2, 2, 1}}}, 1, mesh).message(), HasSubstr("overlap"));
  EXPECT_THAT(CheckSplits({{{0, 1, 4, 0}, {1, 1, 4, 0}}}, 2, mesh).message(), HasSubstr("twice"));
  EXPECT_THAT(CheckSplits({{{0, 0, 4, 0}}}, 1, mesh).message(), HasSubstr("stride 0"));
}

TEST(ShardTest, FollowsTheDefinitionAndMakesUpTheWhole) {
  std::mt19937 random(7);
  const Mesh mesh({{"a", 4}, {"b", 3}, {"c", 2}});
  for (int round = 0; round < 300; ++round) {
    // Each axis has three factors, of which the outermost may be dynamic, and then empty.
    std::vector<int64_t> shape(1 + random() % 2, 1);
    std::vector<Split> places;
    for (uint32_t axis = 0; axis < shape.size(); ++axis) {
      for (int factor = 0; factor < 3; ++factor) {
        const bool dynamic = factor == 2 && random() % 2 == 0;
        const auto extent = static_cast<int64_t>(random() % 5) + (dynamic ? 0 : 1);
        if (extent != 1) places.push_back({axis, shape[axis], dynamic ? 0 : extent});
        shape[axis] *= extent;
      }
    }
    std::vector<Split> splits;
    for (SubAxisId sub_axis = 0; sub_axis < mesh.sub_axes().size() && !places.empty(); ++sub_axis) {
      if (random() % 4 == 0) continue;
      splits.push_back(places[random() % places.size()]);
      splits.back().sub_axis = sub_axis;
    }
    std::ranges::shuffle(splits, random);
    ASSERT_EQ(CheckSplits(splits, shape.size(), mesh).message(), "");

    std::vector<int32_t> positions(
        std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
    std::iota(positions.begin(), positions.end(), 0);
    std::vector<int32_t> whole(positions.size(), -1);
    size_t total = 0;
    for (int64_t rank = 0; rank < mesh.ranks(); ++rank) {
      const Shard shard = *Shard::Of(ElementType::kI32, shape, splits, mesh, rank);
      std::vector<int32_t> held = positions;
      std::erase_if(held, [&](int32_t i) { return !Holds(i, shape, splits, mesh, rank); });
      ASSERT_EQ(Held(shard), held) << "round " << round << ", rank " << rank;
      if (!IsFirstHolder(splits, mesh, rank)) continue;
      shard.Put(reinterpret_cast<std::byte*>(held.data()),
                reinterpret_cast<std::byte*>(whole.data()));
      total += held.size();
    }
    EXPECT_EQ(whole, positions);
    EXPECT_EQ(total, positions.size());
  }
}

}  // namespace
}  // namespace ingot
