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
  // The matmuls of attention have yet to be packed. Other contractions have been, so they stay in
  // their kernels until that is done.
  std::vector<KernelOp> packed;
  for (KernelOp kernel : fusions) {
    if (kernel.getAnchor() == Anchor::kAttention) {
      Inline(kernel);
    } else {
      packed.push_back(kernel);
    }
  }
  INGOT_RETURN_IF_ERROR(RunPasses(module, [&](mlir::PassManager& passes) {
    passes.addPass(createPackOperands({.target = target, .keeps_quantized = false}));
  }));
  for (const KernelOp kernel : packed) Inline(kernel);
  for (const mlir::func::FuncOp function : RunningFunctions(module)) RemoveUnused(function);
  return RunPasses(module, [&](mlir::PassManager& passes) {
    passes.addPass(createFuseProducers({.target = target, .optimize = false}));
    passes.addPass(createUpdateInPlace());
    passes.addPass(createPlanMemory());
  });
}

}  // namespace ingot
