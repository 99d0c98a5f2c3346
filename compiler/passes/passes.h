// The passes. Each folder's passes.td defines its own, with their options and an example, and
// pipeline.cc puts them in order.

#ifndef INGOT_COMPILER_PASSES_PASSES_H_
#define INGOT_COMPILER_PASSES_PASSES_H_

#include <memory>

#include "base/status.h"
#include "compiler/passes/target_option.h"
#include "mlir/Pass/Pass.h"
#include "ops/model.h"

namespace ingot {

// A pass over a module, which rewrites each function that runs when the model does, and then
// removes what is left unused.
class GraphPass : public mlir::OperationPass<mlir::ModuleOp> {
 protected:
  using OperationPass::OperationPass;

  virtual void Rewrite(mlir::func::FuncOp function) = 0;

  // Ends the pipeline after this pass, with an error for the user. AtNodes adds a node's name to
  // one.
  void Fail(const Status& error);

 private:
  void runOnOperation() final;
};

// Declares createSimplify(), createWinograd(WinogradOptions) and so on.
#define GEN_PASS_DECL
#include "compiler/passes/passes.h.inc"

namespace sharding {
struct Strategy;
}

// The pass `shard`, by a strategy that must outlive it. Null stands for one device.
std::unique_ptr<mlir::Pass> CreateShard(const sharding::Strategy* strategy,
                                        const TargetDescription& target);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_PASSES_H_
