#include "compiler/driver/kernel_request.h"

#include "base/hash.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot {
namespace {

std::string Heading(CpuLevel level, bool optimize) {
  return std::format("// {} {}\n", Name(level), optimize ? "optimized" : "plain");
}

}  // namespace

std::string KernelRequest(KernelOp kernel, const cpu::Target& target, bool optimize) {
  return Heading(target.level, optimize) + KernelSource(kernel);
}

std::string KernelName(std::string_view request) { return "kernel_" + Hash(request).Hex().substr(0, 16); }

Result<std::string> FulfilRequest(std::string_view request, mlir::MLIRContext& context, cpu::Output output) {
  for (const CpuLevel level : kCpuLevels) {
    for (const bool optimize : {true, false}) {
      if (!request.starts_with(Heading(level, optimize))) continue;
      INGOT_ASSIGN_OR_RETURN(const ParsedKernel parsed, ParseKernelSource(request, context));
      return cpu::CompileKernel(parsed.kernel, KernelName(request), {level}, optimize, output);
    }
  }
  return BadInput("the first line does not name a target, as \"// cpu:x86-64-v3 optimized\" does");
}

}  // namespace ingot
