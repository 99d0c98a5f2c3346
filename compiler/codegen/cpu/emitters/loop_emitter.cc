// Kernels with no anchor. The result's last axes are taken as one run, along which vectors go; a
// task is a stretch of one run.

#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

constexpr int64_t kVectorsPerTask = 128;

// Such as logic on masks. Nothing wider than a byte then needs a lane.
bool IsOnBytes(KernelOp kernel) {
  const auto is_byte = [](mlir::Value tensor) { return ByteSize(ElementOf(tensor)) == 1; };
  return llvm::all_of(*kernel.getBody(), [&](mlir::Operation& op) {
    return mlir::isa<MapOp, YieldOp>(op) && llvm::all_of(op.getOperands(), is_byte);
  });
}

class LoopEmitter : public Emitter {
 public:
  LoopEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel), result_(kernel.Computed()), lanes_(target.Lanes()) {
    const Dims shape = ShapeOf(result_);
    // A window is contiguous as far as the last axis of which it is only a part.
    const Dims whole = ShapeOf(kernel.getResult(0));
    const size_t dense =
        std::mismatch(shape.rbegin(), shape.rend(), whole.rbegin()).first - shape.rbegin();
    const size_t axes = ChooseVectorAxes(result_, std::min(dense + 1, shape.size()), lanes_);
    outer_ = shape.first(shape.size() - axes);
    run_ = shape.last(axes);
    if (Product(run_) == 1) lanes_ = 1;
    if (Typical(Product(run_)) >= target.vector_bytes() && IsOnBytes(kernel))
      lanes_ = target.vector_bytes();
    stretches_ = CeilDiv(Product(run_), kVectorsPerTask * lanes_);
  }

  Launch launch() const override {
    return {.tasks = Product(outer_) * stretches_,
            .cycles = Product(outer_) * CeilDiv(Product(run_), lanes_) *
                      (4 + PointwiseInstructions(kernel_))};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index outer = Delinearize(code.Let(FloorDiv(task, stretches_), Product(outer_)), outer_);
    const Dim stretch = code.Let(Mod(task, stretches_), stretches_);
    const Dim length = Product(run_);
    code.BlockLoop(length, lanes_, stretch, kVectorsPerTask, [&](const Lanes& lanes) {
      Elements elements(code, kernel_, lanes, length);
      const Index index = Join({outer, Delinearize(elements.position(), run_)});
      elements.Finish(result_, index, elements.Compute(result_, index));
    });
  }

 private:
  KernelOp kernel_;
  mlir::Value result_;
  int64_t lanes_;
  Dims outer_;
  Dims run_;
  Dim stretches_;
};

}  // namespace

std::unique_ptr<Emitter> MakeLoopEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<LoopEmitter>(kernel, target);
}

}  // namespace ingot::cpu
