// Rounds the weights of matmuls to integers. passes.td has an example.

#include "compiler/passes/lowering/stacked_weights.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/precision/equalize_channels.h"
#include "compiler/passes/precision/rounding.h"
#include "compiler/passes/quantized/quantized_matrix.h"
#include "compiler/passes/rewrite.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;
using enum ElementType;

// Whether the model has rounded the matrix already.
bool IsFromIntegers(Value matrix) {
  Operation* op = matrix.getDefiningOp();
  if (mlir::isa<DequantizeOp>(op) || !IsFloat(ElementOf(matrix))) return true;
  return (IsView(op) || mlir::isa<MapOp>(op)) && IsFromIntegers(op->getOperand(0));
}

bool CanRound(Value matrix, int64_t depth_axis, Constants& constants) {
  return RankOf(matrix) == 2 && IsFloat(ElementOf(matrix)) && ElementOf(matrix) != kF64 &&
         IsWeight(matrix, constants) && Product(ShapeOf(matrix)) != 0 &&
         IsKnownAtMost(kRoundingBlock, ShapeOf(matrix)[depth_axis]) && !IsFromIntegers(matrix);
}

bool Generates(FuncOp function) {
  return llvm::any_of(llvm::seq(function.getNumArguments()), [&](unsigned position) {
    return kPoolAttribute.OfArgument(function, position) != nullptr;
  });
}

// The last matmul of a generation bundle, which gives the logits.
DotOp HeadOf(FuncOp function) {
  const auto dots = llvm::to_vector(function.getOps<DotOp>());
  return dots.empty() ? DotOp() : dots.back();
}

// A look-up of rows by the tokens themselves. Tables of positions stay as they are.
bool IsEmbedding(GatherOp gather, FuncOp function) {
  Value index = gather.getIndices().front();
  while (IsView(index.getDefiningOp()) || DefiningMap(index, Fn::kCast)) {
    index = index.getDefiningOp()->getOperand(0);
  }
  return index == function.getArgument(0) && gather.getAxis() == 0 &&
         gather.getIndices().size() == 1;
}

void RoundEmbeddings(FuncOp function, Constants& constants) {
  for (GatherOp gather : function.getOps<GatherOp>()) {
    const Value table = gather.getInput();
    if (!IsEmbedding(gather, function) || !CanRound(table, 1, constants)) continue;
    GraphBuilder graph(gather);
    const Codes rows = RoundRowsToBytes(table, graph);
    const auto look_up = [&](Value all) { return graph.Gather(all, {gather.getIndices()[0]}, 0); };
    const Value picked = graph.Dequantize(look_up(rows.codes), look_up(rows.scales), rows.zeros, 8,
                                          ElementOf(table));
    const Value unpadded = graph.SliceAxis(picked, RankOf(picked) - 1, 0, ShapeOf(table)[1]);
    gather.replaceAllUsesWith(graph.Reshape(unpadded, ShapeOf(gather)));
  }
}

}  // namespace

#define GEN_PASS_DEF_QUANTIZEWEIGHTS
#include "compiler/passes/passes.h.inc"

struct QuantizeWeightsPass : impl::QuantizeWeightsBase<QuantizeWeightsPass> {
  using QuantizeWeightsBase::QuantizeWeightsBase;

  void Rewrite(FuncOp function) override {
    if (bits != 4 && bits != 8) return Fail(BadInput("weights can have 4 or 8 bits"));
    const bool generates = Generates(function);
    const DotOp head = generates ? HeadOf(function) : DotOp();
    Constants constants;
    const auto dots = llvm::filter_to_vector(function.getOps<DotOp>(), [&](DotOp dot) {
      const Value matrix = dot.getRhs();
      if (!CanRound(matrix, 0, constants)) return false;
      if (generates) return constants.Contains(matrix);
      return ElementOf(matrix) == kF32 && Mod(ShapeOf(matrix)[0], kRoundingBlock) == 0;
    });
    if (generates && bits == 4) {
      EqualizeChannels(llvm::filter_to_vector(dots, [&](DotOp dot) { return dot != head; }));
    }
    for (DotOp dot : dots) {
      const Value matrix = dot.getRhs();
      GraphBuilder graph(dot);
      const int64_t own_bits = dot == head ? 8 : bits.getValue();
      const auto round = own_bits == 8 ? RoundRowsToBytes
                         : generates   ? RoundBlocksAroundZero
                                       : RoundBlocksWithinRange;
      const auto [codes, scales, zeros] = round(graph.Transpose(matrix, {1, 0}), graph);
      const Value blocks = graph.Dequantize(codes, scales, zeros, own_bits, ElementOf(matrix),
                                            /*rounds_activations=*/generates);
      dot.setOperand(1, MatrixOfBlocks(blocks, ShapeOf(matrix)[0], graph));
    }
    if (generates) RoundEmbeddings(function, constants);
    MergeEqual(function);
  }
};

}  // namespace ingot
