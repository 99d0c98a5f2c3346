#include "compiler/driver/callees.h"

#include "base/system/cpu_target.h"
#include "formats/abi/kernel_abi.h"

namespace ingot {
namespace {

bool IsLikeHost(std::string_view target) {
  const std::optional<CpuTarget> cpu = CpuTargetNamed(target);
  const Result<CpuTarget> host = HostCpuTarget();
  return cpu && host.ok() &&
         (cpu->level == CpuLevel::kAarch64) == (host->level == CpuLevel::kAarch64);
}

}  // namespace

Status CheckCallees(std::span<const mlir::func::FuncOp> functions, std::string_view target) {
  ExternalOp first;
  for (mlir::func::FuncOp function : functions) {
    function.walk([&](ExternalOp call) { first = first ? first : call; });
  }
  if (!first || IsLikeHost(target)) return {};
  return AtNodes(BadInput("{} is a kernel in a shared library, which cannot run on {}; define the "
                          "operator as an ONNX function",
                          first.getCallee().str(), target),
                 first);
}

void RequireCalleeAbi(manifest::Program& program) {
  for (const manifest::KernelStep* step : KernelStepsOf(program)) {
    if (!step->callee.empty()) program.kernel_abi = kKernelAbiWithCallees;
  }
}

}  // namespace ingot
