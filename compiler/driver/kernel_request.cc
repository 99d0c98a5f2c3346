#include "compiler/driver/kernel_request.h"

#include "base/hash.h"
#include "compiler/codegen/cuda/nvrtc.h"
#include "compiler/codegen/cuda/source.h"
#include "compiler/codegen/kernel_source.h"
#include "formats/cuda_abi.h"

namespace ingot {
namespace {

constexpr std::string_view kOptimized = "optimized";
constexpr std::string_view kPlain = "plain";

// Has either a level or an architecture.
struct Heading {
  std::optional<CpuLevel> level;
  std::optional<int> architecture;
  bool optimize;
};

Result<Heading> ParseHeading(std::string_view request) {
  llvm::SmallVector<llvm::StringRef> words;
  llvm::StringRef(request).split('\n').first.split(words, ' ');
  if (words.size() >= 3 && words.front() == "//") {
    const std::string_view manner = words.back();
    const Heading heading{CpuLevelNamed(words[1]), CudaArchitecture(words[1]),
                          manner == kOptimized};
    if ((heading.level || heading.architecture) && (heading.optimize || manner == kPlain)) {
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
  if (heading.level) {
    return cpu::CompileKernel(parsed.kernel, name, {*heading.level}, heading.optimize, output);
  }
  std::string source = cuda::PrintKernel(parsed.kernel, name);
  if (output != cpu::Output::kObject) return source;
  INGOT_ASSIGN_OR_RETURN(const cuda::Nvrtc* nvrtc, cuda::Nvrtc::Get());
  return nvrtc->Compile(source, name, *heading.architecture, heading.optimize);
}

}  // namespace ingot
