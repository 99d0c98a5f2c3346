// A graph, with a Division for each argument and each operation that needs one.
//
// Two kinds need none, since each reader can have its own copy in the layout that it wants, at no
// cost: broadcasts, and whatever depends on no argument. Were they nodes, a learning rate or a mask
// would carry layouts between parts of the graph that have nothing else in common.

#ifndef INGOT_COMPILER_PASSES_SHARDING_PLAN_H_
#define INGOT_COMPILER_PASSES_SHARDING_PLAN_H_

#include <optional>
#include <vector>

#include "compiler/passes/sharding/division.h"
#include "ops/model.h"

namespace ingot::sharding {

class Plan {
 public:
  using NodeId = int32_t;

  // One node's reading of another's result, perhaps through broadcasts.
  struct Edge {
    NodeId from;
    NodeId to;
    int64_t operand;
    mlir::Value source;
  };

  struct Node {
    Division division;
    mlir::Operation* op = nullptr;  // Null for an argument.
    mlir::Value result;             // Null unless there is exactly one.
    std::vector<Edge> in;
    std::vector<Edge> out;
    std::optional<unsigned> parameter;
    // It depends on no argument, and is a node only to pass on what a mark says.
    bool is_constant = false;
    bool is_output = false;
    bool is_fixed = false;  // Propagation leaves it as it is.
    bool is_named = false;  // A strategy speaks of its node in the model.
  };

  // Arguments come first, and then operations, each in their order.
  Plan(mlir::func::FuncOp function, const Mesh& mesh);

  mlir::func::FuncOp function() const { return function_; }
  const Mesh& mesh() const { return mesh_; }
  // The size of the first input's first axis.
  const Dim& batch() const { return batch_; }

  auto ids() const { return llvm::seq<NodeId>(static_cast<NodeId>(nodes_.size())); }
  Node& operator[](NodeId id) { return nodes_[id]; }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  const Node* Find(mlir::Operation* op) const;
  const Node* Find(mlir::Value value) const;

  // What the edge's reader wants of its source.
  Layout Wanted(const Edge& edge) const;
  std::optional<Split> Wanted(const Edge& edge, SubAxisId sub_axis) const;

 private:
  void Connect(mlir::Value operand, NodeId to, int64_t position);

  mlir::func::FuncOp function_;
  const Mesh& mesh_;
  Dim batch_ = 1;
  std::vector<Node> nodes_;
  llvm::DenseMap<mlir::Value, NodeId> of_values_;
  llvm::DenseMap<mlir::Operation*, NodeId> of_operations_;
};

// What `value` is a broadcast of, or else itself.
mlir::Value SourceOf(mlir::Value value);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_PLAN_H_
