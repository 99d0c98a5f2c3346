// What the parsers accept and refuse, and how quantities print.

#include "base/text/units.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace ingot {
namespace {

using testing::StartsWith;

TEST(UnitsTest, ParsesDurations) {
  EXPECT_DOUBLE_EQ(ParseDuration("500ms", "")->count(), 0.5);
  EXPECT_DOUBLE_EQ(ParseDuration("30s", "")->count(), 30);
  EXPECT_DOUBLE_EQ(ParseDuration("1.5m", "")->count(), 90);
  EXPECT_DOUBLE_EQ(ParseDuration("2h", "")->count(), 7200);
}

TEST(UnitsTest, ParsesSizes) {
  EXPECT_EQ(*ParseSize("4096", ""), 4096);
  EXPECT_EQ(*ParseSize("1.5K", ""), 1536);
  for (const char* text : {"4G", "4g", "4GB", "4GiB", "4096M"}) {
    EXPECT_EQ(*ParseSize(text, ""), uint64_t{4} << 30) << text;
  }
}

TEST(UnitsTest, ParsesCountsUpToTheirBound) {
  EXPECT_EQ(*ParseCount("8", "", /*most=*/8), 8);
  EXPECT_FALSE(ParseCount("9", "", /*most=*/8).ok());
}

TEST(UnitsTest, ErrorsNameTheSource) {
  for (const char* text : {"", "30", "0s", "-1s", "soon", "infs", "nans", "1 s", "9999999999h"}) {
    EXPECT_THAT(ParseDuration(text, "--timeout").status().message(), StartsWith("--timeout: "))
        << text;
  }
  for (const char* text : {"", "0", "-4G", "G", "4X", "0.1", "4GG", "99999999999T"}) {
    EXPECT_THAT(ParseSize(text, "--memory").status().message(), StartsWith("--memory: ")) << text;
  }
  for (const char* text : {"", "0", "-3", "many", "2.5", "2x", "99999999999"}) {
    EXPECT_EQ(ParseCount(text, "-j").status().code(), StatusCode::kBadInput) << text;
  }
}

TEST(UnitsTest, Formats) {
  EXPECT_EQ(FormatDuration(Seconds(0.25)), "250ms");
  EXPECT_EQ(FormatDuration(Seconds(1.234)), "1.23s");
  EXPECT_EQ(FormatDuration(Seconds(300)), "5m");
  EXPECT_EQ(FormatSize(0), "0B");
  EXPECT_EQ(FormatSize(1023), "1023B");
  EXPECT_EQ(FormatSize(uint64_t{3} << 29), "1.5G");
  EXPECT_EQ(FormatCount(1, "worker"), "1 worker");
  EXPECT_EQ(FormatCount(0, "worker"), "0 workers");
}

}  // namespace
}  // namespace ingot
