// How to shard a `gather` or a `scatter`. Its table is operand 0, and its indices come last.

#ifndef INGOT_OPS_DATA_MOVEMENT_LOOKUP_SHARDING_H_
#define INGOT_OPS_DATA_MOVEMENT_LOOKUP_SHARDING_H_

#include <optional>
#include <vector>

#include "ops/ops.h"

namespace ingot {

class LookupSharding {
 public:
  using Role = ShardingRule::Factor::Role;

  struct Local {
    // The elements that were picked, with zeros in place of those that another rank has.
    mlir::Value Mask(mlir::Value picked, GraphBuilder& graph) const;

    llvm::SmallVector<mlir::Value> indices;  // Into the rank's shard of the table.
    mlir::Value is_here;                     // Null if all are.
    int64_t axis;
  };

  LookupSharding(mlir::Operation* op, mlir::OperandRange indices, size_t axis);

  // `picked` is the tensor of the elements that the indices pick. The roles are those of the axes
  // of the indices, and of the axes that they index. Without one, those axes stay whole.
  ShardingRule Rule(int64_t picked, std::optional<Role> of_lookups,
                    std::optional<Role> of_indexed) const;
  Local Localize(GraphBuilder& graph, Part& part) const;

 private:
  mlir::Operation* op_;
  mlir::OperandRange indices_;
  int64_t axis_;
  // An index that only counts 0, 1, 2, ... along one of its axes, as a row's number does, pairs
  // that axis with the table's. For each index: that axis, if it is such a one.
  std::vector<std::optional<int64_t>> pairs_;
};

}  // namespace ingot

#endif  // INGOT_OPS_DATA_MOVEMENT_LOOKUP_SHARDING_H_
