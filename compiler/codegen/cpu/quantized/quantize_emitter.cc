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
// So many get their scales before any is rounded, so that none waits for its own.
constexpr int64_t kGroupsAtOnce = 16;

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
            .scratch_bytes = kGroupsAtOnce * length_ * ByteSize(kF32),
            .cycles =
                Product(groups_) * (length_ / kLanes * (8 + PointwiseInstructions(kernel_)) + 20)};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index row = code.Split(task, rows_);
    const Dims last = groups_.subspan(rows_.size());
    const Dim groups = Product(last);
    code.Loop(CeilDiv(groups, kGroupsAtOnce), [&](const Dim& batch) {
      const Dim count = Min(groups - batch * kGroupsAtOnce, kGroupsAtOnce);
      const auto kept = [&](const Dim& i) { return code.At(code.Scratch(0, kF32), i * length_); };
      const auto result = [&](const Dim& i) {
        const Dim group = task * groups + batch * kGroupsAtOnce + i;
        return code.At(code.Buffer(kernel_.getNumOperands(), kI8), group * ShapeOf(op_).back());
      };
      code.Loop(count, [&](const Dim& i) {
        const Dim number = code.Let(batch * kGroupsAtOnce + i, groups);
        FindScale(code, Join({row, Delinearize(number, last)}), kept(i), result(i));
      });
      code.Loop(count, [&](const Dim& i) { Round(code, kept(i), result(i)); });
    });
  }

 private:
  Address ScaleIn(Code& code, Address result) const {
    return {code.At(result, length_).pointer, kF32};
  }

  // Leaves the group's floats in `kept`.
  void FindScale(Code& code, const Index& group, Address kept, Address result) {
    // As integers, magnitudes are in order, and NaN is the greatest.
    const Val none = code.Integer(0, kI32).Spread(kLanes);
    const Val largest =
        code.VectorLoop(length_, kLanes, {none}, [&](const Lanes& lanes, const State& so_far) {
          Elements elements(code, kernel_, lanes, length_);
          const Val x = elements.Compute(op_.getInput(), Join({group, Index{elements.position()}}));
          code.Store(code.At(kept, lanes.first), x);
          return State{AtLeast(so_far[0], Abs(x).Reinterpret())};
        })[0];
    code.Store(ScaleIn(code, result),
               FoldLanes(largest, AtLeast).Reinterpret() / code.Number(kF32, 127));
  }

  void Round(Code& code, Address kept, Address result) {
    const Val scale = code.Load(ScaleIn(code, result));
    const Val none = code.Integer(0, kI32).Spread(kLanes);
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
