#include "base/system/cpu_target.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

namespace ingot {
namespace {

TEST(CpuTargetTest, NamesListExtensionsInOneOrder) {
  const CpuTarget both{.level = CpuLevel::kV4, .vnni = true, .bf16 = true};
  EXPECT_EQ(CpuTargetNamed("x86-64-v4+bf16+vnni"), both);
  EXPECT_EQ(Name(both), "cpu:x86-64-v4+vnni+bf16");
  EXPECT_EQ(CpuTargetNamed("cpu:x86-64-v3"), CpuTarget{CpuLevel::kV3});
}

TEST(CpuTargetTest, AmxGoesBeforeTheOtherExtensions) {
  EXPECT_GT(CpuTargetNamed("x86-64-v4+amx"), CpuTargetNamed("x86-64-v4+vnni+bf16"));
}

TEST(CpuTargetTest, RefusesUnknownAndMisplacedExtensions) {
  for (const char* name : {"cpu:x86-64-v3+vnni", "cpu:x86-64-v4+sve", "cpu:x86-64-v4+", "+vnni"}) {
    EXPECT_EQ(CpuTargetNamed(name), std::nullopt) << name;
  }
}

TEST(CpuTargetTest, TheVariableHidesExtensions) {
  setenv("INGOT_MAX_CPU", "x86-64-v4", 1);
  EXPECT_THAT(*MissingCpuFeatures(CpuTarget{.level = CpuLevel::kV4, .vnni = true}),
              testing::Contains("avx512_vnni"));
}

}  // namespace
}  // namespace ingot
