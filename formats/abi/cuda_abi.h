// The calling convention between the runtime and compiled CUDA kernels.
//
// A program for the target "cuda:sm_90" has one CUBIN for each of its kernels, which exports
//
//   extern "C" __global__ void NAME(const T0* operand0, ..., R0* result0, ...,
//                                   long long dimension0, ..., KernelFault* fault);
//
// with a pointer for each of the step's `buffers`, then an integer for each of its `dimensions`,
// and `fault` always. Every parameter has eight bytes.
//
// - Buffers are dense, row-major and aligned to kBufferAlignment, inputs too. A result has the
//   address of the operand that it is tied to. Any other overlaps no operand, and holds no defined
//   value before the launch. An empty buffer has any address.
// - The step gives the grid, the block and the dynamic shared memory, which may exceed 48 KiB up to
//   the limit of the architecture. A step whose grid is empty is not launched.
// - Steps run in order on one stream. There is no scratch memory.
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

inline constexpr uint32_t kCudaAbiVersion = 1;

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
