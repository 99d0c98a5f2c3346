#include "base/system/cpu_level.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

namespace ingot {
namespace {

using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::IsSupersetOf;

TEST(CpuLevelTest, NamesRoundTrip) {
  for (const CpuLevel level : kCpuLevels) EXPECT_EQ(CpuLevelNamed(Name(level)), level);
  EXPECT_EQ(Name(CpuLevel::kV3), "cpu:x86-64-v3");
  EXPECT_EQ(CpuLevelNamed("cpu:x86-64-v5"), std::nullopt);
}

TEST(CpuLevelTest, TheVariableCapsTheLevel) {
  setenv("INGOT_MAX_CPU", "x86-64-v2", 1);
  EXPECT_EQ(*HostCpuLevel(), CpuLevel::kV2);
  EXPECT_THAT(*MissingCpuFeatures(CpuLevel::kV2), IsEmpty());
  EXPECT_THAT(*MissingCpuFeatures(CpuLevel::kV4), IsSupersetOf({"avx2", "avx512f"}));
}

TEST(CpuLevelTest, RefusesAnUnknownCap) {
  setenv("INGOT_MAX_CPU", "pentium", 1);
  EXPECT_THAT(HostCpuLevel().status().message(), HasSubstr("INGOT_MAX_CPU is 'pentium'"));
}

}  // namespace
}  // namespace ingot
