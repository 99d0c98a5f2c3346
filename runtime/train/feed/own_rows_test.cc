#include "runtime/train/feed/own_rows.h"

#include <gtest/gtest.h>

#include <string>

namespace ingot::train {
namespace {

constexpr manifest::Split kRows;

// A letter for each sample that rank 1 of 2 needs.
std::string Needed(std::vector<manifest::Port> inputs, RowBounds bounds, int64_t samples) {
  const manifest::EntryPoint entry{.inputs = std::move(inputs)};
  std::string text;
  for (const bool own : OwnRows({{&entry}}, bounds, Mesh({{"data", 2}}), 1, samples)) {
    text += own ? 'x' : '.';
  }
  return text;
}

TEST(OwnRowsTest, FollowsTheSplitsOfTheBatch) {
  EXPECT_EQ(Needed({{.name = "x", .splits = {kRows}}, {.name = "ingot.seed"}}, {}, 5), "...xx");
  EXPECT_EQ(Needed({{.name = "x", .splits = {kRows}}}, {}, 1), ".");
  EXPECT_EQ(Needed({{.name = "ingot.dense_label", .splits = {{.axis = 1}}}}, {}, 4), "..xx");
}

TEST(OwnRowsTest, NeedsAllOfAnInputThatIsSplitOtherwise) {
  EXPECT_EQ(Needed({{.name = "x", .splits = {kRows}}, {.name = "label"}}, {}, 3), "xxx");
  EXPECT_EQ(Needed({{.name = "x", .splits = {{.axis = 1}}}}, {}, 3), "xxx");
}

TEST(OwnRowsTest, MindsPiecesAndRepeatedRows) {
  // The last piece is the samples 4, 5, 6 and 4 again.
  EXPECT_EQ(Needed({{.name = "x", .splits = {kRows}}}, {4, 4}, 7), "..xxx.x");
}

}  // namespace
}  // namespace ingot::train
