// Reductions over any axes. Vectors run along the input's last axes. If those are reduced, a task
// is one element of the result, and ends by folding the lanes; if they are kept, it is a few
// vectors.

#include "compiler/codegen/cpu/emitters/access.h"
#include "compiler/codegen/cpu/emitters/elements.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/emitters/rows.h"
#include "compiler/codegen/cpu/language/functions.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot::cpu {
namespace {

// Enough to hide the wait for an addition, and to read whole cache lines.
constexpr int64_t kMostVectorsPerTask = 8;
constexpr int64_t kMostInstructionsPerStep = 160;

class ReductionEmitter : public Emitter {
 public:
  ReductionEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel),
        op_(mlir::cast<ReduceOp>(AnchorsOf(kernel).front())),
        type_(ComputeType(ElementOf(op_))),
        lanes_(target.Lanes(type_)) {
    const Dims shape = ShapeOf(op_.getInput());
    const size_t rank = shape.size();
    folds_lanes_ = IsReduced(rank - 1);
    size_t alike = 0;
    while (alike < rank && IsReduced(rank - 1 - alike) == folds_lanes_) ++alike;
    run_ = shape.last(ChooseVectorAxes(op_.getInput(), alike, lanes_));
    for (size_t axis = 0; axis < rank - run_.size(); ++axis) {
      (IsReduced(axis) ? reduced_ : kept_).push_back(shape[axis]);
    }
    if (folds_lanes_) return;
    while (vectors_ < kMostVectorsPerTask && Mod(Product(run_), 2 * vectors_ * lanes_) == 0 &&
           2 * vectors_ * PointwiseInstructions(kernel) <= kMostInstructionsPerStep) {
      vectors_ *= 2;
    }
    stretches_ = CeilDiv(Product(run_), vectors_ * lanes_);
  }

  Launch launch() const override {
    const Dim vectors = Product(kept_) * Product(reduced_) * CeilDiv(Product(run_), lanes_);
    return {.tasks = Product(kept_) * stretches_,
            .cycles = vectors * (4 + PointwiseInstructions(kernel_))};
  }

  void EmitTask(Code& code, const Dim& task) override {
    const Index kept = Delinearize(code.Let(FloorDiv(task, stretches_), Product(kept_)), kept_);
    if (folds_lanes_) return EmitElement(code, kept);
    EmitVectors(code, kept, code.Let(Mod(task, stretches_), stretches_) * (vectors_ * lanes_));
  }

 private:
  void EmitElement(Code& code, const Index& kept) {
    const State totals = OverSteps(code, [&](const Dim& step, const State& so_far) {
      return State{Combine(code, so_far[0], ReduceRun(code, kept, step))};
    });
    const Val total = FoldLanes(totals[0], [&](Val a, Val b) { return Combine(code, a, b); });
    Elements(code, kernel_).Finish(op_, kept, Average(code, total));
  }

  void EmitVectors(Code& code, const Index& kept, const Dim& first) {
    const Dim length = Product(run_);
    std::vector<Lanes> vectors;
    for (int64_t i = 0; i < vectors_; ++i) {
      vectors.push_back(code.LanesBelow(first + i * lanes_, lanes_, length));
    }
    const State totals = OverSteps(code, [&](const Dim& step, State so_far) {
      for (auto [total, lanes] : llvm::zip(so_far, vectors)) {
        total = Accumulate(code, kept, step, lanes, total);
      }
      return so_far;
    });
    for (const auto [total, lanes] : llvm::zip(totals, vectors)) {
      Elements elements(code, kernel_, lanes, length);
      elements.Finish(op_, Join({kept, Delinearize(elements.position(), run_)}),
                      Average(code, total));
    }
  }

  // Takes the task's totals through each index into `reduced_`.
  State OverSteps(Code& code, llvm::function_ref<State(const Dim&, const State&)> body) {
    const Dim steps = Product(reduced_);
    const State identity = Identity(code);
    const auto block = [&](const Dim& first, const Dim& count) {
      return code.Loop(count, identity, [&](const Dim& i, const State& so_far) {
        return body(code.Let(first + i, steps), so_far);
      });
    };
    return ReduceInBlocks(code, op_.getFn(), steps, 1, identity, block);
  }

  // The total of each lane, over one run.
  Val ReduceRun(Code& code, const Index& kept, const Dim& step) {
    const State identity = Identity(code);
    const auto block = [&](const Dim& first, const Dim& count) {
      return code.VectorLoop(count, lanes_, identity, [&](Lanes lanes, const State& total) {
        lanes.first = first + lanes.first;
        return State{Accumulate(code, kept, step, lanes, total[0])};
      });
    };
    return ReduceInBlocks(code, op_.getFn(), Product(run_), lanes_, identity, block)[0];
  }

  Val Accumulate(Code& code, const Index& kept, const Dim& step, const Lanes& lanes, Val total) {
    Elements elements(code, kernel_, lanes, Product(run_));
    const Index index = InputIndex(kept, Delinearize(step, reduced_), elements.position());
    const Val next = Combine(code, total, elements.Compute(op_.getInput(), index));
    return lanes.mask ? Select(lanes.mask, next, total) : next;
  }

  Val Combine(Code& code, Val a, Val b) { return EmitFn(code, op_.getFn(), type_, {a, b}); }

  State Identity(Code& code) {
    return State(vectors_, EmitScalar(code, IdentityOf(op_.getFn(), type_)).Spread(lanes_));
  }

  bool IsReduced(size_t axis) {
    return llvm::is_contained(op_.getAxes(), static_cast<int64_t>(axis));
  }

  Index InputIndex(const Index& kept, const Index& reduced, const Dim& position) {
    Index index;
    auto next_kept = kept.begin();
    auto next_reduced = reduced.begin();
    while (index.size() < kept.size() + reduced.size()) {
      index.push_back(IsReduced(index.size()) ? *next_reduced++ : *next_kept++);
    }
    return Join({index, Delinearize(position, run_)});
  }

  Val Average(Code& code, Val total) {
    if (!op_.getMean()) return total;
    const Dim terms = Product(reduced_) * (folds_lanes_ ? Product(run_) : 1);
    return total / EmitCast(code, code.Evaluate(terms), ElementType::kI64, type_);
  }

  KernelOp kernel_;
  ReduceOp op_;
  ElementType type_;
  int64_t lanes_;
  bool folds_lanes_ = false;
  Dims run_;             // The last axes.
  Shape kept_;           // The other axes that remain...
  Shape reduced_;        // ...and that do not.
  int64_t vectors_ = 1;  // In a task.
  Dim stretches_ = 1;    // Tasks for each index into `kept_`.
};

}  // namespace

std::unique_ptr<Emitter> MakeReductionEmitter(KernelOp kernel, const Target& target) {
  return std::make_unique<ReductionEmitter>(kernel, target);
}

}  // namespace ingot::cpu
