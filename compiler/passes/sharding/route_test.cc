#include "compiler/passes/sharding/route.h"

#include <gtest/gtest.h>

#include "base/text/join.h"
#include "compiler/passes/sharding/layout_text.h"

namespace ingot::sharding {
namespace {

// A matrix on a mesh of 2 x 2 ranks. A layout names what splits its rows and its columns.
class RouteTest : public testing::Test {
 protected:
  using Words = std::array<std::string_view, 2>;

  Layout LayoutOf(const Words& words) const {
    Layout layout;
    for (int64_t axis = 0; axis < 2; ++axis) {
      if (words[axis].empty()) continue;
      EXPECT_TRUE(ParseAxis(words[axis], axis, shape_[axis], mesh_, 1, layout).ok()) << words[axis];
    }
    return layout;
  }

  std::string Moves(const Words& from, const Words& to, SubAxisSet summed = 0) const {
    return Join(Route(LayoutOf(from), summed, LayoutOf(to)), ", ", [&](const Move& move) {
      return std::format("{} {}", move.kind ? stringifyExchange(*move.kind).str() : "slice",
                         mesh_.NameOf(move.sub_axes));
    });
  }

  static constexpr SubAxisSet kX = 1;
  static constexpr SubAxisSet kY = 2;
  Mesh mesh_{{{"x", 2}, {"y", 2}}};
  Shape shape_ = {8, 12};
};

TEST_F(RouteTest, NothingTravelsBetweenEqualLayouts) {
  EXPECT_EQ(Moves({"x", "y"}, {"x", "y"}), "");
}

TEST_F(RouteTest, AReplicatedTensorIsSlicedInPlace) {
  EXPECT_EQ(Moves({"", ""}, {"x", ""}), "slice x");
  EXPECT_EQ(Moves({"x", ""}, {"x", "y"}), "slice y");
}

TEST_F(RouteTest, OnlyTheSplitThatGoesIsGathered) {
  EXPECT_EQ(Moves({"x", "y"}, {"x", ""}), "all_gather y");
  EXPECT_EQ(Moves({"x", "y"}, {"", ""}), "all_gather x+y");
}

TEST_F(RouteTest, ASplitChangesItsAxisByOneAllToAll) {
  EXPECT_EQ(Moves({"x", ""}, {"", "x"}), "all_to_all x");
}

TEST_F(RouteTest, RanksThatTradeRolesPermute) {
  EXPECT_EQ(Moves({"x", "y"}, {"y", "x"}), "permute x+y");
}

TEST_F(RouteTest, APartialSumThatIsWantedInShardsIsReduceScattered) {
  EXPECT_EQ(Moves({"", ""}, {"x", ""}, kX), "reduce_scatter x");
  EXPECT_EQ(Moves({"", ""}, {"", ""}, kX), "all_reduce x");
}

TEST_F(RouteTest, DataShrinksBeforeItTravelsAndGrowsAfter) {
  EXPECT_EQ(Moves({"", ""}, {"", "y"}, kX), "slice y, all_reduce x");
  EXPECT_EQ(Moves({"", ""}, {"x", ""}, kX | kY), "reduce_scatter x, all_reduce y");
  EXPECT_EQ(Moves({"x", ""}, {"", "y"}), "slice y, all_gather x");
  EXPECT_EQ(Moves({"", "y"}, {"", ""}, kX), "all_reduce x, all_gather y");
}

TEST_F(RouteTest, EveryRouteArrivesAndNoneUndoesASplitThatStays) {
  const std::vector<Words> layouts = {{"", ""},   {"x", ""},  {"y", ""},   {"", "x"},  {"", "y"},
                                      {"x", "y"}, {"y", "x"}, {"x+y", ""}, {"", "x+y"}};
  for (const Shape& shape : {Shape{8, 12}, Shape{7, 5}, Shape{Dim::Symbol("n"), 6}}) {
    shape_ = shape;
    for (const Words& from : layouts) {
      for (const Words& to : layouts) {
        SCOPED_TRACE(std::format("{}: {} to {}", ToString(shape), Join(from, ","), Join(to, ",")));
        Layout layout = LayoutOf(from);
        for (const Move& move : Route(layout, 0, LayoutOf(to))) {
          EXPECT_EQ(move.before, layout);
          for (const Split& split : move.removed)
            EXPECT_FALSE(split.depth == 0 && LayoutOf(to).Has(split));
          layout = move.after;
        }
        EXPECT_EQ(layout, LayoutOf(to));
      }
    }
  }
}

}  // namespace
}  // namespace ingot::sharding
