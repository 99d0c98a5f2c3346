// Saves the rows of a state that a scatter overwrites. passes.td has an example.

#include "compiler/passes/fusion/element_flow.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;

// The scatters that lead from `state` to `next`, if nothing else but reshapes does.
std::vector<ScatterOp> ScattersBetween(Value state, Value next) {
  std::vector<ScatterOp> scatters;
  while (auto scatter = Unreshaped(next).getDefiningOp<ScatterOp>()) {
    scatters.push_back(scatter);
    next = scatter.getInput();
  }
  return Unreshaped(next) == state ? scatters : std::vector<ScatterOp>();
}

void AddJournal(ScatterOp scatter) {
  GraphBuilder graph(scatter);
  const Dims shape = ShapeOf(scatter);
  const auto indices = llvm::to_vector(scatter.getIndices());
  const auto axis = static_cast<int64_t>(scatter.getAxis());
  Term places(graph, graph.DimValue(0));
  Term is_inside(graph, graph.Scalar(ElementType::kBool, 1));
  for (const auto [given, extent] : llvm::zip(indices, shape.subspan(axis))) {
    const Term index = Select(Term(graph, given) < 0.0, Term(graph, given) + extent, given);
    is_inside = is_inside & (index >= 0.0) & (index < extent);
    places = places * extent + index;
  }
  const Value rows = graph.Reshape(graph.Gather(scatter.getInput(), indices, axis),
                                   {Product(shape.first(axis)), Product(ShapeOf(places)),
                                    Product(shape.subspan(axis + indices.size()))});
  places = Select(is_inside, places, -1.0);
  scatter.getInputMutable().assign(
      graph.create<JournalOp>(scatter.getType(), scatter.getInput(), places, rows));
}

}  // namespace

#define GEN_PASS_DEF_JOURNALSTATES
#include "compiler/passes/passes.h.inc"

struct JournalStatesPass : impl::JournalStatesBase<JournalStatesPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    if (!IsEntry(function)) return;
    for (const mlir::BlockArgument state : function.getArguments()) {
      const std::optional<unsigned> next = NextOf(function, state.getArgNumber());
      if (!next || ParameterOf(function, state.getArgNumber()) ||
          kPoolAttribute.OfArgument(function, state.getArgNumber()))
        continue;
      llvm::for_each(ScattersBetween(state, function.front().getTerminator()->getOperand(*next)),
                     AddJournal);
    }
    MergeEqual(function);
  }
};

}  // namespace ingot
