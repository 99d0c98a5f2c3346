// Folds a constant scale into the weights before it. passes.td has an example.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {
namespace {

using mlir::Value;

class Folder {
 public:
  Value Rewrite(mlir::Operation* op, GraphBuilder& graph) {
    const Value result = op->getResult(0);
    if (const auto [input, scale] = SplitOff(result, Fn::kMul); scale) {
      const auto [product, bias] = SplitOffBiases(input, graph);
      if (!IsLinear(product)) return {};
      const Value scaled = Scale(product, scale, graph);
      scaled_.insert(scaled);
      return bias ? graph.Map(Fn::kAdd, {scaled, graph.Map(Fn::kMul, {bias, scale})}) : scaled;
    }
    const auto [input, shift] = SplitOff(result, Fn::kAdd);
    const auto [product, bias] = SplitOff(input, Fn::kAdd);
    if (!shift || !bias || !scaled_.contains(product)) return {};
    return graph.Map(Fn::kAdd, {product, graph.Map(Fn::kAdd, {bias, shift})});
  }

 private:
  // Splits `value` into x and the vector c, if it is fn(x, c) for a constant c along the last axis.
  std::pair<Value, Value> SplitOff(Value value, Fn fn) {
    MapOp op = DefiningMap(value, fn);
    for (int side = 0; op && side < 2; ++side) {
      Value operand = op.getOperand(side);
      if (auto broadcast = operand.getDefiningOp<BroadcastOp>()) operand = broadcast.getInput();
      const Shape& shape = ShapeOf(operand);
      if (!shape.empty() && shape.back() == ShapeOf(value).back() &&
          Product(shape) == shape.back() && constants_.Contains(operand)) {
        return {op.getOperand(1 - side), operand};
      }
    }
    return {value, {}};
  }

  // Splits `value` into x and the sum of the vectors that are added to it, for no other reader.
  std::pair<Value, Value> SplitOffBiases(Value value, GraphBuilder& graph) {
    Value total;
    while (value.hasOneUse()) {
      const auto [rest, bias] = SplitOff(value, Fn::kAdd);
      if (!bias) break;
      total = total ? graph.Map(Fn::kAdd, {total, bias}) : bias;
      value = rest;
    }
    return {value, total};
  }

  // Half types are left alone: their weights would be rounded a second time.
  bool IsLinear(Value value) {
    mlir::Operation* op = value.getDefiningOp();
    return mlir::isa_and_present<ConvOp, DotOp>(op) && value.hasOneUse() &&
           IsFloat(ElementOf(value)) && ByteSize(ElementOf(value)) >= 4 &&
           constants_.Contains(op->getOperand(1));
  }

  static Value Scale(Value product, Value scale, GraphBuilder& graph) {
    mlir::Operation* op = product.getDefiningOp();
    const Value row = graph.Reshape(scale, {ShapeOf(scale).back()});
    const Value weights = graph.Map(Fn::kMul, {op->getOperand(1), row});
    mlir::Operation* scaled = graph.clone(*op);
    scaled->setOperand(1, weights);
    return scaled->getResult(0);
  }

  Constants constants_;
  llvm::DenseSet<Value> scaled_;
};

}  // namespace

#define GEN_PASS_DEF_FOLDBATCHNORM
#include "compiler/passes/passes.h.inc"

struct FoldBatchNormPass : impl::FoldBatchNormBase<FoldBatchNormPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    Folder folder;
    RewriteInOrder(function, [&](mlir::Operation* op, GraphBuilder& graph) {
      return folder.Rewrite(op, graph);
    });
  }
};

}  // namespace ingot
