// The calling convention between the runtime and compiled CUDA kernels.
//
// A program for the target "cuda:sm_90" has one CUBIN for each of its kernels, which exports
//
//   extern "C" __global__ void NAME(const T0* operand0, ..., R0* result0, ...,
//                                   long long dimension0, ..., KernelFault* fault,
//                                   char* scratch, long long round);
//
// with a pointer for each of the step's `buffers`, then an integer for each of its `dimensions`,
// and the last three always. Every parameter has eight bytes. A kernel of version 1 has neither of
// the last two, and one round.
//
// - Buffers are dense, row-major and aligned to kBufferAlignment, inputs too. A result has the
//   address of the operand that it is tied to. Any other overlaps no operand, and holds no defined
//   value before the launch. An empty buffer has any address.
// - The step gives the grid, the block and the dynamic shared memory, which may exceed 48 KiB up to
//   the limit of the architecture. A step whose grid is empty is not launched.
// - Steps run in order on one stream.
// - A step launches its kernel once for each of its *rounds*, numbered from 0, with the same grid.
//   That is how blocks wait for each other. The rounds share `scratch`, which is aligned as a
//   buffer is, and holds no defined value before the first.
// - Where a library does the step's work, the only rounds are those that its call asks for:
//   kPreparingRound before the call, and kFinishingRound after it.
// - `fault` belongs to the step, and is zero before the launch. A thread that meets an index out of
//   range reads nothing through it, and goes on. It reports the index as follows, and the runtime
//   raises the error of the earliest such step once all steps have run:
//
//     if (atomicCAS(&fault->check, 0, check) == 0) { fault->index = index; fault->extent = extent;
//     }

#ifndef INGOT_FORMATS_ABI_CUDA_ABI_H_
#define INGOT_FORMATS_ABI_CUDA_ABI_H_

#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/abi/kernel_abi.h"

namespace ingot {

inline constexpr uint32_t kCudaAbiVersion = 2;
inline constexpr uint32_t kOldestCudaAbiVersion = 1;

inline constexpr int64_t kPreparingRound = -1;
inline constexpr int64_t kFinishingRound = -2;

// A step that needs more is refused. So what a kernel keeps there can be numbered in 32 bits.
inline constexpr int64_t kMaxCudaScratchBytes = int64_t{32} << 30;

// What every supported architecture allows a launch.
inline constexpr std::array<int64_t, 3> kMaxCudaGrid = {2'147'483'647, 65'535, 65'535};
inline constexpr int64_t kMaxCudaBlockThreads = 1024;
inline constexpr int64_t kMaxCudaParameters = 512;

inline constexpr std::string_view kCudaTargetPrefix = "cuda:sm_";

// 90 for "cuda:sm_90", and nothing for a target of another form.
inline std::optional<int> CudaArchitecture(std::string_view target) {
  if (!target.starts_with(kCudaTargetPrefix)) return std::nullopt;
  target.remove_prefix(kCudaTargetPrefix.size());
  int architecture = 0;
  const auto [end, error] = std::from_chars(target.begin(), target.end(), architecture);
  if (error != std::errc() || end != target.end() || architecture <= 0) return std::nullopt;
  return architecture;
}

}  // namespace ingot

#endif  // INGOT_FORMATS_ABI_CUDA_ABI_H_
