// Decision trees, with a block for each row. device/forest.cuh has the algorithm.

#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"

namespace ingot::cuda {
namespace {

class ForestEmitter : public Emitter {
 public:
  explicit ForestEmitter(KernelOp kernel)
      : op_(mlir::cast<ForestOp>(AnchorsOf(kernel).front())),
        rows_(ShapeOf(op_)[0]),
        trees_(ShapeOf(op_.getTrees())[0].constant()),
        threads_(PowerOfTwo(trees_, kWarp, kBlockThreads)) {}

  Launch launch() const override {
    return {rows_, threads_, threads_ * ByteSize(ElementType::kI32)};
  }

  void Emit(Code& code) override {
    const auto operand = [](mlir::Value value) {
      return Code::Operand(mlir::cast<mlir::BlockArgument>(value).getArgNumber());
    };
    const std::string features = code.Of(ShapeOf(op_.getInput())[1]);
    code.Line("const Forest<{}, {}, {}> forest{{{}, {}, {}, {}, {}, {}, {}}};",
              Name(ElementOf(op_.getInput())), Name(ElementOf(op_.getNodes())),
              Name(ElementOf(op_)), operand(op_.getInput()), features, operand(op_.getNodes()),
              operand(op_.getValues()), operand(op_.getTrees()), trees_,
              ShapeOf(op_.getValues())[1].constant());
    HostTensor identity(ElementOf(op_), {});
    identity.Set(0, ForestOp::Identity(op_.getFn()));
    const std::string targets = code.Of(ShapeOf(op_)[1]);
    code.Line("forest.Score<{}, {}>({}, {}, {}, {});", threads_, FunctionName(op_.getFn()),
              code.Of(code.block()), Code::Result(0), targets, Literal(identity));
  }

 private:
  ForestOp op_;
  Dim rows_;
  int64_t trees_;
  int64_t threads_;
};

}  // namespace

std::unique_ptr<Emitter> MakeForestEmitter(KernelOp kernel) {
  return std::make_unique<ForestEmitter>(kernel);
}

}  // namespace ingot::cuda
