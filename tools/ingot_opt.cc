// Runs passes on the graph dialect as text, and verifies it after each:
//
//   ingot-opt --fuse-epilogues=target=cuda:sm_90 x.mlir

#include "compiler/passes/passes.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace ingot {

#define GEN_PASS_REGISTRATION
#include "compiler/passes/passes.h.inc"

}  // namespace ingot

int main(int argc, char** argv) {
  ingot::registerGraphPasses();
  mlir::DialectRegistry registry;
  registry.insert<ingot::IngotDialect, mlir::func::FuncDialect>();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, "Ingot's graph passes\n", registry));
}
