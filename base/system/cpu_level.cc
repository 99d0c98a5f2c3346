#include "base/system/cpu_level.h"

#include <algorithm>
#include <cstdlib>

#include "base/text/join.h"

namespace ingot {
namespace {

struct Feature {
  CpuLevel level;
  std::string_view name;
  bool present;
};

#ifdef __aarch64__
// Linux needs NEON itself.
std::array<Feature, 0> HostFeatures() { return {}; }
#else
// The builtin also asks whether the operating system saves the registers. It takes only literals.
#define INGOT_FEATURE(level, name) \
  Feature { CpuLevel::level, name, __builtin_cpu_supports(name) }

auto HostFeatures() {
  return std::array{
      INGOT_FEATURE(kV2, "sse3"),     INGOT_FEATURE(kV2, "ssse3"),
      INGOT_FEATURE(kV2, "sse4.1"),   INGOT_FEATURE(kV2, "sse4.2"),
      INGOT_FEATURE(kV2, "popcnt"),   INGOT_FEATURE(kV3, "avx"),
      INGOT_FEATURE(kV3, "avx2"),     INGOT_FEATURE(kV3, "fma"),
      INGOT_FEATURE(kV3, "f16c"),     INGOT_FEATURE(kV3, "bmi"),
      INGOT_FEATURE(kV3, "bmi2"),     INGOT_FEATURE(kV3, "lzcnt"),
      INGOT_FEATURE(kV3, "movbe"),    INGOT_FEATURE(kV4, "avx512f"),
      INGOT_FEATURE(kV4, "avx512bw"), INGOT_FEATURE(kV4, "avx512cd"),
      INGOT_FEATURE(kV4, "avx512dq"), INGOT_FEATURE(kV4, "avx512vl"),
  };
}

#undef INGOT_FEATURE
#endif

bool IsNative(CpuLevel level) { return std::ranges::count(kCpuLevels, level) > 0; }

Result<CpuLevel> HighestAllowedLevel() {
  const char* name = std::getenv("INGOT_MAX_CPU");
  if (name == nullptr || *name == '\0') return kCpuLevels.back();
  if (const auto level = CpuLevelNamed(name); level && IsNative(*level)) return *level;
  return BadInput("INGOT_MAX_CPU is '{}'; expected {}", name,
                  Join(kCpuLevels, " or ", ArchitectureName));
}

}  // namespace

std::string Name(CpuLevel level) { return "cpu:" + ArchitectureName(level); }

std::string ArchitectureName(CpuLevel level) {
  if (level == CpuLevel::kAarch64) return "aarch64";
  return std::format("x86-64-v{}", static_cast<int>(level));
}

std::optional<CpuLevel> CpuLevelNamed(std::string_view name) {
  using enum CpuLevel;
  for (const CpuLevel level : {kAarch64, kV2, kV3, kV4}) {
    if (name == Name(level) || name == ArchitectureName(level)) return level;
  }
  return std::nullopt;
}

Result<CpuLevel> HostCpuLevel() {
  std::optional<CpuLevel> highest;
  for (const CpuLevel level : kCpuLevels) {
    INGOT_ASSIGN_OR_RETURN(const auto missing, MissingCpuFeatures(level));
    if (missing.empty()) highest = level;
  }
  if (!highest) return BadInput("this processor lacks SSE4.2, the least that Ingot needs");
  return *highest;
}

Result<std::vector<std::string_view>> MissingCpuFeatures(CpuLevel level) {
  INGOT_ASSIGN_OR_RETURN(const CpuLevel allowed, HighestAllowedLevel());
  std::vector<std::string_view> missing;
  if (!IsNative(level))
    return std::vector<std::string_view>{level == CpuLevel::kAarch64 ? "aarch64" : "x86-64"};
  for (const Feature& feature : HostFeatures()) {
    if (feature.level <= level && (!feature.present || feature.level > allowed)) {
      missing.push_back(feature.name);
    }
  }
  return missing;
}

}  // namespace ingot
