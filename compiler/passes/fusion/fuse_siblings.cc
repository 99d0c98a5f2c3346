// Merges kernels into ones with several results. passes.td has an example.

#include "compiler/passes/fusion/element_flow.h"
#include "compiler/passes/fusion/libraries.h"
#include "compiler/passes/fusion/outline.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// In operations. The first keeps kernels quick to compile, and the second is computed twice.
constexpr size_t kLongestKernel = 96;
constexpr size_t kLongestSideResult = 8;
// One task computes all three gradients of a batch, so there must be several batches.
constexpr int64_t kFewestBatches = 8;

size_t LengthOf(KernelOp kernel) { return kernel.getBody()->getOperations().size(); }

// Whether it is a loop that reads its operands in the order of its results.
bool IsPlainLoop(KernelOp kernel) {
  return llvm::all_of(*kernel.getBody(), [](Operation& op) {
    return mlir::isa<MapOp, BroadcastOp, ReshapeOp, SliceOp, ConstantOp, DimOp, IotaOp, YieldOp>(
        op);
  });
}

// Whether `reader` takes the results of `writer` element by element.
bool ReadsInOrder(KernelOp reader, KernelOp writer) {
  const std::vector<Operation*> anchors = AnchorsOf(reader);
  return llvm::all_of(reader.getBody()->getArguments(), [&](mlir::BlockArgument argument) {
    return reader.getOperand(argument.getArgNumber()).getDefiningOp() != writer ||
           StaysAtItsOffset(argument, anchors.empty() ? nullptr : anchors.front());
  });
}

bool CanRunAt(KernelOp later, KernelOp earlier) {
  return llvm::all_of(later.getInputs(), [&](Value input) {
    Operation* source = input.getDefiningOp();
    return source == nullptr || mlir::isa<WeightOp>(source) || !earlier->isBeforeInBlock(source);
  });
}

bool CanWaitFor(KernelOp earlier, KernelOp later) {
  return llvm::none_of(earlier->getUsers(),
                       [&](Operation* user) { return user->isBeforeInBlock(later); });
}

class Merger {
 public:
  Merger(mlir::func::FuncOp function, const TargetDescription& target)
      : target_(target), stages_(StagesOf(function)) {}

  // Gives the merged kernel, or null.
  KernelOp MergeWithProducer(KernelOp kernel) {
    for (const Value input : kernel.getInputs()) {
      auto producer = input.getDefiningOp<KernelOp>();
      if (!producer || !Continues(kernel, producer)) continue;
      // An anchor that waited would keep its operands alive.
      const bool may_wait = producer.getAnchor() == Anchor::kLoop;
      if (KernelOp merged = Merge(producer, kernel, may_wait)) return merged;
    }
    return {};
  }

  // For kernels whose anchors can share one pass over an operand.
  KernelOp MergeWithSibling(KernelOp kernel) {
    if (kernel.getAnchor() != Anchor::kAttention && kernel.getAnchor() != Anchor::kReduction &&
        kernel.getOps<ExternalOp>().empty())
      return {};
    for (const Value input : kernel.getInputs().take_front(3)) {
      for (Operation* user : llvm::to_vector(input.getUsers())) {
        auto sibling = mlir::dyn_cast<KernelOp>(user);
        if (!sibling || !sibling->isBeforeInBlock(kernel) || !MayShare(sibling, kernel)) continue;
        if (KernelOp merged = Merge(sibling, kernel, /*may_wait=*/true)) return merged;
      }
    }
    return {};
  }

 private:
  bool Continues(KernelOp kernel, KernelOp producer) const {
    if (LengthOf(kernel) + LengthOf(producer) > kLongestKernel || !ReadsInOrder(kernel, producer))
      return false;
    const Shape& produced = ShapeOf(producer.getResult(0));
    if (kernel.getAnchor() == Anchor::kRow) {
      Operation* anchor = AnchorsOf(kernel).front();
      return mlir::isa<SoftmaxOp, NormalizeOp>(anchor) && IsPlainLoop(producer) &&
             LengthOf(producer) <= kLongestSideResult && produced == ShapeOf(anchor->getResult(0));
    }
    if (!IsPlainLoop(kernel)) return false;
    if (producer.getAnchor() == Anchor::kLoop) {
      return IsPlainLoop(producer) && produced == ShapeOf(kernel.getResult(0));
    }
    const std::vector<Operation*> anchors = AnchorsOf(producer);
    return anchors.size() == 1 && !IsAlgorithm(anchors.front()) &&
           !mlir::isa<ScatterOp, SortOp, QuantizeOp>(anchors.front()) &&
           Product(produced) == Product(ShapeOf(kernel.getResult(0))) && !DemandOf(producer) &&
           !IsForLibrary(producer, target_);
  }

  bool MayShare(KernelOp earlier, KernelOp later) const {
    const auto is_from_earlier = [&](Value input) { return input.getDefiningOp() == earlier; };
    if (earlier.getAnchor() != later.getAnchor() ||
        llvm::any_of(later.getInputs(), is_from_earlier))
      return false;
    if (later.getAnchor() == Anchor::kAlgorithm) {
      return !earlier.getOps<ExternalOp>().empty() &&
             llvm::equal(earlier.getInputs(), later.getInputs());
    }
    const bool on_threads = target_.workers == TargetDescription::Workers::kThreads;
    if (auto reduce = mlir::dyn_cast<ReduceOp>(AnchorsOf(later).front())) {
      auto other = mlir::cast<ReduceOp>(AnchorsOf(earlier).front());
      return on_threads && reduce.getInput().getType() == other.getInput().getType() &&
             reduce.getAxes() == other.getAxes() &&
             (reduce.getFn() == Fn::kAdd) == (other.getFn() == Fn::kAdd) &&
             AnchorsOf(earlier).size() + AnchorsOf(later).size() <= 3 &&
             LengthOf(earlier) + LengthOf(later) <= kLongestKernel;
    }
    const auto is_of_queries = [](Operation* op) {
      return mlir::cast<AttentionOp>(op).getGives() == AttentionResult::kQueryGradient;
    };
    auto attention = mlir::cast<AttentionOp>(AnchorsOf(later).front());
    if (!attention.is_gradient() || IsForLibrary(later, target_)) return true;
    const bool has_queries = llvm::any_of(AnchorsOf(earlier), is_of_queries) ||
                             llvm::any_of(AnchorsOf(later), is_of_queries);
    return on_threads && (!has_queries || Typical(Product(attention.batch())) >= kFewestBatches);
  }

  // Siblings turn out to have equal operands only once the copies of their producers are merged.
  template <typename Op>
  static bool AreSiblings(KernelOp kernel) {
    const auto ops = llvm::to_vector(kernel.getOps<Op>());
    for (size_t i = 0; i < ops.size(); ++i) {
      const auto is_sibling = [&](Op other) { return other.IsSibling(ops[i]); };
      if (!llvm::all_of(llvm::ArrayRef(ops).take_front(i), is_sibling)) return false;
    }
    return true;
  }

  KernelOp Merge(KernelOp earlier, KernelOp later, bool may_wait) {
    const bool runs_early = CanRunAt(later, earlier);
    if (stages_.at(earlier) != stages_.at(later) ||
        (!runs_early && !(may_wait && CanWaitFor(earlier, later))))
      return {};
    // A loop runs over the shape of its first result.
    const bool later_leads = earlier.getAnchor() == Anchor::kLoop;
    llvm::SmallVector<Value> results =
        llvm::filter_to_vector(llvm::to_vector_of<Value>(earlier.getResults()), [&](Value result) {
          return llvm::any_of(result.getUsers(), [&](Operation* user) { return user != later; });
        });
    results.insert(later_leads ? results.begin() : results.end(), later->result_begin(),
                   later->result_end());

    KernelDraft draft(earlier.getLoc());
    draft.Add(earlier);
    draft.Add(later);
    const auto yielded =
        llvm::map_to_vector(results, [&](Value result) { return draft.Inside(result); });
    KernelOp merged = std::move(draft).Finish((later_leads ? later : earlier).getAnchor(), yielded,
                                              runs_early ? earlier : later);
    Tidy(merged);
    if (!AreSiblings<AttentionOp>(merged) || !AreSiblings<ExternalOp>(merged)) {
      merged.erase();
      return {};
    }
    for (const Value input : merged.getInputs()) {
      auto weight = input.getDefiningOp<WeightOp>();
      if (weight && merged->isBeforeInBlock(weight)) weight->moveBefore(merged);
    }
    merged.setStopAttr(later.getStopAttr());
    const int64_t stage = stages_.at(earlier);
    stages_[merged] = stage;
    for (auto [old, result] : llvm::zip(results, merged.getResults()))
      old.replaceAllUsesWith(result);
    later.erase();
    earlier.erase();
    return merged;
  }

  const TargetDescription& target_;
  llvm::DenseMap<Operation*, int64_t> stages_;
};

}  // namespace

#define GEN_PASS_DEF_FUSESIBLINGS
#include "compiler/passes/passes.h.inc"

struct FuseSiblingsPass : impl::FuseSiblingsBase<FuseSiblingsPass> {
  using FuseSiblingsBase::FuseSiblingsBase;

  void Rewrite(mlir::func::FuncOp function) override {
    Merger merger(function, target);
    // A merge erases only the kernel at hand and an earlier one.
    for (const auto merge : {&Merger::MergeWithSibling, &Merger::MergeWithProducer}) {
      for (KernelOp kernel : llvm::to_vector(function.getOps<KernelOp>())) {
        while (kernel) kernel = (merger.*merge)(kernel);
      }
    }
  }
};

}  // namespace ingot
