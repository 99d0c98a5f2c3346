#include "runtime/cuda/cuda_program.h"

#include <algorithm>
#include <set>

#include "base/option.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "base/version.h"
#include "formats/abi/cuda_abi.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/cuda/libraries/cublas_lt.h"
#include "runtime/cuda/libraries/cudnn/cudnn.h"
#include "runtime/cuda/module.h"

namespace ingot::cuda {
namespace {

// A CUBIN runs on its own architecture, and on later ones of the same major version.
Result<const manifest::Program*> ChooseProgram(const manifest::Manifest& manifest, const Gpu& gpu) {
  const int present = gpu.architecture();
  for (int architecture = present; architecture >= present / 10 * 10; --architecture) {
    for (const manifest::Program& program : manifest.programs) {
      if (CudaArchitecture(program.target) == architecture) return &program;
    }
  }
  return BadInput("{} is sm_{}, and the bundle has code for {}; compile it with {}", gpu.name(),
                  present, Join(manifest.programs, " and ", &manifest::Program::target),
                  Option(std::format("target {}{}", kCudaTargetPrefix, present)));
}

}  // namespace

Result<std::unique_ptr<LoadedProgram>> CudaProgram::Load(const Bundle& bundle, int ordinal) {
  INGOT_ASSIGN_OR_RETURN(std::shared_ptr<Gpu> gpu, Gpu::Open(ordinal));
  INGOT_ASSIGN_OR_RETURN(const manifest::Program* program, ChooseProgram(bundle.manifest(), *gpu));
  INGOT_RETURN_IF_ERROR(CheckAbi(*program, kOldestCudaAbiVersion, kCudaAbiVersion));
  INGOT_ASSIGN_OR_RETURN(const Gpu::Scope scope, gpu->Enter());
  std::unique_ptr<CudaProgram> loaded(new CudaProgram(*program, std::move(gpu)));
  for (size_t i = 0; i < program->kernels.size(); ++i) {
    INGOT_ASSIGN_OR_RETURN(const SharedBytes cubin, bundle.ReadSection(program->cubins[i]));
    INGOT_RETURN_IF_ERROR(loaded->LoadKernel(cubin.bytes, program->kernels[i]));
  }
  INGOT_RETURN_IF_ERROR(loaded->AllowSharedMemory());
  INGOT_RETURN_IF_ERROR(loaded->UploadWeights(bundle));
  INGOT_RETURN_IF_ERROR(loaded->LoadLibraries());
  return loaded;
}

Result<std::unique_ptr<Device>> CudaProgram::OpenDevice(int threads) const {
  return OpenCudaDevice(*this);
}

Status CudaProgram::LoadKernel(Bytes cubin, const std::string& name) {
  const Driver& driver = gpu_->driver();
  const std::string action = std::format("load kernel '{}' on {}", name, gpu_->name());
  CUmodule module = nullptr;
  if (const Status loaded = driver.Check(driver.ModuleLoadData(&module, cubin.data()), action);
      !loaded.ok()) {
    return {loaded.code(), loaded.message() + "; code from NVRTC 13 needs driver 580 or later"};
  }
  modules_.push_back(gpu_->Own(module, driver.ModuleUnload));
  return driver.Check(driver.ModuleGetFunction(&kernels_.emplace_back(), module, name.c_str()),
                      action);
}

// A kernel gets more than 48 KiB only if that is asked for ahead of the launch.
Status CudaProgram::AllowSharedMemory() {
  std::set<CUfunction> users;
  for (const manifest::EntryPoint& entry : program().entry_points) {
    for (const manifest::Step& step : entry.steps) {
      const auto* launch = step.As<manifest::KernelStep>();
      if (launch && entry.expressions[launch->cuda.shared_bytes] != manifest::Expression()) {
        users.insert(kernel(*launch));
      }
    }
  }
  const Driver& driver = gpu_->driver();
  for (CUfunction function : users) {
    int fixed = 0;
    CUresult result =
        driver.FuncGetAttribute(&fixed, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    if (result == CUDA_SUCCESS) {
      result = driver.FuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                       gpu_->max_shared_bytes() - fixed);
    }
    INGOT_RETURN_IF_ERROR(driver.Check(result, "grant a kernel its shared memory"));
  }
  return {};
}

// The host holds one weight at a time.
Status CudaProgram::UploadWeights(const Bundle& bundle) {
  const std::set<manifest::SectionId> sections = WeightSectionsOf(program());
  uint64_t total = 0;
  for (const manifest::SectionId id : sections) total += Padded(bundle.section_bytes(id));
  INGOT_ASSIGN_OR_RETURN(stream_, Stream::Create(*gpu_));
  memory_ = std::make_unique<DeviceMemory>(*stream_);
  INGOT_RETURN_IF_ERROR(memory_->Reserve(total, "weights"));
  std::byte* next = memory_->bytes().data();
  for (const manifest::SectionId id : sections) {
    INGOT_ASSIGN_OR_RETURN(const SharedBytes weight, bundle.ReadSection(id));
    INGOT_RETURN_IF_ERROR(stream_->Upload(weight.bytes, next));
    INGOT_RETURN_IF_ERROR(stream_->Wait());
    weights_[id] = {next, weight.bytes.size()};
    next += Padded(weight.bytes.size());
  }
  return {};
}

Status CudaProgram::LoadLibraries() {
  const std::string allowed = EnvironmentVariable("INGOT_CUDA_LIBRARIES").value_or("all");
  constexpr std::array<std::string_view, 2> kNames = {"cublaslt", "cudnn"};
  if (allowed != "all" && allowed != "none" && std::ranges::count(kNames, allowed) == 0) {
    return BadInput("INGOT_CUDA_LIBRARIES takes all, none, cublaslt or cudnn, not '{}'", allowed);
  }
  for (size_t i = 0; i < libraries_.size(); ++i) {
    const int64_t steps = std::ranges::count_if(KernelStepsOf(program()), [&](const auto* step) {
      return step->cuda.library_call && LibraryFor(*step->cuda.library_call) == i;
    });
    if (steps == 0 || (allowed != "all" && allowed != kNames[i])) continue;
    Result<std::unique_ptr<Library>> library = i == 0 ? LoadCublasLt(gpu_->driver()) : LoadCudnn();
    if (library.ok()) {
      libraries_[i] = *std::move(library);
      continue;
    }
    AddNote(std::format(
        "{}, so generated kernels, which may be slower, do the work of {}; install the library, or "
        "name its folder in INGOT_CUDA_PATH",
        library.status().message(), FormatCount(steps, "step")));
  }
  return {};
}

}  // namespace ingot::cuda

const ingot::cuda::Module* ingot_cuda_module() {
  static const ingot::cuda::Module kModule = {std::data(ingot::kVersion),
                                              &ingot::cuda::CudaProgram::Load};
  return &kModule;
}
