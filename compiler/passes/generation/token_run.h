// Rebuilds the operations of a decoder's graph for one token, so that they serve a run of tokens.
//
// In that graph the symbol `past` is the token's position, and an axis of size past + 1 runs over
// the keys that it may see. For a run, that *key axis* runs over the caches of all sequences, end
// to end. A token reads only its own part of it, from its `offset` on.

#ifndef INGOT_COMPILER_PASSES_GENERATION_TOKEN_RUN_H_
#define INGOT_COMPILER_PASSES_GENERATION_TOKEN_RUN_H_

#include "ops/term.h"

namespace ingot {

// What a tensor of the graph becomes: one that all tokens share, or one with a leading axis of
// them.
struct RunTensor {
  mlir::Value value;
  bool is_per_token = false;
};

class TokenRun {
 public:
  // `positions` and `offsets` are i64[tokens], and `keys` is the size of the key axis.
  TokenRun(GraphBuilder& graph, Dim past, Dim keys, mlir::Value positions, mlir::Value offsets);

  void Set(mlir::Value original, RunTensor tensor) { tensors_[original] = tensor; }
  bool Has(mlir::Value original) const { return tensors_.contains(original); }
  RunTensor Get(mlir::Value original) const { return tensors_.at(original); }
  // With an axis of tokens in any case.
  mlir::Value PerToken(mlir::Value original);

  // Rebuilds an operation whose operands are there. An error says why there is no way to.
  Status Add(mlir::Operation* op);

 private:
  bool IsKeyAxis(const Dim& size) const { return size == past_ + 1; }
  Shape InRun(Dims shape) const;
  Shape WithTokens(Dims shape) const { return Join({{&tokens_, 1}, InRun(shape)}); }
  // An i64[tokens] as a tensor of that rank, to be broadcast.
  Term Column(mlir::Value of_tokens, int64_t rank);
  Term ValueOf(const Dim& number);
  mlir::Value KeyPositions();

  Status CheckKeyAxes(mlir::Operation* op) const;
  bool MixesKeys(mlir::Operation* op) const;
  std::optional<RunTensor> Rebuild(mlir::Operation* op);
  RunTensor Copy(mlir::Operation* op, bool is_per_token);
  RunTensor Slice(SliceOp slice);
  RunTensor Gather(RunTensor table, Dims extents, llvm::ArrayRef<RunTensor> indices, int64_t axis);
  mlir::Value Scatter(ScatterOp scatter);
  mlir::Value Reduce(ReduceOp reduce);
  mlir::Value Dot(DotOp dot);
  mlir::Value Attend(AttentionOp attention);

  mlir::Value Spread(RunTensor tensor);
  mlir::Value TokenNumbers(const Shape& shape);

  GraphBuilder& graph_;
  Dim past_;
  Dim keys_;
  Dim tokens_;
  mlir::Value positions_;
  mlir::Value offsets_;
  llvm::DenseMap<mlir::Value, RunTensor> tensors_;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_GENERATION_TOKEN_RUN_H_
