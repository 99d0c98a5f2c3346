// A CUDA program is a CUBIN for each kernel. A step may also offer its work to a library.

#include "base/files/file.h"
#include "base/option.h"
#include "base/text/join.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/nvrtc.h"
#include "compiler/codegen/cuda/source.h"
#include "compiler/codegen/kernel_source.h"
#include "compiler/driver/backend.h"
#include "formats/abi/cuda_abi.h"

namespace ingot {
namespace {

std::string TargetName(int architecture) {
  return std::format("{}{}", kCudaTargetPrefix, architecture);
}

manifest::LibraryCall ForManifest(const cuda::LibraryCall& call,
                                  std::span<const manifest::BufferId> buffers,
                                  ExpressionTable& expressions) {
  const auto list = [&](Dims dims) {
    std::vector<manifest::ExpressionId> ids;
    for (const Dim& dim : dims) ids.push_back(expressions.Of(dim));
    return ids;
  };
  manifest::LibraryCall written = call.form;
  for (const auto& [role, view] : call.operands) {
    written.operands.push_back({role, buffers[view.buffer.value_or(0)], view.type,
                                expressions.Of(view.offset), list(view.sizes), list(view.strides),
                                !view.buffer});
  }
  written.guards = list(call.guards);
  if (call.prepares || call.finishes)
    written.staging = {expressions.Of(call.scratch_bytes), call.prepares, call.finishes};
  return written;
}

class CudaBackend : public Backend {
 public:
  CudaBackend(std::string toolchain, Precision precision)
      : toolchain_(std::move(toolchain)), precision_(precision) {}

  std::string toolchain() const override { return toolchain_; }

  void DescribeLaunch(KernelOp kernel, ExpressionTable& expressions,
                      manifest::KernelStep& step) const override {
    const std::unique_ptr<cuda::Emitter> emitter = cuda::Emitter::For(kernel);
    const cuda::Launch launch = emitter->launch();
    for (const Dim& size : launch.hoisted) step.dimensions.push_back(expressions.Of(size));
    step.cuda.grid = {expressions.Of(launch.blocks), expressions.Of(1), expressions.Of(1)};
    step.cuda.block = {static_cast<uint32_t>(launch.threads), 1, 1};
    step.cuda.shared_bytes = expressions.Of(launch.shared_bytes);
    if (launch.rounds != 1 || launch.scratch_bytes != 0) {
      step.cuda.rounds = {expressions.Of(launch.rounds), expressions.Of(launch.scratch_bytes)};
    }
    if (const std::optional<cuda::LibraryCall> call = emitter->library_call()) {
      step.cuda.library_call = ForManifest(*call, step.buffers, expressions);
      step.cuda.library_call->tf32 = precision_ == Precision::kTf32;
    }
  }

  Status AddCode(std::span<const std::string> objects, BundleWriter& bundle,
                 manifest::Program& program) const override {
    program.kernel_abi = kCudaAbiVersion;
    for (const std::string& cubin : objects) {
      INGOT_ASSIGN_OR_RETURN(program.cubins.emplace_back(), bundle.AddSection(AsBytes(cubin)));
    }
    return {};
  }

  Status DumpKernel(KernelOp kernel, const std::string& name,
                    const std::string& directory) const override {
    INGOT_ASSIGN_OR_RETURN(const ParsedKernel parsed,
                           ParseKernelSource(KernelSource(kernel), *kernel.getContext()));
    return WriteFile(std::format("{}/{}.cu", directory, name),
                     AsBytes(cuda::PrintKernel(parsed.kernel, name)));
  }

 private:
  std::string toolchain_;
  Precision precision_;
};

}  // namespace

Result<std::unique_ptr<Backend>> MakeCudaBackend(int architecture, Precision precision) {
  INGOT_ASSIGN_OR_RETURN(const cuda::Nvrtc* nvrtc, cuda::Nvrtc::Get());
  const std::vector<int> supported = nvrtc->architectures();
  if (!llvm::is_contained(supported, architecture)) {
    return BadInput("{}: cannot compile for {}; with NVRTC {}, choose one of {}", Option("target"),
                    TargetName(architecture), nvrtc->version(), Join(supported, ", ", TargetName));
  }
  return std::unique_ptr<Backend>(std::make_unique<CudaBackend>(
      std::format("{} nvrtc-{}", TargetName(architecture), nvrtc->version()), precision));
}

}  // namespace ingot
