#include "ops/model.h"

namespace ingot {
namespace {

using mlir::LogicalResult;

LogicalResult VerifyBinding(mlir::Operation* op, Dims symbols, size_t values) {
  if (symbols.size() != values) {
    return op->emitOpError(std::format("binds {} symbols to {} values", symbols.size(), values));
  }
  for (const Dim& symbol : symbols) {
    if (symbol.AsSymbol() == nullptr) {
      return op->emitOpError(std::format("binds {}, which is not a symbol", symbol.ToString()));
    }
  }
  return mlir::success();
}

// Only sizes that are both constant can be told apart here.
bool CanMatch(mlir::Type a, mlir::Type b) {
  const auto x = mlir::dyn_cast<TensorType>(a);
  const auto y = mlir::dyn_cast<TensorType>(b);
  return x && y && x.element() == y.element() &&
         std::ranges::equal(x.shape(), y.shape(), [](const Dim& m, const Dim& n) {
           return !m.is_constant() || !n.is_constant() || m == n;
         });
}

LogicalResult VerifyCall(mlir::Operation* op, Dims condition, mlir::FlatSymbolRefAttr name,
                         mlir::SymbolTableCollection& tables) {
  if (condition.size() != 1) return op->emitOpError("needs 1 condition, not ") << condition.size();
  auto callee = tables.lookupNearestSymbolFrom<mlir::func::FuncOp>(op, name);
  if (!callee || callee.isExternal()) return op->emitOpError("calls the unknown function ") << name;
  if (!std::ranges::equal(callee.getArgumentTypes(), llvm::to_vector(op->getOperandTypes()),
                          CanMatch) ||
      !std::ranges::equal(callee.getResultTypes(), llvm::to_vector(op->getResultTypes()),
                          CanMatch)) {
    return op->emitOpError("does not have the operands and results of ") << name;
  }
  return mlir::success();
}

}  // namespace

LogicalResult RequireOp::verify() {
  if (getSides().size() == 2) return mlir::success();
  return emitOpError("compares 2 dimensions, not ") << getSides().size();
}

std::string RequireOp::Complaint() {
  if (getReason()) return "needs " + getReason()->str();
  return std::format("needs {} to equal {}", getSides()[0].ToString(), getSides()[1].ToString());
}

LogicalResult ReadOp::verify() {
  if (ElementOf(getInput()) != ElementType::kI64 || RankOf(getInput()) != 0) {
    return emitOpError("reads an i64 scalar, not ") << ToString(getInput().getType());
  }
  return VerifyBinding(*this, getSymbol(), 1);
}

LogicalResult LetOp::verify() { return VerifyBinding(*this, getSymbols(), getValues().size()); }

LogicalResult IfOp::verifySymbolUses(mlir::SymbolTableCollection& tables) {
  return mlir::success(succeeded(VerifyCall(*this, getCondition(), getThenAttr(), tables)) &&
                       succeeded(VerifyCall(*this, getCondition(), getOtherwiseAttr(), tables)));
}

LogicalResult WhileOp::verifySymbolUses(mlir::SymbolTableCollection& tables) {
  const auto can_replace = [](mlir::Value a, mlir::Value b) {
    return ElementOf(a) == ElementOf(b) && RankOf(a) == RankOf(b);
  };
  if (!llvm::equal(getInputs().take_front(getNumResults()), getOutputs(), can_replace)) {
    return emitOpError("has results that cannot replace its first operands");
  }
  return mlir::success(succeeded(VerifyBinding(*this, getSymbols(), getValues().size())) &&
                       succeeded(VerifyCall(*this, getCondition(), getBodyAttr(), tables)));
}

}  // namespace ingot
