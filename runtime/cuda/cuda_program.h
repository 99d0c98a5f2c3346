// A program's kernels and weights on a GPU, and the libraries that its steps can use.

#ifndef INGOT_RUNTIME_CUDA_CUDA_PROGRAM_H_
#define INGOT_RUNTIME_CUDA_CUDA_PROGRAM_H_

#include <map>
#include <memory>
#include <vector>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "formats/manifest/manifest.h"
#include "runtime/cuda/driver/gpu.h"
#include "runtime/cuda/driver/memory.h"
#include "runtime/cuda/driver/stream.h"
#include "runtime/cuda/libraries/library.h"
#include "runtime/device.h"

namespace ingot::cuda {

class CudaProgram final : public LoadedProgram {
 public:
  // As Module::load.
  static Result<std::unique_ptr<LoadedProgram>> Load(const Bundle& bundle, int ordinal);

  const Gpu& gpu() const { return *gpu_; }
  std::shared_ptr<const Gpu> shared_gpu() const { return gpu_; }
  CUfunction kernel(const manifest::KernelStep& step) const { return kernels_[step.kernel]; }
  const PerLibrary<Library>& libraries() const { return libraries_; }  // Null where absent.

  Bytes weight(manifest::SectionId section) const override { return weights_.at(section); }
  Result<std::unique_ptr<Device>> OpenDevice(int threads) const override;

 private:
  CudaProgram(const manifest::Program& program, std::shared_ptr<Gpu> gpu)
      : LoadedProgram(program, gpu->name()), gpu_(std::move(gpu)) {}

  Status LoadKernel(Bytes cubin, const std::string& name);
  Status AllowSharedMemory();
  Status UploadWeights(const Bundle& bundle);
  Status LoadLibraries();

  std::shared_ptr<Gpu> gpu_;
  std::vector<Gpu::Owned<CUmodule>> modules_;
  std::vector<CUfunction> kernels_;
  std::unique_ptr<Stream> stream_;
  std::unique_ptr<DeviceMemory> memory_;
  std::map<manifest::SectionId, Bytes> weights_;
  PerLibrary<Library> libraries_;
};

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_CUDA_PROGRAM_H_
