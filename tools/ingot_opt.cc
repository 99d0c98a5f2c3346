// Runs passes on the graph dialect as text, and verifies after each: `ingot-opt --fuse-epilogues
// x.mlir`.

#include "compiler/passes/passes.h"
#include "compiler/passes/sharding/strategy.h"
#include "llvm/Support/CommandLine.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace ingot {
namespace {

llvm::cl::opt<bool> unoptimized("O0", llvm::cl::desc("Leave one kernel per operation"));
llvm::cl::opt<bool> for_cuda("cuda", llvm::cl::desc("Prepare for a CUDA target"));
llvm::cl::opt<bool> half("f16", llvm::cl::desc("Compute in f16"));

llvm::cl::opt<int> devices("devices", llvm::cl::desc("Cut the batch among this many ranks"),
                           llvm::cl::init(1));

// Runs one of the pipeline's passes on every function that the module starts with.
class Adapter : public mlir::OperationPass<mlir::ModuleOp> {
 public:
  Adapter(const ingot::Pass& pass, mlir::TypeID id) : OperationPass(id), pass_(pass) {}

  llvm::StringRef getName() const override { return pass_.name; }
  llvm::StringRef getArgument() const override { return pass_.name; }
  std::unique_ptr<mlir::Pass> clonePass() const override {
    return std::make_unique<Adapter>(pass_, getTypeID());
  }

  void runOnOperation() override {
    sharding::Strategy strategy{Mesh({{"ranks", devices}})};
    strategy.batch_digits = (1U << strategy.mesh.digits().size()) - 1;
    for (const mlir::func::FuncOp function : RunningFunctions(getOperation())) {
      pass_.Run(function, {.optimize = !unoptimized,
                           .precision = half ? Precision::kF16 : Precision::kF32,
                           .for_cuda = for_cuda,
                           .strategy = devices > 1 ? &strategy : nullptr});
    }
  }

 private:
  const ingot::Pass& pass_;
};

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) {
  mlir::TypeIDAllocator ids;
  for (const ingot::Pass& pass : ingot::Pipeline()) {
    mlir::registerPass(
        [&pass, id = ids.allocate()] { return std::make_unique<ingot::Adapter>(pass, id); });
  }
  mlir::DialectRegistry registry;
  registry.insert<ingot::IngotDialect, mlir::func::FuncDialect>();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Ingot's graph passes\n", registry));
}
