#include "compiler/frontend/text/text_nodes.h"

#include "llvm/ADT/SetVector.h"

namespace ingot::frontend {
namespace {

using mlir::Operation;
using mlir::Value;
using Node = llvm::SetVector<Operation*>;

std::map<std::string, Node> FindNodes(mlir::func::FuncOp function) {
  std::map<std::string, Node> nodes;
  std::map<std::string, int64_t> unnamed;
  for (Operation& op : function.front().without_terminator()) {
    if (op.getNumOperands() == 0) continue;
    if (NodeNames(op.getLoc()).empty()) {
      const std::string kind = op.getName().stripDialect().str();
      const std::string name = std::format("{}.{}", kind, unnamed[kind]++);
      op.setLoc(mlir::NameLoc::get(mlir::StringAttr::get(op.getContext(), name)));
    }
    nodes[NodeNames(op.getLoc()).back()].insert(&op);
  }
  return nodes;
}

void MarkNode(const std::string& name, const Node& node, Marking marking) {
  const auto is_inside = [&](mlir::OpOperand& use) { return node.contains(use.getOwner()); };
  // With the operation that reads each first.
  llvm::MapVector<Value, Operation*> inputs;
  std::vector<Value> outputs;
  for (Operation* op : node) {
    for (const Value operand : op->getOperands()) {
      if (!node.contains(operand.getDefiningOp())) inputs.try_emplace(operand, op);
    }
    for (const Value result : op->getResults()) {
      if (!llvm::all_of(result.getUses(), is_inside)) outputs.push_back(result);
    }
  }

  mlir::OpBuilder builder(node.front());
  const auto count = static_cast<int64_t>(inputs.size());
  int64_t position = 0;
  for (auto [input, reader] : inputs) {
    builder.setInsertionPoint(reader);
    input.replaceUsesWithIf(Mark(input, name, position++, count, builder), is_inside);
  }
  if (marking != Marking::kInputsAndOutputs) return;
  for (Value output : outputs) {
    builder.setInsertionPointAfterValue(output);
    const Value marked = Mark(output, name, position++, count, builder);
    output.replaceUsesWithIf(marked, [&](mlir::OpOperand& use) {
      return !is_inside(use) && use.getOwner() != marked.getDefiningOp();
    });
  }
}

}  // namespace

void MarkNodes(const Graph& graph, NodeMarks& marks) {
  if (!marks.are_wanted()) return;
  const std::map<std::string, Node> nodes = FindNodes(graph.predict());
  marks.Learn(*graph.module);
  for (const auto& [name, node] : nodes) {
    const Marking marking = marks.Of(name);
    // The dump of a compile for several devices has its marks already.
    if (marking != Marking::kNone && llvm::none_of(node, llvm::IsaPred<MarkOp>)) {
      MarkNode(name, node, marking);
    }
  }
}

}  // namespace ingot::frontend
