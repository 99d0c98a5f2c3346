// The dialect's generated code, and what all of its operations share.

#include <algorithm>

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "ops/ops.h"
#include "ops/syntax.h"

// clang-format off
#include "ops/dialect.cc.inc"
#include "ops/enums.cc.inc"
#include "ops/interfaces.cc.inc"
#define GET_TYPEDEF_CLASSES
#include "ops/types.cc.inc"
#define GET_ATTRDEF_CLASSES
#include "ops/attributes.cc.inc"
#define GET_OP_CLASSES
#include "ops/ops.cc.inc"
// clang-format on

namespace ingot {

void IngotDialect::initialize() {
  addTypes<TensorType>();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "ops/attributes.cc.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "ops/ops.cc.inc"
      >();
}

ElementType TensorType::element() const { return getImpl()->element; }
const Shape& TensorType::shape() const { return getImpl()->shape; }
const Shape& DimsAttr::dims() const { return getImpl()->dims; }

bool IsStaticOnRank(Dims dims) {
  std::vector<Dim> symbols;
  for (const Dim& dim : dims) dim.CollectSymbols(symbols);
  return llvm::all_of(
      symbols, [](const Dim& symbol) { return symbol.AsSymbol()->name.starts_with(kRankPrefix); });
}

TensorType WithShape(mlir::Value value, Shape shape) {
  return TensorType::get(value.getContext(), ElementOf(value), std::move(shape));
}

std::string ToString(TensorType type) {
  return std::format("{}{}", Name(type.element()), ToString(type.shape()));
}

std::vector<std::string> NodeNames(mlir::Location location) {
  std::vector<std::string> names;
  location->walk([&](mlir::Location part) {
    const auto named = mlir::dyn_cast<mlir::NameLoc>(part);
    if (named && !llvm::is_contained(names, named.getName().str())) {
      names.push_back(named.getName().str());
    }
    return mlir::WalkResult::advance();
  });
  return names;
}

Status AtNodes(const Status& status, mlir::Operation* op) {
  if (status.ok()) return status;
  const std::vector<std::string> nodes = NodeNames(op->getLoc());
  return nodes.empty() ? status : status.At(std::format("node '{}'", llvm::join(nodes, "', '")));
}

mlir::LogicalResult VerifyResultType(mlir::Operation* op) {
  const auto is_tensor = [](mlir::Type type) { return mlir::isa<TensorType>(type); };
  if (!llvm::all_of(op->getOperandTypes(), is_tensor) || !is_tensor(op->getResult(0).getType())) {
    return op->emitOpError("takes and gives only tensors");
  }
  const Result<TensorType> inferred = mlir::cast<GraphOp>(op).InferType();
  if (!inferred.ok()) return op->emitOpError(inferred.status().message());
  if (*inferred == op->getResult(0).getType()) return mlir::success();
  return op->emitOpError(std::format("gives {}, but declares {}", ToString(*inferred),
                                     ToString(TypeOf(op->getResult(0)))));
}

Sizes Evaluation::Resolve(Dims dims) const {
  Sizes sizes;
  for (const Dim& dim : dims) sizes.push_back(dim.Evaluate(symbols));
  return sizes;
}

}  // namespace ingot
