#include "compiler/driver/kernels/kernel_request.h"

#include "base/hash.h"
#include "compiler/codegen/cpu/kernel_timing.h"
#include "compiler/codegen/cuda/nvrtc.h"
#include "compiler/codegen/cuda/source.h"
#include "compiler/codegen/kernel_source.h"
#include "formats/abi/cuda_abi.h"
#include "llvm/TargetParser/Host.h"

namespace ingot {
namespace {

constexpr std::string_view kOptimized = "optimized";
constexpr std::string_view kPlain = "plain";
constexpr std::string_view kRaced = "raced";

// Has either a processor or an architecture.
struct Heading {
  std::optional<CpuTarget> cpu;
  std::optional<int> architecture;
  std::string_view manner;
};

Result<Heading> ParseHeading(std::string_view request) {
  llvm::SmallVector<llvm::StringRef> words;
  llvm::StringRef(request).split('\n').first.split(words, ' ');
  if (words.size() >= 3 && words.front() == "//") {
    const Heading heading{CpuTargetNamed(words[1]), CudaArchitecture(words[1]), words.back()};
    const bool compiles = heading.manner == kOptimized || heading.manner == kPlain;
    if (compiles ? heading.cpu || heading.architecture : heading.cpu && heading.manner == kRaced) {
      return heading;
    }
  }
  return BadInput("the first line does not name a target, as \"// cpu:x86-64-v3 optimized\" does");
}

}  // namespace

std::string KernelRequest(KernelOp kernel, std::string_view toolchain, bool optimize) {
  return std::format("// {} {}\n", toolchain, optimize ? kOptimized : kPlain) +
         KernelSource(kernel);
}

std::string RaceRequest(KernelOp kernel, std::string_view target) {
  return std::format("// {} {} {}\n", target, llvm::sys::getHostCPUName().str(), kRaced) +
         KernelSource(kernel);
}

std::string KernelName(std::string_view request) {
  return "kernel_" + Hash(request).Hex().substr(0, 16);
}

Status CheckRequest(std::string_view request) {
  INGOT_RETURN_IF_ERROR(ParseHeading(request).status());
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  LoadGraphDialects(context);
  return ParseKernelSource(request, context).status();
}

Result<std::string> FulfilRequest(std::string_view request, mlir::MLIRContext& context,
                                  cpu::Output output) {
  INGOT_ASSIGN_OR_RETURN(const Heading heading, ParseHeading(request));
  INGOT_ASSIGN_OR_RETURN(const ParsedKernel parsed, ParseKernelSource(request, context));
  const std::string name = KernelName(request);
  const bool optimize = heading.manner != kPlain;
  if (heading.cpu && heading.manner == kRaced) {
    INGOT_ASSIGN_OR_RETURN(const double ratio, cpu::RaceBlockings(parsed.kernel, {*heading.cpu}));
    return std::format("{:.4f}", ratio);
  }
  if (heading.cpu) return cpu::CompileKernel(parsed.kernel, name, {*heading.cpu}, optimize, output);
  std::string source = cuda::PrintKernel(parsed.kernel, name);
  if (output != cpu::Output::kObject) return source;
  INGOT_ASSIGN_OR_RETURN(const cuda::Nvrtc* nvrtc, cuda::Nvrtc::Get());
  return nvrtc->Compile(source, name, *heading.architecture, optimize);
}

}  // namespace ingot
