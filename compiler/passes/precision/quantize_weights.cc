// Rounds the weights of matmuls to integers. passes.td has an example.

#include "compiler/passes/lowering/stacked_weights.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/quantized/quantized_matrix.h"
#include "compiler/passes/rewrite.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

constexpr int64_t kBlock = 32;

Value Quantize(Value matrix, int64_t bits, GraphBuilder& graph) {
  const Shape& shape = ShapeOf(matrix);
  const Dim block = bits == 4 ? kBlock : shape[0];
  const Term weights(graph, graph.Reshape(graph.Transpose(matrix, {1, 0}),
                                          {shape[1], FloorDiv(shape[0], block), block}));
  const auto extreme = [&](Fn fn) {
    return Term(graph, graph.ReduceInPlace(fn, weights, {2})).Apply(fn, 0.0);
  };
  const Term low = extreme(Fn::kMin);
  const Term high = extreme(Fn::kMax);
  const Term step = bits == 4 ? (high - low) / 15.0 : Max(high, -low) / 127.0;
  const Term scale = Select(step > 0.0, step, 1.0);
  const Term zero = bits == 4 ? (-low / scale).Apply(Fn::kRound) : scale.Lift(128.0);
  Term codes = ((weights / scale).Apply(Fn::kRound) + zero).As(kU8);
  if (bits == 4) {
    const auto every_other = [&](int64_t first) {
      return Min(Term(graph, graph.SliceAxis(codes, 2, first, kBlock / 2, 2)), 15.0);
    };
    codes = every_other(1) * 16.0 + every_other(0);
  }
  return MatrixOfBlocks(graph.Dequantize(codes, scale, zero.As(kU8), bits, kF32), shape[0], graph);
}

// Whether the model has rounded the matrix already.
bool IsFromIntegers(Value matrix) {
  mlir::Operation* op = matrix.getDefiningOp();
  if (mlir::isa<DequantizeOp>(op) || !IsFloat(ElementOf(matrix))) return true;
  return (IsView(op) || mlir::isa<MapOp>(op)) && IsFromIntegers(op->getOperand(0));
}

}  // namespace

#define GEN_PASS_DEF_QUANTIZEWEIGHTS
#include "compiler/passes/passes.h.inc"

struct QuantizeWeightsPass : impl::QuantizeWeightsBase<QuantizeWeightsPass> {
  using QuantizeWeightsBase::QuantizeWeightsBase;

  void Rewrite(mlir::func::FuncOp function) override {
    if (bits != 4 && bits != 8) return Fail(BadInput("weights can have 4 or 8 bits"));
    Constants constants;
    for (DotOp dot : function.getOps<DotOp>()) {
      const Value matrix = dot.getRhs();
      if (RankOf(matrix) != 2 || ElementOf(matrix) != kF32 || !IsWeight(matrix, constants) ||
          Product(ShapeOf(matrix)) == 0 || Mod(ShapeOf(matrix)[0], kBlock) != 0 ||
          IsFromIntegers(matrix)) {
        continue;
      }
      GraphBuilder graph(dot);
      dot.setOperand(1, Quantize(matrix, bits, graph));
    }
    MergeEqual(function);
  }
};

}  // namespace ingot
