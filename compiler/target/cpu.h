// What the compiler knows of a processor.

#ifndef INGOT_COMPILER_TARGET_CPU_H_
#define INGOT_COMPILER_TARGET_CPU_H_

#include <algorithm>
#include <cstdint>

#include "base/shapes/element_type.h"
#include "base/system/cpu_target.h"

namespace ingot::cpu {

inline constexpr int64_t kCacheLine = 64;

struct Target : CpuTarget {
  bool is_arm() const { return level == CpuLevel::kAarch64; }
  int64_t vector_bytes() const { return is_arm() ? 16 : int64_t{4} << static_cast<int>(level); }
  int64_t vector_registers() const { return is_arm() || level == CpuLevel::kV4 ? 32 : 16; }
  // Whether a masked store costs no more than a plain one.
  bool has_mask_registers() const { return level == CpuLevel::kV4; }
  bool converts_f16() const { return level != CpuLevel::kV2; }

  // Types narrower than f32 take as many lanes as it does, since kernels mix them with it.
  int64_t Lanes(ElementType type = ElementType::kF32) const {
    return vector_bytes() / std::max<int64_t>(ByteSize(type), 4);
  }
};

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_TARGET_CPU_H_
