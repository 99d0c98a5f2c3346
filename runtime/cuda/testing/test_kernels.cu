// The kernels of runtime/testing/test_bundle.h for a GPU, with a block for each row. test_emulation.cc also
// compiles them for the host.

struct KernelFault {
  unsigned long long check;
  long long index;
  long long extent;
};

extern "C" __global__ void __launch_bounds__(4)
    scaled_sum(const float* x, const float* bias, float* result, KernelFault*) {
  const long long i = blockIdx.x * 4LL + threadIdx.x;
  result[i] = fmodf(x[i], 1e9F) * 2 + bias[threadIdx.x];
}

extern "C" __global__ void take_rows(const float* table, const long long* rows, float* result,
                                     long long extent, KernelFault* fault) {
  const long long row = rows[blockIdx.x];
  if (row >= 0 && row < extent) {
    result[blockIdx.x * 4LL + threadIdx.x] = table[row * 4 + threadIdx.x];
  } else if (atomicCAS(&fault->check, 0, 1) == 0) {
    fault->index = row;
    fault->extent = extent;
  }
}

// Stands where a library is expected to do the work.
extern "C" __global__ void do_nothing(float*, KernelFault*) {}
