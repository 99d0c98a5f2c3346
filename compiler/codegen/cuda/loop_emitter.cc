// Kernels with no anchor. Each thread has one vector of the result, and one more thread has the
// elements that are left over.

#include "compiler/codegen/cuda/elements.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"

namespace ingot::cuda {
namespace {

class LoopEmitter : public Emitter {
 public:
  explicit LoopEmitter(KernelOp kernel)
      : result_(kernel.Computed()),
        count_(Product(ShapeOf(result_))),
        lanes_(FullLanes(ElementOf(result_))) {}

  Launch launch() const override {
    return {CeilDiv(CeilDiv(count_, lanes_), kBlockThreads), kBlockThreads};
  }

  void Emit(Code& code) override {
    const Dim number = code.block() * kBlockThreads + code.thread();
    const Dim whole = FloorDiv(count_, lanes_);
    code.IfBelow(number, whole, [&](const Dim& vector) { EmitVector(code, vector, lanes_); });
    if (Mod(count_, lanes_) == 0) return;
    const std::string last = code.Of(whole);
    code.If(std::format("{} == {}", code.Of(number), last), [&] {
      code.Loop(whole * lanes_, count_, 1, 1, [&](const Dim& rest) { EmitVector(code, rest, 1); });
    });
  }

 private:
  void EmitVector(Code& code, const Dim& vector, int64_t lanes) {
    Elements elements(code, lanes);
    const Index index = Delinearize(elements.Along(vector), ShapeOf(result_));
    elements.Finish(result_, index, elements.Compute(result_, index));
  }

  mlir::Value result_;
  Dim count_;
  int64_t lanes_;
};

}  // namespace

std::unique_ptr<Emitter> MakeLoopEmitter(KernelOp kernel) {
  return std::make_unique<LoopEmitter>(kernel);
}

}  // namespace ingot::cuda
