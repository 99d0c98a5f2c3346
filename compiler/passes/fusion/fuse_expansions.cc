// Merges a 1x1 convolution into the depthwise one that reads it. passes.td has an example.

#include "compiler/passes/fusion/outline.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// A narrower line leaves the register block part empty, and its image fits in the cache anyway.
constexpr int64_t kNarrowestLine = 20;
// With more input channels, the weights would not stay in the first-level cache.
constexpr int64_t kDeepestExpansion = 192;
constexpr int64_t kWidestWindow = 7;

// The anchor of `kernel`, if that is a convolution of images.
ConvOp ConvolutionOf(KernelOp kernel, Anchor anchor) {
  if (!kernel || kernel.getAnchor() != anchor || kernel.getNumResults() != 1 || kernel.getTies() ||
      DemandOf(kernel))
    return {};
  const std::vector<Operation*> anchors = AnchorsOf(kernel);
  auto conv = anchors.size() == 1 ? mlir::dyn_cast<ConvOp>(anchors.front()) : ConvOp();
  return conv && RankOf(conv) == 4 && ElementOf(conv) != ElementType::kF64 ? conv : ConvOp();
}

bool IsExpansion(ConvOp conv) {
  const auto is_pointwise = [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.low + axis.high == 0;
  };
  return conv.getGroups() == 1 && llvm::all_of(conv.window(), is_pointwise) &&
         IsKnownAtMost(ShapeOf(conv.getInput()).back(), kDeepestExpansion) &&
         Typical(ShapeOf(conv)[2]) >= kNarrowestLine;
}

bool HasSmallWindow(ConvOp conv) {
  return IsFloat(ElementOf(conv)) && llvm::all_of(conv.window(), [](const WindowAxis& axis) {
           return axis.dilation == 1 && axis.size <= kWidestWindow && axis.stride <= axis.size;
         });
}

// Whether all that follows from `tensor` is element-wise, as far as the first operand of `end`.
bool LeadsOnlyTo(Value tensor, Operation* end) {
  return llvm::all_of(tensor.getUses(), [&](mlir::OpOperand& use) {
    Operation* user = use.getOwner();
    if (user == end) return use.getOperandNumber() == 0;
    return mlir::isa<MapOp>(user) && LeadsOnlyTo(user->getResult(0), end);
  });
}

void MergeExpansion(KernelOp window) {
  ConvOp depthwise = ConvolutionOf(window, Anchor::kWindow);
  if (!depthwise || !HasSmallWindow(depthwise)) return;
  for (const auto [input, image] :
       llvm::zip(window.getInputs(), window.getBody()->getArguments())) {
    auto producer = input.getDefiningOp<KernelOp>();
    ConvOp expansion = ConvolutionOf(producer, Anchor::kContraction);
    if (!expansion || !input.hasOneUse() || !IsExpansion(expansion) ||
        !LeadsOnlyTo(expansion, &producer.getBody()->back()) || !LeadsOnlyTo(image, depthwise)) {
      continue;
    }
    KernelDraft draft(producer.getLoc());
    draft.Add(producer);
    draft.Add(window);
    const Value result = draft.Inside(window.getResult(0));
    KernelOp merged = std::move(draft).Finish(Anchor::kWindow, result, window);
    Tidy(merged);
    merged.setStopAttr(window.getStopAttr());
    window.replaceAllUsesWith(merged);
    window.erase();
    producer.erase();
    return;
  }
}

}  // namespace

#define GEN_PASS_DEF_FUSEEXPANSIONS
#include "compiler/passes/passes.h.inc"

struct FuseExpansionsPass : impl::FuseExpansionsBase<FuseExpansionsPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    llvm::for_each(llvm::to_vector(function.getOps<KernelOp>()), MergeExpansion);
  }
};

}  // namespace ingot
