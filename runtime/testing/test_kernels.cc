// Hand-written kernels for test_bundle.h. A task is one row of four floats.

#include <cmath>
#include <cstdint>

#include "formats/abi/kernel_abi.h"

// Goes through scratch memory and libm, so that tests cover both.
extern "C" void scaled_sum(void* const* buffers, const int64_t* dimensions, void* scratch,
                           ingot::KernelFault* fault, int64_t begin, int64_t end) {
  const auto* x = static_cast<const float*>(buffers[0]);
  const auto* bias = static_cast<const float*>(buffers[1]);
  auto* result = static_cast<float*>(buffers[2]);
  auto* row = static_cast<volatile float*>(scratch);
  for (int64_t task = begin; task < end; ++task) {
    for (int i = 0; i < 4; ++i) row[i] = std::fmod(x[task * 4 + i], 1e9F) * 2;
    for (int i = 0; i < 4; ++i) result[task * 4 + i] = row[i] + bias[i];
  }
}

extern "C" void take_rows(void* const* buffers, const int64_t* dimensions, void* scratch,
                          ingot::KernelFault* fault, int64_t begin, int64_t end) {
  const auto* table = static_cast<const float*>(buffers[0]);
  const auto* rows = static_cast<const int64_t*>(buffers[1]);
  auto* result = static_cast<float*>(buffers[2]);
  for (int64_t task = begin; task < end; ++task) {
    if (rows[task] < 0 || rows[task] >= dimensions[0]) {
      *fault = {.check = 1, .index = rows[task], .extent = dimensions[0]};
      continue;
    }
    for (int i = 0; i < 4; ++i) result[task * 4 + i] = table[rows[task] * 4 + i];
  }
}
