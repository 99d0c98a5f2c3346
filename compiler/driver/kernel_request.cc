#include "compiler/driver/kernel_request.h"

#include "base/hash.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot {
namespace {

struct Heading {
  std::string ToString() const {
    return std::format("// {} {}\n", Name(level), optimize ? "optimized" : "plain");
  }

  CpuLevel level;
  bool optimize;
};

Result<Heading> ParseHeading(std::string_view request) {
  for (const CpuLevel level : kCpuLevels) {
    for (const bool optimize : {true, false}) {
      if (const Heading heading{level, optimize}; request.starts_with(heading.ToString())) {
        return heading;
      }
    }
  }
  return BadInput("the first line does not name a target, as \"// cpu:x86-64-v3 optimized\" does");
}

}  // namespace

std::string KernelRequest(KernelOp kernel, const cpu::Target& target, bool optimize) {
  return Heading{target.level, optimize}.ToString() + KernelSource(kernel);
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
  return cpu::CompileKernel(parsed.kernel, KernelName(request), {heading.level}, heading.optimize,
                            output);
}

}  // namespace ingot
