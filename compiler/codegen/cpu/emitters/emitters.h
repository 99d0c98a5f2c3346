// The emitters, one for each kind of anchor.

#ifndef INGOT_COMPILER_CODEGEN_CPU_EMITTERS_EMITTERS_H_
#define INGOT_COMPILER_CODEGEN_CPU_EMITTERS_EMITTERS_H_

#include <memory>

#include "compiler/codegen/cpu/language/code.h"
#include "ops/ops.h"

namespace ingot::cpu {

// What the runtime must know to call a kernel; see manifest::CpuLaunch.
struct Launch {
  Dim tasks;
  Dim scratch_bytes;
  Dim cycles;
};

// Making an emitter plans the kernel, which is quick. The compiler asks it for the launch, and a
// worker, with an emitter of its own, for the code.
class Emitter {
 public:
  static std::unique_ptr<Emitter> For(KernelOp kernel, const Target& target);
  virtual ~Emitter() = default;

  virtual Launch launch() const = 0;
  virtual void EmitTask(Code& code, const Dim& task) = 0;
  // Before and after the tasks of one call.
  virtual void EmitEntry(Code& code) {}
  virtual void EmitExit(Code& code) {}
};

std::unique_ptr<Emitter> MakeLoopEmitter(KernelOp kernel, const Target& target);
// Loops of two special forms. They give null for any other.
std::unique_ptr<Emitter> MakeTransposeEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakePackEmitter(KernelOp kernel, const Target& target);

std::unique_ptr<Emitter> MakeRowEmitter(KernelOp kernel, const Target& target);
// These three give null unless the anchor is a `scan`, a `quantize`, or a `quantized_dot`.
std::unique_ptr<Emitter> MakeScanEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeQuantizeEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeQuantizedDotEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeReductionEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeWindowEmitter(KernelOp kernel, const Target& target);
// Null for a kernel of pooling or depthwise convolution.
std::unique_ptr<Emitter> MakeWinogradEmitter(KernelOp kernel, const Target& target);
// Null unless a 1x1 convolution comes before the depthwise one.
std::unique_ptr<Emitter> MakeExpansionEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeContractionEmitter(KernelOp kernel, const Target& target);
// Null for a matmul that AMX does not take.
std::unique_ptr<Emitter> MakeAmxEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeAttentionEmitter(KernelOp kernel, const Target& target);
// Null for an attention that gives no gradient.
std::unique_ptr<Emitter> MakeAttentionGradientEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeScatterEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeSortEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeExternalEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeForestEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeFftEmitter(KernelOp kernel, const Target& target);
std::unique_ptr<Emitter> MakeSuppressEmitter(KernelOp kernel, const Target& target);

inline std::unique_ptr<Emitter> Emitter::For(KernelOp kernel, const Target& target) {
  // clang-format off
  switch (kernel.getAnchor()) {
    case Anchor::kRow:
      if (auto emitter = MakeScanEmitter(kernel, target)) return emitter;
      if (auto emitter = MakeQuantizeEmitter(kernel, target)) return emitter;
      return MakeRowEmitter(kernel, target);
    case Anchor::kReduction: return MakeReductionEmitter(kernel, target);
    case Anchor::kWindow:
      if (auto emitter = MakeWinogradEmitter(kernel, target)) return emitter;
      if (auto emitter = MakeExpansionEmitter(kernel, target)) return emitter;
      return MakeWindowEmitter(kernel, target);
    case Anchor::kContraction:
      if (auto emitter = MakeQuantizedDotEmitter(kernel, target)) return emitter;
      if (auto emitter = MakeAmxEmitter(kernel, target)) return emitter;
      return MakeContractionEmitter(kernel, target);
    case Anchor::kAttention:
      if (auto emitter = MakeAttentionGradientEmitter(kernel, target)) return emitter;
      return MakeAttentionEmitter(kernel, target);
    case Anchor::kScatter: return MakeScatterEmitter(kernel, target);
    case Anchor::kSort: return MakeSortEmitter(kernel, target);
    case Anchor::kAlgorithm:
      if (mlir::isa<FftOp>(kernel.getBody()->front())) return MakeFftEmitter(kernel, target);
      if (mlir::isa<ForestOp>(kernel.getBody()->front())) return MakeForestEmitter(kernel, target);
      if (!kernel.getOps<ExternalOp>().empty()) return MakeExternalEmitter(kernel, target);
      return MakeSuppressEmitter(kernel, target);
    case Anchor::kLoop: break;
  }
  // clang-format on
  for (const auto make : {MakeTransposeEmitter, MakePackEmitter}) {
    if (std::unique_ptr<Emitter> emitter = make(kernel, target)) return emitter;
  }
  return MakeLoopEmitter(kernel, target);
}

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_EMITTERS_EMITTERS_H_
