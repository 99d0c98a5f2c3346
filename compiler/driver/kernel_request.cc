#include "compiler/driver/kernel_request.h"

#include "base/hash.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot {
namespace {

struct Heading {
  std::string ToString() const {
    return std::format("// {} {}\n", toolchain, optimize ? "optimized" : "plain");
  }

  std::string toolchain;
  bool optimize;
};

Result<Heading> ParseHeading(std::string_view request) {
  for (const CpuLevel level : kCpuLevels) {
    for (const bool optimize : {true, false}) {
      if (const Heading heading{Name(level), optimize}; request.starts_with(heading.ToString())) {
        return heading;
      }
    }
  }
  return BadInput("the first line does not name a target, as \"// cpu:x86-64-v3 optimized\" does");
}

}  // namespace

std::string KernelRequest(KernelOp kernel, std::string_view toolchain, bool optimize) {
  return Heading{std::string(toolchain), optimize}.ToString() + KernelSource(kernel);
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
  return cpu::CompileKernel(parsed.kernel, KernelName(request), {*CpuLevelNamed(heading.toolchain)},
                            heading.optimize, output);
}

}  // namespace ingot
