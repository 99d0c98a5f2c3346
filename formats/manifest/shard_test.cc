#include "formats/manifest/shard.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace ingot {
namespace {

using manifest::Cut;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// The positions in the whole of the elements that the share holds.
std::vector<int32_t> Held(const Share& share) {
  std::vector<int32_t> whole(share.whole_bytes() / 4);
  std::iota(whole.begin(), whole.end(), 0);
  std::vector<int32_t> held(share.bytes() / 4);
  share.Take(reinterpret_cast<std::byte*>(whole.data()), reinterpret_cast<std::byte*>(held.data()));
  return held;
}

// The definition, one element at a time.
bool Holds(int64_t position, std::span<const int64_t> shape, std::span<const Cut> cuts,
           const Mesh& mesh, int64_t rank) {
  return std::ranges::all_of(cuts, [&](const Cut& cut) {
    std::vector<DigitId> digits;
    for (const Cut& other : cuts) {
      if (other.axis == cut.axis && other.stride == cut.stride && other.extent == cut.extent) {
        digits.push_back(other.digit);
      }
    }
    int64_t index = position;
    for (size_t axis = cut.axis + 1; axis < shape.size(); ++axis) index /= shape[axis];
    const int64_t extent = cut.extent == 0 ? shape[cut.axis] / cut.stride : cut.extent;
    const int64_t row = index % shape[cut.axis] / cut.stride % extent;
    const Block block = BlockOf(extent, mesh, digits, rank);
    return row >= block.begin && row < block.begin + block.size;
  });
}

TEST(ShareTest, TakesInterleavedHeads) {
  const std::vector<Cut> cuts = {{.axis = 0, .stride = 2, .extent = 3, .digit = 0}};
  const Share share = *Share::Of(ElementType::kI32, {{12}}, cuts, Mesh({{"model", 2}}), 1);
  EXPECT_THAT(Held(share), ElementsAre(4, 5, 10, 11));
  EXPECT_FALSE(share.is_contiguous());
}

TEST(ShareTest, RowsAreContiguous) {
  const Share share = *Share::Of(ElementType::kI32, {{5, 2}}, {{Cut{}}}, Mesh({{"data", 2}}), 1);
  EXPECT_THAT(share.shape(), ElementsAre(2, 2));
  EXPECT_TRUE(share.is_contiguous());
  EXPECT_EQ(share.offset(), 24);
}

TEST(ShareTest, RefusesCutsThatDoNotFit) {
  const Mesh mesh({{"data", 4}});
  EXPECT_THAT(Share::Of(ElementType::kI32, {{7}}, {{{0, 2, 3, 0}}}, mesh, 0).status().message(),
              HasSubstr("does not fit axis 0 of i32[7]"));
  EXPECT_THAT(CheckCuts({{{0, 1, 4, 0}, {0, 2, 2, 1}}}, 1, mesh).message(), HasSubstr("overlap"));
  EXPECT_THAT(CheckCuts({{{0, 1, 4, 0}, {1, 1, 4, 0}}}, 2, mesh).message(), HasSubstr("twice"));
  EXPECT_THAT(CheckCuts({{{0, 0, 4, 0}}}, 1, mesh).message(), HasSubstr("stride 0"));
}

TEST(ShareTest, FollowsTheDefinitionAndMakesUpTheWhole) {
  std::mt19937 random(7);
  const Mesh mesh({{"a", 4}, {"b", 3}, {"c", 2}});
  for (int round = 0; round < 300; ++round) {
    // Each axis has three factors, of which the outermost may be dynamic, and then empty.
    std::vector<int64_t> shape(1 + random() % 2, 1);
    std::vector<Cut> places;
    for (uint32_t axis = 0; axis < shape.size(); ++axis) {
      for (int factor = 0; factor < 3; ++factor) {
        const bool dynamic = factor == 2 && random() % 2 == 0;
        const auto extent = static_cast<int64_t>(random() % 5) + (dynamic ? 0 : 1);
        if (extent != 1) places.push_back({axis, shape[axis], dynamic ? 0 : extent});
        shape[axis] *= extent;
      }
    }
    std::vector<Cut> cuts;
    for (DigitId digit = 0; digit < mesh.digits().size() && !places.empty(); ++digit) {
      if (random() % 4 == 0) continue;
      cuts.push_back(places[random() % places.size()]);
      cuts.back().digit = digit;
    }
    std::ranges::shuffle(cuts, random);
    ASSERT_EQ(CheckCuts(cuts, shape.size(), mesh).message(), "");

    std::vector<int32_t> positions(
        std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies()));
    std::iota(positions.begin(), positions.end(), 0);
    std::vector<int32_t> whole(positions.size(), -1);
    size_t total = 0;
    for (int64_t rank = 0; rank < mesh.ranks(); ++rank) {
      const Share share = *Share::Of(ElementType::kI32, shape, cuts, mesh, rank);
      std::vector<int32_t> held = positions;
      std::erase_if(held, [&](int32_t i) { return !Holds(i, shape, cuts, mesh, rank); });
      ASSERT_EQ(Held(share), held) << "round " << round << ", rank " << rank;
      if (!IsFirstHolder(cuts, mesh, rank)) continue;
      share.Put(reinterpret_cast<std::byte*>(held.data()),
                reinterpret_cast<std::byte*>(whole.data()));
      total += held.size();
    }
    EXPECT_EQ(whole, positions);
    EXPECT_EQ(total, positions.size());
  }
}

}  // namespace
}  // namespace ingot
