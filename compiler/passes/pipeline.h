// The order of the passes, and how to run them.

#ifndef INGOT_COMPILER_PASSES_PIPELINE_H_
#define INGOT_COMPILER_PASSES_PIPELINE_H_

#include "compiler/passes/passes.h"
#include "mlir/Pass/PassManager.h"

namespace ingot {

// The type in which a model's f32 work is done. TF32 is f32, except for the factors of matmuls.
enum class Precision : uint8_t { kF32, kTf32, kBF16, kF16 };

struct PipelineOptions {
  TargetDescription target = DefaultTarget();
  // False is -O0, which leaves one kernel per operation.
  bool optimize = true;
  Precision precision = Precision::kF32;
  int64_t weight_bits = 0;  // 8 or 4, to quantise the weights of matmuls.
  // What meets quantised weights: "int8", "float", or if it is empty what the model asks for.
  std::string activations;
  // The sizes to optimise for, as "seq=1@512".
  llvm::SmallVector<std::string> typical_sizes;
  // Whether convolutions may take Winograd's form, which rounds differently.
  bool winograd = true;
  // How to divide the work among ranks. Null for one device.
  const sharding::Strategy* strategy = nullptr;
  // Verifying takes twice as long as the passes do, so an ordinary compile does it only at the end.
  bool verifies_each_pass = true;
};

// From an imported graph to kernels over a planned arena.
void AddPipeline(mlir::OpPassManager& passes, const PipelineOptions& options);

// The part of it that gives the graph on which a strategy is planned.
void AddPassesBeforeSharding(mlir::OpPassManager& passes, const PipelineOptions& options);

// Runs the passes that `add` adds, and verifies the module. A pass's own error is bad input, and a
// module that a pass has left invalid is a fault of Ingot's.
Status RunPasses(mlir::ModuleOp module, llvm::function_ref<void(mlir::PassManager&)> add,
                 bool verifies_each_pass = true);

inline Status RunPipeline(mlir::ModuleOp module, const PipelineOptions& options) {
  const auto add = [&](mlir::PassManager& passes) { AddPipeline(passes, options); };
  return RunPasses(module, add, options.verifies_each_pass);
}

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_PIPELINE_H_
