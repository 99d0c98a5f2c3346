// Non-maximum suppression, with a block for each list. device/algorithms.cuh has the algorithm.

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
    const Dim count = ShapeOf(op_.getBoxes())[1];
    const Dim length = ShapeOf(op_.getCandidates())[2];
    const std::string first_box = code.Of(FloorDiv(code.block(), shape_[1]) * count * 4);
    code.Line("const BoxList list{{{} + {}, {}, Read<f32>({}, 0)}};", operand(op_.getBoxes()),
              first_box, code.Of(count), operand(op_.getThreshold()));
    const std::string first_candidate = code.Of(code.block() * length);
    const std::string first_kept = code.Of(code.block() * shape_[2]);
    const std::string candidates = code.Of(length);
    code.Line("Suppress<{}>(list, {} + {}, {}, {} + {}, {});", kThreads,
              operand(op_.getCandidates()), first_candidate, candidates, Code::Result(0),
              first_kept, code.Of(shape_[2]));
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
