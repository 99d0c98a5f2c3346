// A level of instruction set, with the optional instructions that matmuls of narrow types can use.

#ifndef INGOT_BASE_SYSTEM_CPU_TARGET_H_
#define INGOT_BASE_SYSTEM_CPU_TARGET_H_

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/system/cpu_level.h"

namespace ingot {

// Of two targets that a processor runs, the greater is the one to choose.
struct CpuTarget {
  CpuLevel level;
  // AMX for both int8 and bf16, and AVX-512 VNNI and BF16. They extend only the level of AVX-512.
  bool amx = false;
  bool vnni = false;
  bool bf16 = false;

  auto operator<=>(const CpuTarget&) const = default;
};

// "cpu:x86-64-v4+vnni+bf16"
std::string Name(const CpuTarget& target);
// With or without the "cpu:", and with the extensions in any order.
std::optional<CpuTarget> CpuTargetNamed(std::string_view name);

// All that this processor has. If INGOT_MAX_CPU is set, there are no extensions.
Result<CpuTarget> HostCpuTarget();

// Empty if code for `target` can run here. Linux lets a process use AMX only once it has asked, and
// this asks if `target` has it.
Result<std::vector<std::string_view>> MissingCpuFeatures(const CpuTarget& target);

}  // namespace ingot

#endif  // INGOT_BASE_SYSTEM_CPU_TARGET_H_
