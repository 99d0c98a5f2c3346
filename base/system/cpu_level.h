// The instruction sets that CPU kernels are compiled for, and which of them this machine has.

#ifndef INGOT_BASE_SYSTEM_CPU_LEVEL_H_
#define INGOT_BASE_SYSTEM_CPU_LEVEL_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ingot {

// The x86-64 psABI's levels: SSE4.2, AVX2 with FMA, and AVX-512. Each includes those before it.
// Armv8-A with NEON stands apart from them.
enum class CpuLevel : uint8_t { kAarch64 = 1, kV2 = 2, kV3 = 3, kV4 = 4 };

// Those of the architecture that this code is built for.
#ifdef __aarch64__
inline constexpr std::array kCpuLevels = {CpuLevel::kAarch64};
#else
inline constexpr std::array kCpuLevels = {CpuLevel::kV2, CpuLevel::kV3, CpuLevel::kV4};
#endif

// "cpu:x86-64-v3"
std::string Name(CpuLevel level);
// "x86-64-v3" or "aarch64", as LLVM spells them.
std::string ArchitectureName(CpuLevel level);
// Accepts either spelling.
std::optional<CpuLevel> CpuLevelNamed(std::string_view name);

// The highest level that this processor runs. The variable INGOT_MAX_CPU ("x86-64-v3") caps it.
Result<CpuLevel> HostCpuLevel();

// The features ("avx512f", ...) that `level` needs and that this processor lacks or INGOT_MAX_CPU
// hides. Empty if code for `level` can run here.
Result<std::vector<std::string_view>> MissingCpuFeatures(CpuLevel level);

}  // namespace ingot

#endif  // INGOT_BASE_SYSTEM_CPU_LEVEL_H_
