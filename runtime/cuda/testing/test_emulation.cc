// test_kernels.cu on the host, for the driver's mock. Its threads do not cooperate, so they can
// run one after another.

#include <cmath>
#include <cstdint>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-suspicious-include,
// readability-identifier-naming)
#define __global__
#define __launch_bounds__(threads)

namespace {

struct {
  unsigned x;
} blockIdx, threadIdx;

unsigned long long atomicCAS(unsigned long long* word, uint64_t expected, uint64_t value) {
  return *word == expected ? std::exchange(*word, value) : *word;
}

}  // namespace

#include "runtime/cuda/testing/test_kernels.cu"
// NOLINTEND(bugprone-reserved-identifier, bugprone-suspicious-include,
// readability-identifier-naming)

namespace {

template <typename... Parameters>
const char* Emulate(void (*kernel)(Parameters...), const unsigned* grid, const unsigned* block,
                    void** parameters, const uint64_t* buffer_bytes) {
  if (buffer_bytes[sizeof...(Parameters) - 1] < sizeof(KernelFault)) {
    return "the last parameter is not the fault";
  }
  const auto call = [&]<size_t... kPositions>(std::index_sequence<kPositions...>) {
    kernel(*static_cast<Parameters*>(parameters[kPositions])...);
  };
  for (blockIdx.x = 0; blockIdx.x < grid[0]; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < block[0]; ++threadIdx.x) {
      call(std::index_sequence_for<Parameters...>());
    }
  }
  return nullptr;
}

}  // namespace

#define INGOT_EMULATE(name)                                                                \
  extern "C" const char* ingot_emulate_##name(const unsigned* grid, const unsigned* block, \
                                              unsigned, void** parameters,                 \
                                              const uint64_t* buffer_bytes) {              \
    return Emulate(name, grid, block, parameters, buffer_bytes);                           \
  }

INGOT_EMULATE(scaled_sum)
INGOT_EMULATE(take_rows)
INGOT_EMULATE(do_nothing)
