#include "compiler/passes/passes.h"

#include <array>

#include "compiler/passes/rewrite.h"

namespace ingot {

void Pass::Run(mlir::func::FuncOp function, const PassOptions& options) const {
  rewrite(function, options);
  RemoveUnused(function);
}

std::span<const Pass> Pipeline() {
  static constexpr auto kPipeline = std::to_array<Pass>({
      {"simplify", Simplify, false},
      {"grow-in-place", GrowInPlace, false},
      {"recognize-normalization", RecognizeNormalization, true},
      {"recognize-gelu", RecognizeGelu, true},
      {"expose-padding", ExposePadding, true},
      {"sink-transposes", SinkTransposes, true},
      {"fold-batch-norm", FoldBatchNorm, true},
      {"quantize-weights", QuantizeWeights, false},
      {"lower-precision", LowerPrecision, false},
      {"differentiate", Differentiate, false},
      {"shard", Shard, false},
      {"bucket-collectives", BucketCollectives, true},
      {"multiply-integers", MultiplyIntegers, true},
      {"winograd", Winograd, true},
      {"recognize-attention", RecognizeAttention, true},
      {"split-reductions", SplitReductions, true},
      {"pack-operands", PackOperands, false},
      {"hoist-constants", HoistConstants, false},
      {"recompute", Recompute, true},
      {"fuse-epilogues", FuseEpilogues, true},
      {"fuse-producers", FuseProducers, false},
      {"cover-collectives", CoverCollectives, true},
      {"overlap-collectives", OverlapCollectives, false},
      {"update-in-place", UpdateInPlace, false},
      {"plan-memory", PlanMemory, false},
  });
  return kPipeline;
}

}  // namespace ingot
