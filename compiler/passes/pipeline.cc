#include "compiler/passes/pipeline.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassInstrumentation.h"

namespace ingot {
namespace {

class FailedPassRecorder : public mlir::PassInstrumentation {
 public:
  explicit FailedPassRecorder(std::string& name) : name_(name) {}

  void runAfterPassFailed(mlir::Pass* pass, mlir::Operation*) override {
    name_ = pass->getArgument();
  }

 private:
  std::string& name_;
};

}  // namespace

void AddPassesBeforeSharding(mlir::OpPassManager& passes, const PipelineOptions& options) {
  passes.addPass(createSimplify());
  passes.addPass(createGrowInPlace());
  if (options.optimize) {
    passes.addPass(createRecognizeNormalization());
    passes.addPass(createRecognizeGelu());
    passes.addPass(createExposePadding());
    passes.addPass(createSinkTransposes());
    passes.addPass(createRecognizeAttention({options.target}));
    if (options.precision != Precision::kF32) passes.addPass(createFoldBatchNorm());
  }
  if (options.weight_bits != 0) passes.addPass(createQuantizeWeights({options.weight_bits}));
  if (options.precision == Precision::kF16 || options.precision == Precision::kBF16) {
    const ElementType half =
        options.precision == Precision::kF16 ? ElementType::kF16 : ElementType::kBF16;
    passes.addPass(createLowerPrecision({.half = half, .target = options.target}));
  }
  // Layouts and types are settled by now, so the backward pass inherits them.
  passes.addPass(createDifferentiate({options.target}));
}

void AddPipeline(mlir::OpPassManager& passes, const PipelineOptions& options) {
  const TargetDescription& target = options.target;
  // A GPU's kernels divide their own work, at the real sizes.
  const bool has_threads = target.workers == TargetDescription::Workers::kThreads;
  AddPassesBeforeSharding(passes, options);
  passes.addPass(CreateShard(options.strategy, target));

  // These follow, so that gradients and sharding rules see only the plain form of a contraction.
  if (options.optimize) {
    passes.addPass(createBucketCollectives());
    // The marks of a strategy hide an attention until they are gone.
    if (options.strategy != nullptr) passes.addPass(createRecognizeAttention({target}));
    passes.addPass(createSpecialize({options.typical_sizes}));
    passes.addPass(createMultiplyIntegers({target}));
    passes.addPass(createFoldRequantization());
    passes.addPass(createRecognizeDequantize());
    passes.addPass(createMergeMatmuls());
    passes.addPass(createMultiplyQuantized({.target = target, .activations = options.activations}));
    if (target.has_winograd && options.winograd) passes.addPass(createWinograd({target}));
    if (target.has_libraries) passes.addPass(createPadWidths());
    if (has_threads) {
      passes.addPass(createSplitKeys({target}));
      passes.addPass(createSplitWindows());
    }
    passes.addPass(createJournalStates());
  }
  passes.addPass(createPackOperands({target}));
  if (options.optimize && has_threads) passes.addPass(createSplitReductions());
  passes.addPass(createHoistConstants());

  if (options.optimize) {
    passes.addPass(createRecompute());
    passes.addPass(createFuseEpilogues({target}));
  }
  passes.addPass(createFuseProducers({.target = target, .optimize = options.optimize}));

  if (options.optimize) {
    if (target.fuses_expansions) passes.addPass(createFuseExpansions());
    passes.addPass(createFuseSiblings({target}));
    passes.addPass(createConcatInPlace({target}));
    passes.addPass(createCoverCollectives());
  }
  passes.addPass(createOverlapCollectives());
  passes.addPass(createUpdateInPlace());
  passes.addPass(createPlanMemory());
}

Status RunPasses(mlir::ModuleOp module, llvm::function_ref<void(mlir::PassManager&)> add,
                 bool verifies_each_pass) {
  mlir::MLIRContext* context = module.getContext();
  std::string error;
  context->printOpOnDiagnostic(false);
  const mlir::ScopedDiagnosticHandler handler(context, [&](mlir::Diagnostic& diagnostic) {
    if (error.empty()) error = diagnostic.str();
  });
  std::string failed_pass;
  mlir::PassManager passes(context);
  passes.addInstrumentation(std::make_unique<FailedPassRecorder>(failed_pass));
  passes.enableVerifier(verifies_each_pass);
  add(passes);
  const bool have_run = succeeded(passes.run(module));
  if (have_run && verifies_each_pass) return {};
  if (succeeded(mlir::verify(module))) return have_run ? Status() : BadInput("{}", error);
  return Failed("the graph is not valid after {}: {}",
                have_run ? "the passes" : "the pass " + failed_pass, error);
}

}  // namespace ingot
