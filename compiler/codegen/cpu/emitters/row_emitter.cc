// Softmax and normalisation. A task is one row.

#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/emitters/rows.h"
#include "compiler/codegen/cpu/emitters/streams.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cpu {
namespace {

class RowEmitter : public Emitter {
 public:
  RowEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel),
        anchor_(AnchorsOf(kernel).front()),
        input_(anchor_->getOperand(0)),
        type_(ComputeType(ElementOf(input_))),
        lanes_(target.Lanes(type_)),
        rows_(Dims(ShapeOf(input_)).first(RankOf(input_) - 1)),
        length_(ShapeOf(input_).back()) {}

  Launch launch() const override {
    const Dim vectors = CeilDiv(length_, lanes_);
    return {.tasks = Product(rows_),
            .scratch_bytes = vectors * lanes_ * ByteSize(type_),
            .cycles = Product(rows_) * (vectors * (12 + PointwiseInstructions(kernel_)) + 60)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index outer = Delinearize(task, rows_);
    const auto source = [&](const Lanes& lanes) {
      Elements elements(code, kernel_, lanes, length_);
      return elements.Compute(input_, Join({outer, Index{elements.position()}}));
    };
    const auto sink = [&](const Lanes& lanes, Val result) {
      Elements elements(code, kernel_, lanes, length_);
      elements.Finish(anchor_->getResult(0), Join({outer, Index{elements.position()}}), result);
    };
    const Row row{code.Scratch(0, type_), length_, lanes_,
                  [&](const Dim& done) { PrefetchLaterRow(code, kernel_, task * length_ + done); }};
    if (auto normalize = mlir::dyn_cast<NormalizeOp>(anchor_)) {
      EmitNormalize(code, row, normalize.getEpsilon().convertToDouble(), normalize.getCentered(),
                    source, sink);
    } else {
      EmitSoftmax(code, row, mlir::cast<SoftmaxOp>(anchor_).getLog(), source, sink);
    }
  }

 private:
  KernelOp kernel_;
  mlir::Operation* anchor_;
  mlir::Value input_;
  ElementType type_;
  int64_t lanes_;
  Dims rows_;
  Dim length_;
};

}  // namespace

std::unique_ptr<Emitter> MakeRowEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<RowEmitter>(kernel, target);
}

}  // namespace ingot::cpu
