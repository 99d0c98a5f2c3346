// The passes, in the order in which they run. Each rewrites one function; its file says how.

#ifndef INGOT_COMPILER_PASSES_PASSES_H_
#define INGOT_COMPILER_PASSES_PASSES_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "ops/model.h"

namespace ingot {

// The type in which a model's f32 work is done. TF32 is f32 but for the factors of products.
enum class Precision : uint8_t { kF32, kTf32, kBF16, kF16 };

namespace sharding {
struct Strategy;
}  // namespace sharding

struct PassOptions {
  // False leaves one kernel per operation.
  bool optimize = true;
  Precision precision = Precision::kF32;
  int64_t weight_bits = 0;  // 8 or 4, to quantize the weights of products.
  // Whether contractions should take the form that cuBLASLt and cuDNN compute, not that of a CPU.
  bool for_cuda = false;
  // Of a CPU's vector unit.
  int64_t vector_bytes = 64;
  int64_t vector_registers = 32;
  // Whether a lane multiplies four bytes, or two bf16, in one instruction.
  bool multiplies_bytes = false;
  bool multiplies_bf16 = false;
  // Whether convolutions may take Winograd's form, which rounds differently.
  bool winograd = true;
  // How to divide the work among ranks. Null for one device.
  const sharding::Strategy* strategy = nullptr;
};

struct Pass {
  std::string_view name;
  void (*rewrite)(mlir::func::FuncOp, const PassOptions&);
  bool is_optimization;

  // Rewrites `function`, and removes what that leaves unused.
  void Run(mlir::func::FuncOp function, const PassOptions& options) const;
};

std::span<const Pass> Pipeline();

void Simplify(mlir::func::FuncOp function, const PassOptions& options);
void GrowInPlace(mlir::func::FuncOp function, const PassOptions& options);
void RecognizeNormalization(mlir::func::FuncOp function, const PassOptions& options);
void RecognizeGelu(mlir::func::FuncOp function, const PassOptions& options);
void ExposePadding(mlir::func::FuncOp function, const PassOptions& options);
void SinkTransposes(mlir::func::FuncOp function, const PassOptions& options);
void FoldBatchNorm(mlir::func::FuncOp function, const PassOptions& options);
void QuantizeWeights(mlir::func::FuncOp function, const PassOptions& options);
void LowerPrecision(mlir::func::FuncOp function, const PassOptions& options);
void Differentiate(mlir::func::FuncOp function, const PassOptions& options);
void Shard(mlir::func::FuncOp function, const PassOptions& options);
void BucketCollectives(mlir::func::FuncOp function, const PassOptions& options);
void MultiplyIntegers(mlir::func::FuncOp function, const PassOptions& options);
void Winograd(mlir::func::FuncOp function, const PassOptions& options);
void RecognizeAttention(mlir::func::FuncOp function, const PassOptions& options);
void SplitReductions(mlir::func::FuncOp function, const PassOptions& options);
void PackOperands(mlir::func::FuncOp function, const PassOptions& options);
void HoistConstants(mlir::func::FuncOp function, const PassOptions& options);
void Recompute(mlir::func::FuncOp function, const PassOptions& options);
void FuseEpilogues(mlir::func::FuncOp function, const PassOptions& options);
void FuseProducers(mlir::func::FuncOp function, const PassOptions& options);
void CoverCollectives(mlir::func::FuncOp function, const PassOptions& options);
void OverlapCollectives(mlir::func::FuncOp function, const PassOptions& options);
void UpdateInPlace(mlir::func::FuncOp function, const PassOptions& options);
void PlanMemory(mlir::func::FuncOp function, const PassOptions& options);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_PASSES_H_
