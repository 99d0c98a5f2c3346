// Non-maximum suppression. A task is one list. It holds the boxes that it has kept as a column for
// each coordinate, so that a candidate meets a vector of them at a time.

#include "compiler/codegen/cpu/emitters/emitters.h"
#include "ops/reads.h"

namespace ingot::cpu {
namespace {

constexpr ElementType kReal = ElementType::kF32;
constexpr int64_t kCoordinates = 4;

using Box = std::array<Val, kCoordinates>;

Val Area(const Box& box) {
  const Val zero = box[0].Like(0);
  const Val height = AtLeast(box[2] - box[0], zero);
  return height * AtLeast(box[3] - box[1], zero);
}

Val IntersectionOverUnion(const Box& a, const Box& b) {
  const Val shared =
      Area({AtLeast(a[0], b[0]), AtLeast(a[1], b[1]), AtMost(a[2], b[2]), AtMost(a[3], b[3])});
  const Val own = Area(a);
  return shared / (own + Area(b) - shared);
}

class SuppressEmitter : public Emitter {
 public:
  SuppressEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel),
        op_(mlir::cast<SuppressOp>(AnchorsOf(kernel).front())),
        lists_(ShapeOf(op_)[0] * ShapeOf(op_)[1]),
        length_(ShapeOf(op_.getCandidates())[2]),
        most_(ShapeOf(op_)[2]),
        lanes_(target.Lanes()),
        column_(CeilDiv(most_, lanes_) * lanes_) {}

  Launch launch() const override {
    return {.tasks = lists_ * Min(most_, 1),
            .scratch_bytes = kCoordinates * column_ * ByteSize(kReal),
            .cycles = lists_ * most_ * (40 + most_)};
  }

  void EmitTask(Code& code, const Dim& list) override {
    const Dim& count = ShapeOf(op_.getBoxes())[1];
    const Dim image = FloorDiv(list, ShapeOf(op_)[1]);
    const Address boxes = code.At(Operand(code, op_.getBoxes()), image * count * kCoordinates);
    const Address candidates = code.At(Operand(code, op_.getCandidates()), list * length_);
    const Address result =
        code.At(code.Buffer(kernel_.getNumOperands(), ElementType::kI64), list * most_);
    code.Loop(most_, [&](const Dim& i) { code.Store(code.At(result, i), code.Integer(-1)); });

    code.While({code.Integer(0), code.Integer(0)}, [&](const State& so_far) -> State {
      const Val next = so_far[0];
      const Val kept = so_far[1];
      const Val position = code.If(
          Less(next, code.Evaluate(length_)) & Less(kept, code.Evaluate(most_)),
          [&] { return State{code.Load(code.At(candidates, code.Bind(next, INT64_MAX)))}; },
          [&] { return State{code.Integer(-1)}; })[0];
      const Val is_box = Less(position, code.Evaluate(count), /*is_signed=*/false);
      const auto consider = [&] {
        const Box box = LoadBox(code, code.At(boxes, code.Bind(position, INT64_MAX) * 4), 1, 1);
        const Dim place = code.Bind(kept, INT64_MAX);
        const Val stays = ~OverlapsAny(code, box, kept);
        code.If(stays, [&] {
          code.Store(code.At(result, place), position);
          for (int64_t i = 0; i < kCoordinates; ++i) {
            code.Store(code.At(code.Scratch(0, kReal), i * column_ + place), box[i]);
          }
        });
        return State{Select(stays, kept + 1, kept)};
      };
      return {is_box, next + 1, code.If(is_box, consider, [&] { return State{kept}; })[0]};
    });
  }

 private:
  static Address Operand(Code& code, mlir::Value operand) {
    return code.Buffer(mlir::cast<mlir::BlockArgument>(operand).getArgNumber(), ElementOf(operand));
  }

  static Box LoadBox(Code& code, Address first, const Dim& stride, int64_t lanes) {
    Box box;
    for (int64_t i = 0; i < kCoordinates; ++i)
      box[i] = code.Load(code.At(first, i * stride), lanes);
    return box;
  }

  Val OverlapsAny(Code& code, const Box& box, Val kept) {
    const Val threshold = code.Load(Operand(code, op_.getThreshold()));
    const Dim end = code.Bind(kept, INT64_MAX);
    const State start = {code.Integer(0), code.Integer(0, ElementType::kBool)};
    return code.While(start, [&](const State& so_far) -> State {
      const Dim first = code.Bind(so_far[0], INT64_MAX);
      const Box others = LoadBox(code, code.At(code.Scratch(0, kReal), first), column_, lanes_);
      const Val is_kept = code.LanesBelow(first, lanes_, end).mask;
      const Val found = Any(is_kept & Less(threshold, IntersectionOverUnion(box, others)));
      const Val next = so_far[0] + code.Integer(lanes_);
      return {~found & Less(next, kept), next, found};
    })[1];
  }

  KernelOp kernel_;
  SuppressOp op_;
  Dim lists_;
  Dim length_;
  Dim most_;
  int64_t lanes_;
  Dim column_;
};

}  // namespace

std::unique_ptr<Emitter> MakeSuppressEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<SuppressEmitter>(kernel, target);
}

}  // namespace ingot::cpu
