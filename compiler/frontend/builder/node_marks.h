// Decides which of a model's nodes get `mark` operations on their tensors. A strategy names nodes,
// and marks carry those names through the passes that come before sharding.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_NODE_MARKS_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_NODE_MARKS_H_

#include "compiler/frontend/import_options.h"
#include "ops/graph_builder.h"

namespace ingot::frontend {

class NodeMarks {
 public:
  explicit NodeMarks(const ImportOptions& options) : options_(options) {}

  bool are_wanted() const { return options_.marks || options_.marks_for_search; }

  // A front end asks this of every node before it expands that.
  Marking Of(const std::string& node);

  // A search needs marks on the nodes that expand to a contraction or read a table, whatever their
  // operators are called. This finds those in a graph, and tells whether any lacked its marks.
  bool Learn(mlir::ModuleOp module);

  // The names that were asked about.
  const std::set<std::string>& nodes() const { return nodes_; }

 private:
  const ImportOptions& options_;
  std::set<std::string> nodes_;
  std::map<std::string, Marking> learned_;
};

// `position` counts the node's inputs, of which there are `inputs`, and then its outputs.
mlir::Value Mark(mlir::Value tensor, const std::string& node, int64_t position, int64_t inputs,
                 mlir::OpBuilder& builder);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_NODE_MARKS_H_
