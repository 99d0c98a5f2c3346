#include "compiler/driver/kernels/split_fusions.h"

#include "compiler/passes/fusion/outline.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"

namespace ingot {

bool IsFusion(KernelOp kernel) {
  const auto needs_kernel = [](mlir::Operation& op) {
    return !mlir::isa<UnpackOp, ReshapeOp>(op) && !SplatOf(op.getResult(0));
  };
  return llvm::count_if(kernel.getBody()->without_terminator(), needs_kernel) > 1;
}

Status SplitFusions(mlir::ModuleOp module, llvm::ArrayRef<KernelOp> fusions,
                    const TargetDescription& target) {
  for (const KernelOp kernel : fusions) Inline(kernel);
  for (const mlir::func::FuncOp function : RunningFunctions(module)) RemoveUnused(function);
  return RunPasses(module, [&](mlir::PassManager& passes) {
    passes.addPass(createFuseProducers({.target = target, .optimize = false}));
    passes.addPass(createUpdateInPlace());
    passes.addPass(createPlanMemory());
  });
}

}  // namespace ingot
