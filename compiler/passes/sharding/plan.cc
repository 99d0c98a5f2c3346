#include "compiler/passes/sharding/plan.h"

namespace ingot::sharding {

using mlir::Value;

Value SourceOf(Value value) {
  while (auto broadcast = value.getDefiningOp<BroadcastOp>()) value = broadcast.getInput();
  return value;
}

Plan::Plan(mlir::func::FuncOp function, const Mesh& mesh) : function_(function), mesh_(mesh) {
  mlir::Operation* end = function.front().getTerminator();
  std::vector<Value> next_values;
  std::vector<bool> is_next(end->getNumOperands());
  for (const auto [position, argument] : llvm::enumerate(function.getArguments())) {
    const std::optional<unsigned> next = NextOf(function, position);
    if (next) is_next[*next] = true;
    next_values.push_back(next ? end->getOperand(*next) : Value());
    of_values_[argument] = static_cast<NodeId>(position);
    nodes_.push_back({.division = Division(argument, next_values.back()),
                      .result = argument,
                      .parameter = ParameterOf(function, position)});
  }
  const auto first_input = llvm::find_if(function.getArguments(), [&](mlir::BlockArgument input) {
    const unsigned position = input.getArgNumber();
    return !next_values[position] && !nodes_[position].parameter && RankOf(input) > 0;
  });
  if (first_input != function.getArguments().end()) batch_ = ShapeOf(*first_input).front();

  for (mlir::Operation& op : function.front().without_terminator()) {
    const auto sources = llvm::map_to_vector(
        op.getOperands(), [&](Value operand) { return Find(SourceOf(operand)); });
    const bool is_graph_op = mlir::isa<GraphOp>(op);
    const bool is_free =
        !mlir::isa<MarkOp>(op) && llvm::count(sources, nullptr) == std::ssize(sources);
    if (mlir::isa<BroadcastOp>(op) || (is_graph_op && is_free)) continue;
    const bool is_constant = is_graph_op && llvm::all_of(sources, [](const Node* source) {
                               return source == nullptr || source->is_constant;
                             });
    const auto id = of_operations_[&op] = static_cast<NodeId>(nodes_.size());
    nodes_.push_back({.division = Division(&op),
                      .op = &op,
                      .result = op.getNumResults() == 1 ? op.getResult(0) : Value(),
                      .is_constant = is_constant});
    for (const Value result : op.getResults()) of_values_[result] = id;
    for (mlir::OpOperand& use : op.getOpOperands()) Connect(use.get(), id, use.getOperandNumber());
  }

  for (const auto [id, next] : llvm::enumerate(next_values)) {
    if (next) Connect(next, static_cast<NodeId>(id), 0);
  }
  for (const auto [position, result] : llvm::enumerate(end->getOperands())) {
    const auto source = of_values_.find(SourceOf(result));
    if (!is_next[position] && source != of_values_.end()) nodes_[source->second].is_output = true;
  }
}

void Plan::Connect(Value operand, NodeId to, int64_t position) {
  const auto source = of_values_.find(SourceOf(operand));
  if (source == of_values_.end()) return;
  const Edge edge{source->second, to, position, source->first};
  nodes_[edge.from].out.push_back(edge);
  nodes_[to].in.push_back(edge);
}

const Plan::Node* Plan::Find(mlir::Operation* op) const {
  const auto found = of_operations_.find(op);
  return found != of_operations_.end() ? &nodes_[found->second] : nullptr;
}

const Plan::Node* Plan::Find(Value value) const {
  const auto found = of_values_.find(value);
  return found != of_values_.end() ? &nodes_[found->second] : nullptr;
}

Layout Plan::Wanted(const Edge& edge) const {
  Layout layout = nodes_[edge.to].division.LayoutOf(edge.operand);
  for (const Split& split : Splits(layout.splits())) {
    if (ShapeOf(edge.source)[split.axis] == 1) layout.Remove(split.sub_axis);
  }
  return layout;
}

std::optional<Split> Plan::Wanted(const Edge& edge, SubAxisId sub_axis) const {
  const std::optional<Split> split = nodes_[edge.to].division.SplitOf(edge.operand, sub_axis);
  return split && ShapeOf(edge.source)[split->axis] != 1 ? split : std::nullopt;
}

}  // namespace ingot::sharding
