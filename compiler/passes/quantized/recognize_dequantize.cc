// Raises arithmetic on a matrix of bytes to a `dequantize`. passes.td has an example.

#include <bit>

#include "compiler/passes/passes.h"
#include "compiler/passes/quantized/quantized_matrix.h"
#include "compiler/passes/rewrite.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

// The most rows of a matrix that are known to be equal in each block, or 0 if that is too few.
int64_t BlockOf(llvm::ArrayRef<Value> matrices) {
  const Shape& shape = ShapeOf(matrices.front());
  const int64_t depth = shape[0].constant();
  for (int64_t block = depth; block >= kLeastBlock; block = std::bit_floor<uint64_t>(block - 1)) {
    if (depth % block != 0 || block % kLeastBlock != 0) continue;
    const Dim within = Dim::Position("within", block);
    const Index index = {Dim::Position("block", depth / block) * block + within,
                         Dim::Position("column", shape[1])};
    if (llvm::all_of(matrices, [&](Value matrix) { return IsRepeated(matrix, index, within); })) {
      return block;
    }
  }
  return 0;
}

// Null unless `matrix` is (bytes - zero) * scale, perhaps transposed or rounded to a half type.
Value Raise(Value matrix, GraphBuilder& graph) {
  bool is_transposed = false;
  Value product = matrix;
  while (product.getDefiningOp<TransposeOp>() ||
         (IsHalf(ElementOf(product)) && DefiningMap(product, Fn::kCast))) {
    is_transposed ^= mlir::isa<TransposeOp>(product.getDefiningOp());
    product = product.getDefiningOp()->getOperand(0);
  }
  MapOp scaled = DefiningMap(product, Fn::kMul);
  if (!scaled || ElementOf(scaled) != kF32) return {};
  MapOp centered = DefiningMap(scaled.getOperand(0), Fn::kSub);
  MapOp cast = DefiningMap((centered ? centered : scaled).getOperand(0), Fn::kCast);
  const ElementType type = cast ? ElementOf(cast.getOperand(0)) : kF32;
  if (type != kU8 && type != kI8) return {};

  const auto oriented = [&](Value part) {
    return is_transposed ? graph.Transpose(part, {1, 0}) : part;
  };
  const Value scales = oriented(scaled.getOperand(1));
  const Value zeros = centered ? oriented(centered.getOperand(1)) : graph.Splat(scales, 0);
  const int64_t block = BlockOf({scales, zeros});
  if (block == 0) return {};

  const Shape& shape = ShapeOf(matrix);
  const Dim count = FloorDiv(shape[0], block);
  const auto per_block = [&](Value part) {
    return Term(graph, graph.InsertAxis(
                           graph.Transpose(graph.SliceAxis(part, 0, 0, count, block), {1, 0}), 2));
  };
  Term codes(graph, graph.Reshape(graph.Transpose(oriented(cast.getOperand(0)), {1, 0}),
                                  {shape[1], count, block}));
  Term zero = per_block(zeros);
  if (type == kI8) {
    codes = Term(graph, graph.Bitcast(codes, kU8)).Apply(Fn::kXor, 128.0);
    zero = zero + 128.0;
  }
  return MatrixOfBlocks(graph.Dequantize(codes, per_block(scales), zero, 8, ElementOf(matrix)),
                        shape[0], graph);
}

}  // namespace

#define GEN_PASS_DEF_RECOGNIZEDEQUANTIZE
#include "compiler/passes/passes.h.inc"

struct RecognizeDequantizePass : impl::RecognizeDequantizeBase<RecognizeDequantizePass> {
  void Rewrite(mlir::func::FuncOp function) override {
    Constants constants;
    for (DotOp dot : function.getOps<DotOp>()) {
      const Value matrix = dot.getRhs();
      if (RankOf(matrix) != 2 || !IsStatic(ShapeOf(matrix)) || BytesOf(matrix) == 0 ||
          !constants.Contains(matrix))
        continue;
      GraphBuilder graph(dot);
      if (const Value raised = Raise(matrix, graph)) dot.setOperand(1, raised);
    }
    RemoveUnused(function);
    MergeEqual(function);
  }
};

}  // namespace ingot
