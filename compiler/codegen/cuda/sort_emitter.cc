// Sorts. A team has one element of the input, and counts those that precede it in its row: that is
// its place in the result. It stops once the count shows that the element is not among those kept.
//
// This needs neither scratch memory nor barriers, and is quick for the top few of a long row. To
// sort a whole row takes time in proportion to the square of its length.

#include "compiler/codegen/cuda/elements.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/team.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cuda {
namespace {

// What a thread compares between two looks at the count.
constexpr int64_t kComparisons = 8;

class SortEmitter : public Emitter {
 public:
  explicit SortEmitter(KernelOp kernel)
      : op_(mlir::cast<SortOp>(AnchorsOf(kernel).front())),
        shape_(ShapeOf(op_.getInput())),
        // A whole warp or one thread, so that teams may stop at different times.
        team_{.size = shape_.back().range().max > kWarp * kComparisons ? kWarp : 1} {}

  Launch launch() const override { return team_.LaunchFor(Product(shape_), ElementType::kI64); }

  void Emit(Code& code) override {
    code.IfBelow(team_.Number(code), Product(shape_), [&](const Dim& number) {
      Index index = Delinearize(number, shape_);
      const Val place = Count(code, index);
      const Val position = code.Define(ElementType::kI64, 1, code.Of(index.back()));
      const Dim kept = ShapeOf(op_).back();
      const std::string member = code.Of(team_.Member(code));
      code.If(std::format("{} == 0 && {} < {}", member, place.name, code.Of(kept)), [&] {
        index.back() = code.Bind(place.name, kept);
        Elements(code, 1).Finish(op_, index, position);
      });
    });
  }

 private:
  Val Count(Code& code, Index index) {
    const Dim position = index.back();
    const Val key = Elements(code, 1).Compute(op_.getInput(), index);
    const Val count = code.Declare(ElementType::kI64, 1);
    code.Loop(0, CeilDiv(shape_.back(), team_.size * kComparisons), 1, 1, [&](const Dim& round) {
      const Val more = code.Declare(ElementType::kI32, 1);
      code.Unrolled(kComparisons, [&](const Dim& turn) {
        const Dim next = (round * kComparisons + turn) * team_.size + team_.Member(code);
        code.IfBelow(next, shape_.back(), [&](const Dim& other) {
          index.back() = other;
          const Val rival = Elements(code, 1).Compute(op_.getInput(), index);
          code.Line("{} += Precedes<{}>({}, {}, {} < 0);", more.name, op_.getDescending(),
                    rival.Wide(), key.Wide(), code.Of(other - position));
        });
      });
      code.Line("{} += {};", count.name, team_.Reduce(code, Fn::kAdd, more).name);
      code.Line("if ({} >= {}) break;", count.name, code.Of(ShapeOf(op_).back()));
    });
    return count;
  }

  SortOp op_;
  Dims shape_;
  Team team_;
};

}  // namespace

std::unique_ptr<Emitter> MakeSortEmitter(KernelOp kernel) {
  return std::make_unique<SortEmitter>(kernel);
}

}  // namespace ingot::cuda
