// Reductions over any axes. Vectors, and neighbouring threads, run along the input's last axis. If
// that is reduced, a team of neighbours has one element of the result. If it is kept, a team has
// one vector of the result, and its members lie apart. A few long totals are divided into parts.

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/elements.h"
#include "compiler/codegen/cuda/emitters.h"
#include "compiler/codegen/cuda/parts.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/team.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cuda {
namespace {

class ReductionEmitter : public Emitter {
 public:
  explicit ReductionEmitter(KernelOp kernel)
      : op_(mlir::cast<ReduceOp>(AnchorsOf(kernel).front())), type_(ComputeType(ElementOf(op_))) {
    const Dims shape = ShapeOf(op_.getInput());
    folds_lanes_ = IsReduced(shape.size() - 1);
    Dim run = 1;  // The last axes that are alike.
    for (const auto [axis, size] : llvm::enumerate(shape)) {
      if (IsReduced(axis)) reduced_.push_back(size);
      run = IsReduced(axis) == folds_lanes_ ? run * size : 1;
    }
    lanes_ = LanesFor(ElementOf(op_), run);
    totals_ = FloorDiv(Product(ShapeOf(op_)), folds_lanes_ ? 1 : lanes_);
    steps_ = FloorDiv(Product(reduced_), folds_lanes_ ? lanes_ : 1);
    if (folds_lanes_) {
      team_ = Team::ForRows(totals_, steps_);
    } else {
      team_.stride = PowerOfTwo(Typical(totals_), 1, 8);
      const int64_t wanted =
          std::min(2 * kEnoughThreads / Typical(totals_), steps_.range().max / 4);
      team_.size = PowerOfTwo(wanted, 1, kMostBlockThreads / team_.stride);
    }
    parts_ = Parts(kernel, team_, {totals_, steps_, 1, type_, folds_lanes_ ? 1 : lanes_});
  }

  Launch launch() const override { return parts_.launch(); }

  void Emit(Code& code) override {
    const Fn fn = op_.getFn();
    const int64_t total_lanes = folds_lanes_ ? 1 : lanes_;
    parts_.Start(code);
    const Index result =
        Delinearize(Elements(code, total_lanes).Along(parts_.piece()), ShapeOf(op_));
    const Val total = parts_.TotalForFirst(code, fn, [&](const Val& partial) {
      code.Loop(parts_.begin() + team_.Member(code), parts_.end(), team_.size, 4,
                [&](const Dim& step) {
                  Elements elements(code, lanes_);
                  const Index index = InputIndex(
                      result, Delinearize(folds_lanes_ ? elements.Along(step) : step, reduced_));
                  const Val terms = elements.Compute(op_.getInput(), index);
                  Accumulate(code, fn, partial, ConvertedTo(partial.type, terms), lanes_);
                });
    });
    if (op_.getMean()) {
      code.Assign(
          total, std::format("{} / {}({})", total.Lane(), Name(type_), code.Of(Product(reduced_))));
    }
    parts_.IfFirst(code, [&] { Elements(code, total_lanes).Finish(op_, result, total); });
  }

 private:
  bool IsReduced(size_t axis) {
    return llvm::is_contained(op_.getAxes(), static_cast<int64_t>(axis));
  }

  Index InputIndex(Index kept, const Index& reduced) {
    for (const auto [axis, position] : llvm::zip(op_.getAxes(), reduced)) {
      kept.insert(kept.begin() + axis, position);
    }
    return kept;
  }

  ReduceOp op_;
  ElementType type_;
  bool folds_lanes_ = false;
  Shape reduced_;
  int64_t lanes_ = 1;
  Dim totals_;  // One for each team...
  Dim steps_;   // ...which has this many vectors to combine.
  Team team_;
  Parts parts_;
};

}  // namespace

std::unique_ptr<Emitter> MakeReductionEmitter(KernelOp kernel) {
  return std::make_unique<ReductionEmitter>(kernel);
}

}  // namespace ingot::cuda
