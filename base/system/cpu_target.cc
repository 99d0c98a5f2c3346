#include "base/system/cpu_target.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

namespace ingot {
namespace {

struct Extension {
  std::string_view suffix;
  std::string_view feature;
  bool CpuTarget::* field;
};

constexpr std::array kExtensions = {Extension{"+vnni", "avx512_vnni", &CpuTarget::vnni},
                                    Extension{"+bf16", "avx512_bf16", &CpuTarget::bf16},
                                    Extension{"+amx", "amx", &CpuTarget::amx}};

#ifdef __aarch64__

bool EnableAmx() { return false; }

#else

// From <asm/prctl.h>, which has them only since Linux 5.16.
constexpr int kGetSupportedStates = 0x1021;
constexpr int kRequestState = 0x1023;
constexpr int kTileState = 18;

// Every processor that has the tiles multiplies both int8 and bf16 in them.
bool HasAmx() {
  uint64_t states = 0;
  return syscall(SYS_arch_prctl, kGetSupportedStates, &states) == 0 &&
         (states >> kTileState & 1) != 0;
}

// Fails if a thread has a signal stack too small for the tiles.
bool EnableAmx() { return syscall(SYS_arch_prctl, kRequestState, kTileState) == 0; }

#endif

}  // namespace

std::string Name(const CpuTarget& target) {
  std::string name = Name(target.level);
  for (const Extension& extension : kExtensions) {
    if (target.*extension.field) name += extension.suffix;
  }
  return name;
}

std::optional<CpuTarget> CpuTargetNamed(std::string_view name) {
  const size_t plus = name.rfind('+');
  if (plus == std::string_view::npos) {
    const std::optional<CpuLevel> level = CpuLevelNamed(name);
    return level ? std::optional(CpuTarget{*level}) : std::nullopt;
  }
  std::optional<CpuTarget> target = CpuTargetNamed(name.substr(0, plus));
  const auto* extension = std::ranges::find(kExtensions, name.substr(plus), &Extension::suffix);
  if (!target || target->level != CpuLevel::kV4 || extension == kExtensions.end()) {
    return std::nullopt;
  }
  (*target).*extension->field = true;
  return target;
}

Result<CpuTarget> HostCpuTarget() {
  INGOT_ASSIGN_OR_RETURN(const CpuLevel level, HostCpuLevel());
#ifdef __aarch64__
  return CpuTarget{level};
#else
  const char* cap = std::getenv("INGOT_MAX_CPU");
  if (level != CpuLevel::kV4 || (cap != nullptr && *cap != '\0')) return CpuTarget{level};
  return CpuTarget{.level = level,
                   .amx = HasAmx(),
                   .vnni = __builtin_cpu_supports("avx512vnni"),
                   .bf16 = __builtin_cpu_supports("avx512bf16")};
#endif
}

Result<std::vector<std::string_view>> MissingCpuFeatures(const CpuTarget& target) {
  INGOT_ASSIGN_OR_RETURN(auto missing, MissingCpuFeatures(target.level));
  INGOT_ASSIGN_OR_RETURN(const CpuTarget host, HostCpuTarget());
  for (const Extension& extension : kExtensions) {
    if (target.*extension.field && !(host.*extension.field)) missing.push_back(extension.feature);
  }
  if (target.amx && host.amx && !EnableAmx()) {
    missing.emplace_back(
        "amx (Linux refuses it to this process, as it does if a signal stack is small)");
  }
  return missing;
}

}  // namespace ingot
