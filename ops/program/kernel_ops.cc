#include "ops/ops.h"

namespace ingot {

mlir::ValueRange KernelOp::Yielded() { return getBody()->back().getOperands(); }

mlir::Value KernelOp::Computed(unsigned result) {
  const mlir::Value yielded = Yielded()[result];
  auto insert = yielded.getDefiningOp<InsertOp>();
  return insert && (!insert.getWhole() || TieOf(result)) ? insert.getPart() : yielded;
}

std::optional<unsigned> KernelOp::TieOf(unsigned result) {
  const int64_t operand = getTies() ? (*getTies())[result] : -1;
  return operand >= 0 ? std::optional<unsigned>(operand) : std::nullopt;
}

bool KernelOp::IsTied(unsigned operand) {
  return getTies() && llvm::is_contained(*getTies(), static_cast<int64_t>(operand));
}

void KernelOp::Tie(unsigned result, unsigned operand) {
  Sizes ties = getTies() ? getTies()->vec() : Sizes(getNumResults(), -1);
  ties[result] = operand;
  setTies(ties);
}

bool KernelOp::IsEmpty() {
  return llvm::all_of(llvm::seq(getNumResults()),
                      [&](unsigned result) { return BytesOf(Computed(result)) == 0; });
}

mlir::LogicalResult KernelOp::verify() {
  if (!llvm::equal(getBody()->getArgumentTypes(), getInputs().getTypes())) {
    return emitOpError("has a body whose arguments are not of its operands' types");
  }
  if (getBody()->empty() || !mlir::isa<YieldOp>(getBody()->back())) {
    return emitOpError("has a body that does not end in a yield");
  }
  if (getNumResults() == 0 || !llvm::equal(Yielded().getTypes(), getResultTypes())) {
    return emitOpError("must yield a tensor of each result's type");
  }
  if (!getTies()) return mlir::success();
  const auto fits = [&](mlir::OpResult result) {
    const std::optional<unsigned> tie = TieOf(result.getResultNumber());
    return !tie || (*tie < getNumOperands() && BytesOf(getOperand(*tie)) == BytesOf(result));
  };
  if (getTies()->size() == getNumResults() && llvm::all_of(getResults(), fits)) {
    return mlir::success();
  }
  return emitOpError("must tie each result to an operand of its size, or to -1");
}

}  // namespace ingot
