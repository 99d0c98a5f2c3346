#include "compiler/frontend/builder/node_marks.h"

#include "llvm/ADT/SetVector.h"

namespace ingot::frontend {
namespace {

// A table is a weight, perhaps rearranged or dequantised.
bool IsLookupTable(mlir::Value tensor) {
  mlir::Operation* op = tensor.getDefiningOp();
  while (mlir::isa_and_present<MapOp, DequantizeOp, IndexMapOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return mlir::isa_and_present<WeightOp>(op);
}

// Whether it is a matmul on either side of a softmax, with only element-wise work in between. A
// mark there would hide the attention, whose layout follows from those of the projections around
// it.
bool IsOfAttention(DotOp dot) {
  constexpr size_t kFarthest = 48;
  llvm::SetVector<mlir::Operation*> before;
  llvm::SetVector<mlir::Operation*> after(dot->user_begin(), dot->user_end());
  before.insert(dot.getLhs().getDefiningOp());
  for (size_t i = 0; i < kFarthest; ++i) {
    if (i < after.size() && mlir::isa<MapOp, ReshapeOp>(after[i]))
      after.insert_range(after[i]->getUsers());
    if (i >= before.size() || !mlir::isa_and_present<MapOp, ReshapeOp>(before[i])) continue;
    for (const mlir::Value input : before[i]->getOperands()) before.insert(input.getDefiningOp());
  }
  const auto is_softmax = [](mlir::Operation* op) { return mlir::isa_and_present<SoftmaxOp>(op); };
  return !dot.batch().empty() &&
         (llvm::any_of(before, is_softmax) || llvm::any_of(after, is_softmax));
}

// The search hands over its plan as the layouts at the marks, from which the rest follows. Rows
// that a table gives in shards may be gathered at once, which their readers' layouts would not say.
Marking NeededBy(mlir::Operation* op) {
  if (auto dot = mlir::dyn_cast<DotOp>(op); dot && IsOfAttention(dot)) return Marking::kNone;
  if (mlir::isa<DotOp, ConvOp>(op)) return Marking::kInputs;
  auto gather = mlir::dyn_cast<GatherOp>(op);
  return gather && IsLookupTable(gather.getInput()) ? Marking::kInputsAndOutputs : Marking::kNone;
}

}  // namespace

Marking NodeMarks::Of(const std::string& node) {
  if (!are_wanted()) return Marking::kNone;
  nodes_.insert(node);
  if (options_.marks) return options_.marks(node);
  const auto found = learned_.find(node);
  return found != learned_.end() ? found->second : Marking::kNone;
}

bool NodeMarks::Learn(mlir::ModuleOp module) {
  if (!options_.marks_for_search) return false;
  bool is_news = false;
  module.walk([&](mlir::Operation* op) {
    const Marking needed = NeededBy(op);
    if (needed == Marking::kNone) return;
    for (const std::string& node : NodeNames(op->getLoc())) {
      is_news |= learned_[node] < needed;
      learned_[node] = std::max(learned_[node], needed);
    }
  });
  return is_news;
}

mlir::Value Mark(mlir::Value tensor, const std::string& node, int64_t position, int64_t inputs,
                 mlir::OpBuilder& builder) {
  return builder.create<MarkOp>(mlir::NameLoc::get(builder.getStringAttr(node)), TypeOf(tensor),
                                tensor, node, position, inputs, AxisRange(0, RankOf(tensor)));
}

}  // namespace ingot::frontend
