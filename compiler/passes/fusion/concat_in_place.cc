// Has kernels write their parts of a `concat` where they belong. passes.td has an example.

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

// Each part that no kernel writes already costs a launch.
constexpr size_t kMostParts = 64;
// In elements. Shorter runs would be written a part of a vector at a time.
constexpr int64_t kShortestRun = 16;

struct Part {
  size_t position;
  Index starts;
  mlir::OpResult source;  // The result of the kernel that can write it, if there is one.
};

class Assembler {
 public:
  Assembler(KernelOp copier, ConcatOp concat, llvm::DenseMap<Operation*, int64_t>& stages,
            const TargetDescription& target)
      : copier_(copier), concat_(concat), stages_(stages), target_(target) {}

  void Run() {
    std::vector<Part> parts = FindParts();
    if (llvm::none_of(parts, [](const Part& part) { return part.source; })) return;
    const auto writer = [&](const Part& part) {
      return part.source ? part.source.getOwner() : copier_.getOperation();
    };
    std::ranges::stable_sort(parts, &Operation::isBeforeInBlock, writer);
    std::vector<KernelOp> old;
    for (const Part& part : parts) {
      if (part.source) old.push_back(mlir::cast<KernelOp>(part.source.getOwner()));
      part.source ? Redirect(old.back(), part) : Copy(part);
    }
    copier_.getResult(0).replaceAllUsesWith(
        GraphBuilder(copier_).Reshape(whole_, ShapeOf(copier_.getResult(0))));
    copier_.erase();
    for (KernelOp kernel : old) kernel.erase();
  }

 private:
  std::vector<Part> FindParts() {
    std::vector<Part> parts;
    llvm::DenseSet<Operation*> writers;
    Index starts(RankOf(concat_));
    const size_t axis = concat_.getAxis();
    for (const auto [position, input] : llvm::enumerate(concat_.getInputs())) {
      if (Typical(Product(Dims(ShapeOf(input)).subspan(axis))) < kShortestRun) return {};
      const mlir::OpResult source = SourceOf(input);
      parts.push_back({position, starts,
                       source && writers.insert(source.getOwner()).second ? source : nullptr});
      starts[axis] = starts[axis] + ShapeOf(input)[axis];
    }
    return parts;
  }

  mlir::OpResult SourceOf(Value input) {
    const auto argument = mlir::dyn_cast<mlir::BlockArgument>(Unreshaped(input));
    if (!argument || !argument.hasOneUse() || !input.hasOneUse()) return nullptr;
    const Value source = copier_.getOperand(argument.getArgNumber());
    auto kernel = source.getDefiningOp<KernelOp>();
    if (!kernel || stages_.at(kernel) != stages_.at(copier_) || DemandOf(kernel) ||
        IsForLibrary(kernel, target_))
      return nullptr;
    const auto has_own_order = [](Operation& op) {
      return IsAlgorithm(&op) ||
             mlir::isa<ScatterOp, SortOp, QuantizeOp, PackOp, InsertOp, ReduceOp>(op);
    };
    return llvm::none_of(*kernel.getBody(), has_own_order) ? mlir::cast<mlir::OpResult>(source)
                                                           : nullptr;
  }

  // Ends the draft with one more result, the window, and makes that the latest state of the whole.
  KernelOp Finish(KernelDraft&& draft, Anchor anchor, llvm::SmallVector<Value> yielded,
                  Value elements, const Part& part, Operation* before) {
    GraphBuilder& graph = draft.builder();
    graph.setLoc(concat_.getLoc());
    const Value window = graph.Reshape(elements, ShapeOf(concat_.getOperand(part.position)));
    const Value so_far = whole_ ? draft.Inside(whole_) : Value();
    yielded.insert(yielded.begin(),
                   graph.create<InsertOp>(concat_.getType(), window, so_far,
                                          DimsAttr::get(graph.getContext(), part.starts)));
    KernelOp kernel = std::move(draft).Finish(anchor, yielded, before);
    Tidy(kernel);
    if (whole_) kernel.Tie(0, llvm::find(kernel.getInputs(), whole_) - kernel.getInputs().begin());
    kernel.setStop("the result is a part of a concat");
    const int64_t stage = stages_.at(copier_);
    stages_[kernel] = stage;
    whole_ = kernel.getResult(0);
    return kernel;
  }

  void Redirect(KernelOp writer, const Part& part) {
    KernelDraft draft(writer.getLoc());
    draft.Add(writer);
    const auto kept = llvm::filter_to_vector(
        llvm::to_vector_of<Value>(writer.getResults()),
        [&](Value result) { return result != part.source || !result.hasOneUse(); });
    const auto yielded =
        llvm::map_to_vector(kept, [&](Value result) { return draft.Inside(result); });
    const Value elements = draft.Inside(part.source);
    KernelOp kernel = Finish(std::move(draft), writer.getAnchor(), yielded, elements, part, writer);
    for (auto [old, result] : llvm::zip(kept, kernel.getResults().drop_front()))
      Value(old).replaceAllUsesWith(result);
  }

  void Copy(const Part& part) {
    KernelDraft draft(copier_.getLoc());
    draft.Add(copier_);
    auto copy = Unreshaped(draft.Inside(copier_.getResult(0))).getDefiningOp<ConcatOp>();
    Finish(std::move(draft), Anchor::kLoop, {}, copy.getOperand(part.position), part, copier_);
  }

  KernelOp copier_;
  ConcatOp concat_;
  llvm::DenseMap<Operation*, int64_t>& stages_;
  const TargetDescription& target_;
  Value whole_;
};

}  // namespace

#define GEN_PASS_DEF_CONCATINPLACE
#include "compiler/passes/passes.h.inc"

struct ConcatInPlacePass : impl::ConcatInPlaceBase<ConcatInPlacePass> {
  using ConcatInPlaceBase::ConcatInPlaceBase;

  void Rewrite(mlir::func::FuncOp function) override {
    auto stages = StagesOf(function);
    // Rewriting a kernel replaces earlier ones only.
    for (KernelOp kernel : llvm::to_vector(function.getOps<KernelOp>())) {
      if (kernel.getAnchor() != Anchor::kLoop || kernel.getNumResults() != 1) continue;
      auto concat = Unreshaped(kernel.Yielded().front()).getDefiningOp<ConcatOp>();
      if (concat && concat.getNumOperands() <= kMostParts)
        Assembler(kernel, concat, stages, target).Run();
    }
  }
};

}  // namespace ingot
