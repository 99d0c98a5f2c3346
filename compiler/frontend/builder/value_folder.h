// Finds the elements of tensors at compile time. This is how a model's shape arithmetic becomes
// dimension expressions. Nothing is computed until it is asked for, and nothing twice.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_VALUE_FOLDER_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_VALUE_FOLDER_H_

#include <optional>
#include <variant>
#include <vector>

#include "compiler/frontend/builder/known_number.h"
#include "llvm/ADT/DenseMap.h"
#include "ops/ops.h"

namespace ingot::frontend {

class ValueFolder {
 public:
  explicit ValueFolder(const Weights& weights) : weights_(weights) {}

  // The tensor, if it is the same for all inputs.
  std::optional<HostTensor> AsConstant(mlir::Value value);
  // The elements of an integer tensor in row-major order, if the inputs' shapes decide them.
  std::optional<Shape> AsDims(mlir::Value value);

 private:
  using Numbers = std::vector<KnownNumber>;
  using Knowledge = std::variant<std::monostate, HostTensor, Numbers>;
  using Element = std::optional<KnownNumber>;

  const Knowledge& Fold(mlir::Value root);
  // These need the operands to have been folded.
  Knowledge FoldOne(mlir::Value value);
  std::optional<HostTensor> Evaluate(mlir::Value value);

  // `reach` is the number of tensors that are not known as a whole, such as a range of dynamic
  // length, through which one element may still be traced.
  Element Lookup(mlir::Value value, const Index& index, int reach) const;
  Element Derive(mlir::Operation* op, const Index& index, int reach) const;
  Element Derive(IndexMapOp op, const Index& index, int reach) const;
  Element Derive(MapOp op, const Index& index, int reach) const;
  Element Derive(GatherOp op, const Index& index, int reach) const;
  Element Derive(ReduceOp op, const Index& index, int reach) const;

  const Weights& weights_;
  llvm::DenseMap<mlir::Value, Knowledge> known_;
  double spent_ = 0;  // Of kMostFoldingCost.
};

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_VALUE_FOLDER_H_
