// Runs generated CUDA kernels on the host, and is stricter than a GPU is. It refuses:
//
// - an access outside its buffer or the block's shared memory, or not aligned as its vector must
// be;
// - a read of shared memory that nothing has written;
// - two threads that touch the same shared memory, one of them writing, with no barrier between;
// - a barrier or a warp's exchange at which the threads do not all meet.
//
// Kernels include this file, so it includes nothing: that keeps them quick to compile.

#ifndef INGOT_TESTS_CUDA_EMULATION_EMULATOR_H_
#define INGOT_TESTS_CUDA_EMULATION_EMULATOR_H_

namespace ingot::emulation {

using Size = __SIZE_TYPE__;

struct Launch {
  const unsigned* grid;
  const unsigned* block;
  unsigned shared_bytes;
  void** parameters;
  // For each parameter: the bytes that it points to, or 0.
  const __UINT64_TYPE__* buffer_bytes;
  Size parameter_count;
  // Calls the kernel.
  void (*body)(void** parameters);
};

// Null, or what the kernel did wrong. The text lasts until the thread's next launch.
const char* Run(const Launch& launch);

// How many accesses to memory all kernels have made so far: a measure of their work.
Size CountAccesses();

// The rest is for kernels.

int BlockNumber();
int BlockCount();
int ThreadNumber();
char* SharedMemory();

// Checks an access of `size` bytes through a pointer that derives from `base`.
void CheckAccess(const void* base, const void* address, Size size, Size alignment, bool writes);

// PTX's cp.async of 16 bytes, and cp.async.wait_all. Until the wait, the destination holds NaNs.
void StartCopy(void* to, const void* base, const void* from);
void AwaitCopies();

// `site` is the place in the kernel at which the threads must meet.
void Barrier(const void* site);
// Takes and gives up to eight bytes.
void Exchange(const void* site, void* value, Size size, int mask);
// PTX's ldmatrix.m8n8.b16 and mma.m16n8k16.row.col.f32.
void LoadMatrices(const void* site, unsigned* to, int count, bool transposes, const void* row);
void MultiplyMatrices(const void* site, float* sums, const unsigned* a, const unsigned* b,
                      float (*widen)(unsigned short));

float FloatFromHalf(unsigned short bits);
float FloatFromBFloat(unsigned short bits);
unsigned short HalfFromFloat(float value);
unsigned short BFloatFromFloat(float value);

}  // namespace ingot::emulation

#endif  // INGOT_TESTS_CUDA_EMULATION_EMULATOR_H_
