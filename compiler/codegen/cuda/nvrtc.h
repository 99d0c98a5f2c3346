// NVIDIA's run-time compiler. It is loaded on first use, so that only a CUDA target needs it.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_NVRTC_H_
#define INGOT_COMPILER_CODEGEN_CUDA_NVRTC_H_

#include <string>
#include <vector>

#include "base/status.h"

namespace ingot::cuda {

class Nvrtc {
 public:
  // Looks in INGOT_CUDA_PATH, then where Ingot was built, then where the system's loader does.
  static Result<const Nvrtc*> Get();

  // "12.9"
  std::string version() const;
  // Those that both NVRTC and Ingot's kernels support, in order: 80, 86, ...
  std::vector<int> architectures() const;

  // A CUBIN. `name` stands for the source in errors.
  Result<std::string> Compile(const std::string& source, const std::string& name, int architecture,
                              bool optimize) const;

 private:
  explicit Nvrtc(void* library) : library_(library) {}
  static Result<Nvrtc> Load();

  void* library_;
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_NVRTC_H_
