// Non-maximum suppression, with a block for each list. device/algorithms.cuh has the algorithm.

#include "base/text/join.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"

namespace ingot::cuda {
namespace {

constexpr int64_t kThreads = 256;

class SuppressEmitter : public Emitter {
 public:
  explicit SuppressEmitter(KernelOp kernel)
      : op_(mlir::cast<SuppressOp>(AnchorsOf(kernel).front())), shape_(ShapeOf(op_)) {}

  Launch launch() const override {
    return {.blocks = shape_[0] * shape_[1] * Min(shape_[2], 1),
            .threads = kThreads,
            .shared_bytes = kThreads * ByteSize(ElementType::kI64)};
  }

  void Emit(Code& code) override {
    const auto operand = [](mlir::Value value) {
      return Code::Operand(mlir::cast<mlir::BlockArgument>(value).getArgNumber());
    };
    const Shape numbers = {FloorDiv(code.block(), shape_[1]), code.block(),
                           ShapeOf(op_.getBoxes())[1], ShapeOf(op_.getCandidates())[2], shape_[2]};
    const std::string sizes = Join(numbers, ", ", [&](const Dim& each) { return code.Of(each); });
    code.Line("Suppression{{{}, {}, {}, Read<f32>({}, 0), {}}}.Run<{}>();", operand(op_.getBoxes()),
              operand(op_.getCandidates()), Code::Result(0), operand(op_.getThreshold()), sizes,
              kThreads);
  }

 private:
  SuppressOp op_;
  Shape shape_;
};

}  // namespace

std::unique_ptr<Emitter> MakeSuppressEmitter(KernelOp kernel) {
  return std::make_unique<SuppressEmitter>(kernel);
}

}  // namespace ingot::cuda
