// The one calling convention between the runtime and compiled CPU kernels.

#ifndef INGOT_FORMATS_ABI_KERNEL_ABI_H_
#define INGOT_FORMATS_ABI_KERNEL_ABI_H_

#include <cstdint>

namespace ingot {

inline constexpr uint32_t kKernelAbiVersion = 1;

// The version of a program in which some step has a `callee`. That step's first operand is a weight
// with a user's shared library, and in place of its address the kernel gets that of the callee's
// function. If that fails, the fault's `index` is the address of its message.
inline constexpr uint32_t kKernelAbiWithCallees = 2;

// The alignment of arena slices, weights and scratch memory. Inputs need only that of their
// element.
inline constexpr int64_t kBufferAlignment = 64;

// A kernel that meets an index out of range reports it here, and reads nothing through it.
struct KernelFault {
  int64_t check = 0;  // 0 if all is well; else 1 + a position in the step's `checks`.
  int64_t index = 0;
  int64_t extent = 0;
};

// Runs the tasks [begin, end) of a step. Tasks are independent: any thread may run any range, in
// any order, with the same result. Neighbouring tasks share data, so long ranges are the fastest.
//
// `buffers` holds the step's operands and then its results, all dense and row-major. A result that
// is tied to an operand has its address. `scratch` and `fault` belong to the calling thread;
// scratch memory keeps nothing from one call to the next.
using Kernel = void (*)(void* const* buffers, const int64_t* dimensions, void* scratch,
                        KernelFault* fault, int64_t begin, int64_t end);

}  // namespace ingot

#endif  // INGOT_FORMATS_ABI_KERNEL_ABI_H_
