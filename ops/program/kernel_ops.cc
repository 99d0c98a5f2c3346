#include "ops/evaluator/evaluator.h"
#include "ops/ops.h"

namespace ingot {

mlir::Value KernelOp::Yielded() { return mlir::cast<YieldOp>(getBody()->back()).getValue(); }

Result<TensorType> KernelOp::InferType() {
  if (!llvm::equal(getBody()->getArgumentTypes(), getInputs().getTypes())) {
    return BadInput("has a body whose arguments are not of its operands' types");
  }
  auto yield = getBody()->empty() ? YieldOp() : mlir::dyn_cast<YieldOp>(getBody()->back());
  if (!yield) return BadInput("has a body that does not end in a yield");
  return yield.getValue().getType();
}

Status KernelOp::Evaluate(const Evaluation& inputs, HostTensor& result) {
  Evaluator evaluator(inputs.weights, inputs.symbols);
  for (const auto [argument, input] : llvm::zip(getBody()->getArguments(), inputs.operands)) {
    evaluator.Bind(argument, input);
  }
  INGOT_ASSIGN_OR_RETURN(result, evaluator.Evaluate(Yielded()));
  return {};
}

}  // namespace ingot
