// A fuzz target on the same few thousand mutations every time, with no sanitizer.

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "tests/fuzz/mutator.h"
#include "tests/fuzz/target.h"

namespace ingot::fuzz {
namespace {

constexpr int kMostMutationsOfOneSeed = 4;

TEST(FuzzTest, MostSeedsAreAccepted) {
  const std::vector<std::string> seeds = Seeds();
  EXPECT_GT(std::ranges::count_if(seeds, Accepts), std::ssize(seeds) / 2);
}

TEST(FuzzTest, EveryMutantIsAcceptedOrRefused) {
  const std::vector<std::string> seeds = Seeds();
  const int mutants = std::stoi(std::getenv("MUTANTS"));
  Mutator mutator(seeds, /*random_seed=*/0);
  int accepted = 0;
  for (int i = 0; i < mutants; ++i) {
    std::string input = mutator.AnySeed();
    for (int left = i % kMostMutationsOfOneSeed; left >= 0; --left) input = mutator.Mutate(input);
    if (Accepts(input)) ++accepted;
  }
  // Mutants that all meet one end would test little.
  EXPECT_GT(accepted, mutants / 20);
  EXPECT_LT(accepted, mutants - mutants / 20);
}

}  // namespace
}  // namespace ingot::fuzz
