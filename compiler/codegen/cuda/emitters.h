// The emitters, one for each kind of anchor.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_EMITTERS_H_
#define INGOT_COMPILER_CODEGEN_CUDA_EMITTERS_H_

#include <memory>
#include <optional>

#include "compiler/codegen/cuda/code.h"
#include "compiler/codegen/cuda/libraries/library_call.h"
#include "ops/ops.h"

namespace ingot::cuda {

// Making an emitter plans the kernel, which is quick. The compiler asks it for the launch, and a
// worker, with an emitter of its own, for the code. Neither depends on the architecture.
class Emitter {
 public:
  static std::unique_ptr<Emitter> For(KernelOp kernel);
  virtual ~Emitter() = default;

  virtual Launch launch() const = 0;
  // The same work as one call of cuBLASLt or cuDNN, if it can be that.
  virtual std::optional<LibraryCall> library_call() const { return std::nullopt; }
  // What each thread does.
  virtual void Emit(Code& code) = 0;
};

std::unique_ptr<Emitter> MakeLoopEmitter(KernelOp kernel);
// Null unless the kernel reads a tensor across its rows.
std::unique_ptr<Emitter> MakeTransposeEmitter(KernelOp kernel);
std::unique_ptr<Emitter> MakeRowEmitter(KernelOp kernel);
std::unique_ptr<Emitter> MakeReductionEmitter(KernelOp kernel);
std::unique_ptr<Emitter> MakeWindowEmitter(KernelOp kernel);
std::unique_ptr<Emitter> MakeContractionEmitter(KernelOp kernel);
std::unique_ptr<Emitter> MakeAttentionEmitter(KernelOp kernel);
// Null for an attention that gives no gradient.
std::unique_ptr<Emitter> MakeAttentionGradientEmitter(KernelOp kernel);
std::unique_ptr<Emitter> MakeScatterEmitter(KernelOp kernel);
std::unique_ptr<Emitter> MakeSortEmitter(KernelOp kernel);
std::unique_ptr<Emitter> MakeForestEmitter(KernelOp kernel);
std::unique_ptr<Emitter> MakeFftEmitter(KernelOp kernel);
std::unique_ptr<Emitter> MakeSuppressEmitter(KernelOp kernel);

inline std::unique_ptr<Emitter> Emitter::For(KernelOp kernel) {
  // clang-format off
  switch (kernel.getAnchor()) {
    case Anchor::kRow: return MakeRowEmitter(kernel);
    case Anchor::kReduction: return MakeReductionEmitter(kernel);
    case Anchor::kWindow: return MakeWindowEmitter(kernel);
    case Anchor::kContraction: return MakeContractionEmitter(kernel);
    case Anchor::kAttention:
      if (auto emitter = MakeAttentionGradientEmitter(kernel)) return emitter;
      return MakeAttentionEmitter(kernel);
    case Anchor::kScatter: return MakeScatterEmitter(kernel);
    case Anchor::kSort: return MakeSortEmitter(kernel);
    case Anchor::kAlgorithm:
      if (mlir::isa<FftOp>(kernel.getBody()->front())) return MakeFftEmitter(kernel);
      if (mlir::isa<ForestOp>(kernel.getBody()->front())) return MakeForestEmitter(kernel);
      return MakeSuppressEmitter(kernel);
    case Anchor::kLoop: break;
  }
  // clang-format on
  std::unique_ptr<Emitter> transpose = MakeTransposeEmitter(kernel);
  return transpose ? std::move(transpose) : MakeLoopEmitter(kernel);
}

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_EMITTERS_H_
