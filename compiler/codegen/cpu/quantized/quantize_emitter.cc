// Rounds activations to i8, group by group. A task is the groups of one row of the matmul.

#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/language/functions.h"

namespace ingot::cpu {
namespace {

using enum ElementType;

// On every target, since the integers change places within so many.
constexpr int64_t kLanes = 16;

class QuantizeEmitter : public Emitter {
 public:
  QuantizeEmitter(KernelOp kernel, QuantizeOp op)
      : kernel_(kernel),
        op_(op),
        groups_(Dims(ShapeOf(op)).first(RankOf(op) - 1)),
        rows_(groups_.first(std::max<size_t>(groups_.size(), 1) - 1)),
        length_(ShapeOf(op.getInput()).back().constant()) {}

  Launch launch() const override {
    return {.tasks = Product(rows_),
            .scratch_bytes = length_ * ByteSize(kF32),
            .cycles =
                Product(groups_) * (length_ / kLanes * (8 + PointwiseInstructions(kernel_)) + 20)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index row = code.Split(task, rows_);
    const Dims last = groups_.subspan(rows_.size());
    code.Loop(Product(last), [&](const Dim& number) {
      const Address result = code.Buffer(kernel_.getNumOperands(), kI8);
      EmitGroup(code, Join({row, Delinearize(number, last)}),
                code.At(result, (task * Product(last) + number) * ShapeOf(op_).back()));
    });
  }

 private:
  void EmitGroup(Code& code, const Index& group, Address result) {
    const Address kept = code.Scratch(0, kF32);
    // As integers, magnitudes are in order, and NaN is the greatest.
    const Val none = code.Integer(0, kI32).Spread(kLanes);
    const Val largest =
        code.VectorLoop(length_, kLanes, {none}, [&](const Lanes& lanes, const State& so_far) {
          Elements elements(code, kernel_, lanes, length_);
          const Val x = elements.Compute(op_.getInput(), Join({group, Index{elements.position()}}));
          code.Store(code.At(kept, lanes.first), x);
          return State{AtLeast(so_far[0], Abs(x).Reinterpret())};
        })[0];
    const Val scale = FoldLanes(largest, AtLeast).Reinterpret() / code.Number(kF32, 127);

    const auto order = llvm::map_to_vector(llvm::seq(kLanes), [&](int64_t place) {
      return QuantizeOp::ElementAt(place, static_cast<int64_t>(op_.getBits()));
    });
    const Val sums =
        code.VectorLoop(length_, kLanes, {none}, [&](const Lanes& lanes, const State& so_far) {
          const Val steps =
              EmitFn(code, Fn::kRound, kF32, code.Load(code.At(kept, lanes.first), kLanes) / scale);
          const Val integers = EmitCast(code, steps, kF32, kI8);
          code.Store(code.At(result, lanes.first), Shuffle(integers, integers, order));
          return State{so_far[0] + EmitCast(code, integers, kI8, kI32)};
        })[0];
    code.Store({code.At(result, length_).pointer, kF32}, scale);
    code.Store({code.At(result, length_ + ByteSize(kF32)).pointer, kI32},
               FoldLanes(sums, std::plus()));
  }

  KernelOp kernel_;
  QuantizeOp op_;
  Dims groups_;
  Dims rows_;
  int64_t length_;
};

}  // namespace

std::unique_ptr<Emitter> MakeQuantizeEmitter(KernelOp kernel, const Target&) {
  auto op = mlir::dyn_cast<QuantizeOp>(AnchorsOf(kernel).front());
  return op ? std::make_unique<QuantizeEmitter>(kernel, op) : nullptr;
}

}  // namespace ingot::cpu
