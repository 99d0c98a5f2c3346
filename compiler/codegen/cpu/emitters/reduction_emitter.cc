// Reductions over any axes. Vectors run along the input's last axes. If those are reduced, a task
// is one element of the result, and ends by folding the lanes; if they are kept, it is a few
// vectors. Several reductions over the same axes go through their inputs together.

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
// Where a size is dynamic, some of a task's vectors may lie past its end.
constexpr int64_t kMostMaskedVectors = 4;
// A maximum that heeds NaN has a long wait, which this many independent chains hide.
constexpr int64_t kChains = 4;

class ReductionEmitter : public Emitter {
 public:
  ReductionEmitter(KernelOp kernel, const Target& target)
      : kernel_(kernel),
        ops_(llvm::to_vector(kernel.getOps<ReduceOp>())),
        op_(ops_.front()),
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
    const auto fills = [&](int64_t vectors) {
      const Dim length = Product(run_);
      return Mod(length, vectors * lanes_) == 0 ||
             (vectors <= kMostMaskedVectors && Typical(length) >= 2 * vectors * lanes_);
    };
    while (vectors_ * std::ssize(ops_) < kMostVectorsPerTask && fills(2 * vectors_) &&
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
  // A State has the totals of each reduction for the first vector, then those for the second, and
  // so on.
  void EmitElement(Code& code, const Index& kept) {
    const State totals = OverSteps(code, [&](const Dim& step, State so_far) {
      for (auto [op, total, more] : llvm::zip(ops_, so_far, ReduceRun(code, kept, step)))
        total = Combine(code, op, total, more);
      return so_far;
    });
    for (const auto [op, lanes] : llvm::zip(ops_, totals)) {
      const Val total = FoldLanes(lanes, [&](Val a, Val b) { return Combine(code, op, a, b); });
      Elements(code, kernel_).Finish(op, kept, Average(code, op, total));
    }
  }

  void EmitVectors(Code& code, const Index& kept, const Dim& first) {
    const Dim length = Product(run_);
    std::vector<Lanes> vectors;
    for (int64_t i = 0; i < vectors_; ++i) {
      vectors.push_back(code.LanesBelow(first + i * lanes_, lanes_, length));
    }
    const State totals = OverSteps(code, [&](const Dim& step, State so_far) {
      for (const auto [i, lanes] : llvm::enumerate(vectors)) {
        Accumulate(code, kept, step, lanes, std::span(so_far).subspan(i * ops_.size()));
      }
      return so_far;
    });
    for (const auto [i, total] : llvm::enumerate(totals)) {
      const ReduceOp op = ops_[i % ops_.size()];
      Elements elements(code, kernel_, vectors[i / ops_.size()], length);
      elements.Finish(op->getResult(0), Join({kept, Delinearize(elements.position(), run_)}),
                      Average(code, op, total));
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
  State ReduceRun(Code& code, const Index& kept, const Dim& step) {
    const State identity = Identity(code);
    const auto block = [&](const Dim& first, const Dim& count) {
      const Dim rounds = HasChains() ? FloorDiv(count, kChains * lanes_) : 0;
      const Dim done = rounds * (kChains * lanes_);
      const State so_far = rounds == 0 ? identity : ReduceChains(code, kept, step, first, rounds);
      return code.VectorLoop(count - done, lanes_, so_far, [&](Lanes lanes, State totals) {
        lanes.first = first + done + lanes.first;
        Accumulate(code, kept, step, lanes, totals);
        return totals;
      });
    };
    return ReduceInBlocks(code, op_.getFn(), Product(run_), lanes_, identity, block);
  }

  bool HasChains() const {
    const auto is_extreme = [](ReduceOp op) {
      return op.getFn() == Fn::kMax || op.getFn() == Fn::kMin;
    };
    return llvm::all_of(ops_, is_extreme) && Typical(Product(run_)) > 2 * kChains * lanes_ &&
           kChains * PointwiseInstructions(kernel_) <= kMostInstructionsPerStep;
  }

  // The same for a part of the run, in which each round gives one vector to each chain.
  State ReduceChains(Code& code, const Index& kept, const Dim& step, const Dim& first,
                     const Dim& rounds) {
    State chains;
    for (int64_t i = 0; i < kChains; ++i) llvm::append_range(chains, Identity(code));
    chains = code.Loop(rounds, chains, [&](const Dim& round, State totals) {
      for (int64_t i = 0; i < kChains; ++i) {
        Accumulate(code, kept, step, {first + (round * kChains + i) * lanes_, lanes_},
                   std::span(totals).subspan(i * ops_.size()));
      }
      return totals;
    });
    for (size_t i = ops_.size(); i < chains.size(); ++i) {
      const size_t op = i % ops_.size();
      chains[op] = Combine(code, ops_[op], chains[op], chains[i]);
    }
    return {chains.begin(), chains.begin() + std::ssize(ops_)};
  }

  void Accumulate(Code& code, const Index& kept, const Dim& step, const Lanes& lanes,
                  std::span<Val> totals) {
    Elements elements(code, kernel_, lanes, Product(run_));
    const Index index = InputIndex(kept, Delinearize(step, reduced_), elements.position());
    for (auto [op, total] : llvm::zip(ops_, totals)) {
      const Val next = Combine(code, op, total, elements.Compute(op.getInput(), index));
      total = lanes.mask ? Select(lanes.mask, next, total) : next;
    }
  }

  Val Combine(Code& code, ReduceOp op, Val a, Val b) {
    return EmitFn(code, op.getFn(), type_, {a, b});
  }

  State Identity(Code& code) {
    State identity;
    for (size_t i = 0; i < vectors_ * ops_.size(); ++i) {
      identity.push_back(
          EmitScalar(code, IdentityOf(ops_[i % ops_.size()].getFn(), type_)).Spread(lanes_));
    }
    return identity;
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

  Val Average(Code& code, ReduceOp op, Val total) {
    if (!op.getMean()) return total;
    const Dim terms = Product(reduced_) * (folds_lanes_ ? Product(run_) : 1);
    return total / EmitCast(code, code.Evaluate(terms), ElementType::kI64, type_);
  }

  KernelOp kernel_;
  llvm::SmallVector<ReduceOp> ops_;
  ReduceOp op_;  // The first, for what they share.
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
