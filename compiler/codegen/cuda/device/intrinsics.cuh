// All that kernels ask of the GPU itself. The rest of their source is plain C++.

#ifndef INGOT_DEVICE_INTRINSICS
#define INGOT_DEVICE_INTRINSICS

#define DEVICE __device__ __forceinline__
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 1)

namespace ingot {

DEVICE int Block() { return blockIdx.x; }
DEVICE int Blocks() { return gridDim.x; }
DEVICE int Thread() { return threadIdx.x; }
DEVICE void Barrier() { __syncthreads(); }

DEVICE char* SharedMemory() {
  extern __shared__ __align__(16) char memory[];
  return memory;
}

// Every access to a buffer or to shared memory goes through these four. `offset` counts elements.
template <typename Value, typename T>
DEVICE Value Read(const T* base, long long offset) {
  return *reinterpret_cast<const Value*>(base + offset);
}
template <typename Value, typename T>
DEVICE void Write(T* base, long long offset, const Value& value) {
  *reinterpret_cast<Value*>(base + offset) = value;
}

// Starts to copy 16 bytes from a buffer to shared memory, through no register. They have arrived
// once the thread has called AwaitCopies.
template <typename T>
DEVICE void StartCopy(T* to, const T* base, long long offset) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
               :
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(to))),
                 "l"(__cvta_generic_to_global(base + offset))
               : "memory");
}

DEVICE void AwaitCopies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// Stores `value` if `*word` is zero, and tells whether it was.
DEVICE bool Claim(unsigned long long* word, unsigned long long value) {
  return atomicCAS(word, 0ull, value) == 0;
}

// The `value` of the thread whose number differs in the bits of `mask`. For a whole warp.
template <typename T>
DEVICE T Exchange(T value, int mask) {
  return static_cast<T>(__shfl_xor_sync(0xffffffff, +value, mask));
}

DEVICE float FloatFromBits(unsigned bits) { return __uint_as_float(bits); }

DEVICE float FloatFromHalf(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}
DEVICE unsigned short HalfFromFloat(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
DEVICE unsigned short BFloatFromFloat(float value) {
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}

// A warp loads 8 x 8 matrices of 16-bit elements from shared memory, a register for each. Thread
// 8 * i + r points to row r of matrix i.
DEVICE void LoadMatrices(unsigned (&to)[4], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
}
DEVICE void LoadMatrices(unsigned (&to)[2], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];"
               : "=r"(to[0]), "=r"(to[1])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
}
DEVICE void LoadTransposedMatrices(unsigned (&to)[2], const void* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
               : "=r"(to[0]), "=r"(to[1])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(row)))
               : "memory");
}

// A warp adds the product of a 16 x 16 and a 16 x 8 matrix to `sums`, on the tensor cores.
#define INGOT_MULTIPLY_MATRICES(name, type)                                            \
  DEVICE void name(float (&sums)[4], const unsigned (&a)[4], const unsigned (&b)[2]) { \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "        \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"     \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])          \
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));  \
  }
INGOT_MULTIPLY_MATRICES(MultiplyHalves, "f16")
INGOT_MULTIPLY_MATRICES(MultiplyBFloats, "bf16")

}  // namespace ingot

#endif  // INGOT_DEVICE_INTRINSICS
