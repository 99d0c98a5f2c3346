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

void SplitFusions(mlir::func::FuncOp function, llvm::ArrayRef<KernelOp> fusions,
                  PassOptions options) {
  // The products of attention have yet to be packed. Other contractions have been, so they stay in
  // their kernels until that is done.
  std::vector<KernelOp> packed;
  for (KernelOp kernel : fusions) {
    if (kernel.getAnchor() == Anchor::kAttention) {
      Inline(kernel);
    } else {
      packed.push_back(kernel);
    }
  }
  PackOperands(function, options);
  for (const KernelOp kernel : packed) Inline(kernel);
  RemoveUnused(function);

  options.optimize = false;
  FuseProducers(function, options);
  RemoveUnused(function);
  UpdateInPlace(function, options);
  PlanMemory(function, options);
}

}  // namespace ingot
