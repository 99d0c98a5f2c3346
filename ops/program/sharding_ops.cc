#include "ops/graph_builder.h"

namespace ingot {

Result<TensorType> MarkOp::InferType() {
  const auto axes = llvm::seq(RankOf(getInput()));
  if (!std::is_permutation(axes.begin(), axes.end(), getAxes().begin(), getAxes().end())) {
    return BadInput("does not name each of {} axes once", axes.size());
  }
  return getInput().getType();
}

Status MarkOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  result = inputs[0];
  return {};
}

std::vector<ElementSource> MarkOp::Sources(const Index& index) { return {{getInput(), index}}; }

mlir::Value MarkOp::Gradient(GraphBuilder&, unsigned, mlir::Value gradient) { return gradient; }

ShardingRule MarkOp::Sharding() {
  ShardingRule rule = ShardingRule::AlongAxes(*this, ShapeOf(*this));
  rule.is_linear = true;
  return rule;
}

mlir::LogicalResult CollectiveOp::verify() {
  const bool keeps_shape = getKind() == Exchange::kAllReduce;
  if (ElementOf(getInput()) != ElementOf(*this) ||
      (keeps_shape && getInput().getType() != getType())) {
    return emitOpError(
        std::format("cannot make {} of {}", ToString(getType()), ToString(getInput().getType())));
  }
  if (getSubAxes().empty() || getSources().has_value() != (getKind() == Exchange::kPermute)) {
    return emitOpError("needs sub-axes, and sources if and only if it permutes");
  }
  return mlir::success();
}

}  // namespace ingot
