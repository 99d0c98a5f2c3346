// The region of an `attention`: a formula on scalars, whose arguments stand for tensors.

#ifndef INGOT_COMPILER_PASSES_ATTENTION_FORMULA_H_
#define INGOT_COMPILER_PASSES_ATTENTION_FORMULA_H_

#include <map>
#include <memory>
#include <vector>

#include "llvm/ADT/DenseMap.h"
#include "ops/graph_builder.h"

namespace ingot {

class Formula {
 public:
  // `scores` is the shape of the tensors. `graph` builds those that are needed outside the region.
  Formula(GraphBuilder& graph, Shape scores);

  const Shape& shape() const { return shape_; }
  // Builds in the region.
  GraphBuilder& scalars() { return scalars_; }
  mlir::Value product() const { return block_->getArgument(0); }

  // The scalar for an element of `tensor`, which has as many elements as the scores, in their
  // order. Cheap arithmetic that varies along the keys moves into the region, where it can be
  // analysed.
  mlir::Value Lift(mlir::Value tensor);
  // `map` of scalars.
  mlir::Value Apply(MapOp map, llvm::ArrayRef<mlir::Value> operands);

  bool DependsOnProduct(mlir::Value scalar);
  // The tensor that any other scalar stands for.
  mlir::Value TensorOf(mlir::Value scalar);

  // Makes the operation, which gives the output. Its region keeps only the arithmetic on the
  // product, and that whose result would be as large as a head's scores.
  AttentionOp Build(mlir::ValueRange matrices, mlir::ValueRange range, mlir::Value score,
                    mlir::Value factor, RowGuard guard);

 private:
  mlir::Value Lift(mlir::Value tensor, std::vector<mlir::Operation*> views);
  mlir::Value Argument(mlir::Value tensor);
  mlir::Value CopyTo(Formula& pruned, mlir::Value scalar,
                     llvm::DenseMap<mlir::Value, mlir::Value>& copies);

  GraphBuilder& graph_;
  Shape shape_;
  std::unique_ptr<mlir::Block> block_;
  GraphBuilder scalars_;
  llvm::SmallVector<mlir::Value> extras_;
  llvm::DenseMap<mlir::Value, mlir::Value> tensors_;
  llvm::DenseMap<mlir::Value, bool> depends_;
  std::map<std::pair<const void*, std::vector<mlir::Operation*>>, mlir::Value> lifted_;
};

// Whether the elements of a tensor may differ along its last axis.
bool VariesAlongKeys(mlir::Value tensor);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_ATTENTION_FORMULA_H_
