#include "runtime/generate/speculation.h"

#include <gtest/gtest.h>

namespace ingot::generate {
namespace {

using Tokens = std::vector<Token>;

TEST(SpeculationTest, ADraftIsWhatFollowedTheLongestMatch) {
  EXPECT_EQ(Draft(Tokens{1, 2, 3, 4, 5, 1, 2, 3}, 8), (Tokens{4, 5}));
  EXPECT_EQ(Draft(Tokens{1, 2, 3, 4, 5, 1, 2, 3}, 1), (Tokens{4}));
  EXPECT_EQ(Draft(Tokens{1, 2, 3, 4, 5, 2, 3, 9, 1, 2, 3}, 8), (Tokens{4, 5}));
  EXPECT_EQ(Draft(Tokens{1, 2, 7, 1, 2, 8, 1, 2}, 8), (Tokens{8}));
}

TEST(SpeculationTest, ACycleGoesOnPastTheEnd) {
  EXPECT_EQ(Draft(Tokens{1, 2, 1, 2, 1, 2, 1}, 4), (Tokens{2, 1, 2, 1}));
}

TEST(SpeculationTest, OneMatchingTokenGivesNoDraft) {
  EXPECT_TRUE(Draft(Tokens{1, 2, 3, 1}, 8).empty());
  EXPECT_TRUE(Draft(Tokens{1}, 8).empty());
  EXPECT_TRUE(Draft(Tokens{1, 1, 1, 1}, 0).empty());
}

}  // namespace
}  // namespace ingot::generate
