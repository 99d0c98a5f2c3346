#include "base/option.h"

#include <gtest/gtest.h>

#include <format>

namespace ingot {
namespace {

TEST(OptionTest, EachInterfaceHasItsOwnSpelling) {
  const std::string message =
      std::format(INGOT_OPTION("cache-dir") ": try " INGOT_OPTION("target {}") " or {}", "cpu",
                  Option("no-cache"));
  EXPECT_EQ(SpellOptions(message), "--cache-dir: try --target cpu or --no-cache");
  EXPECT_EQ(SpellOptions(message, AsKeyword), R"(cache_dir: try target="cpu" or no_cache=)");
}

TEST(OptionTest, ValuesBecomePythons) {
  EXPECT_EQ(AsKeyword("devices", "2"), "devices=2");
  EXPECT_EQ(AsKeyword("dim", "batch=1..8"), R"(dims={"batch": (1, 8)})");
  EXPECT_EQ(AsKeyword("shape", "x=SIZE,..."), R"(shapes={"x": (SIZE,...)})");
  EXPECT_EQ(AsKeyword("bind", "mask=../m.npy"), R"(bind={"mask": "../m.npy"})");
  EXPECT_EQ(AsKeyword("mesh", "data=2"), R"(mesh="data=2")");
}

TEST(OptionTest, ANameThatLooksLikeAFlagStays) {
  EXPECT_EQ(SpellOptions("input '--dim' needs " INGOT_OPTION("dim"), AsKeyword),
            "input '--dim' needs dims=");
}

}  // namespace
}  // namespace ingot
