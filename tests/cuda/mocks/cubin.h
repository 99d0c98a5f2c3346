// What the driver learns from a CUBIN.

#ifndef INGOT_TESTS_CUDA_MOCKS_CUBIN_H_
#define INGOT_TESTS_CUDA_MOCKS_CUBIN_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace ingot::mocks {

struct CubinKernel {
  int parameter_bytes = 0;
  int static_shared_bytes = 0;
  uint64_t max_threads = 1024;  // From __launch_bounds__.
};

struct Cubin {
  int architecture = 0;  // 90
  std::map<std::string, CubinKernel> kernels;
};

// Nothing if `image` is not an ELF file for CUDA.
std::optional<Cubin> ReadCubin(const void* image);

}  // namespace ingot::mocks

#endif  // INGOT_TESTS_CUDA_MOCKS_CUBIN_H_
