#include "compiler/frontend/builder/body.h"

#include "compiler/frontend/builder/limits.h"

namespace ingot::frontend {
namespace {

// Enough for a weight that is dequantised, reshaped and transposed.
constexpr int kMostCopiedOperations = 64;

// Whether `value` comes from constants and weights by no more than `budget` operations.
bool IsCopyable(Value value, int& budget) {
  auto op = value.getDefiningOp<GraphOp>();
  const auto is_static = [](mlir::NamedAttribute attribute) {
    const auto dims = mlir::dyn_cast<DimsAttr>(attribute.getValue());
    return !dims || IsStatic(dims.dims());
  };
  --budget;
  return op && budget >= 0 && IsStatic(ShapeOf(value)) && llvm::all_of(op->getAttrs(), is_static) &&
         llvm::all_of(op->getOperands(),
                      [&](Value operand) { return IsCopyable(operand, budget); });
}

bool CouldBeShape(Value value) {
  const Dim count = Product(ShapeOf(value));
  return !IsFloat(ElementOf(value)) && count.is_constant() && count.constant() <= 8 * kMostAxes;
}

}  // namespace

Body::Body(Builder& outer, const std::string& name, Shape counter)
    : Builder(outer, outer.solver().Nested(name)), outer_(outer), counter_(std::move(counter)) {
  setInsertionPoint(outer.getBlock()->getParentOp());
  function_ = create<mlir::func::FuncOp>(name, getFunctionType({}, {}));
  function_.setPrivate();
  setInsertionPointToEnd(function_.addEntryBlock());
  for (const auto& [a, b] : solver().LearnedBeyond(outer.solver())) Require(a, b);
}

Value Body::Capture(Value value) {
  if (value.getParentBlock() == getBlock()) return value;
  value = outer_.Capture(value);
  if (!captured_.contains(value)) captured_.map(value, Bring(value));
  return captured_.lookup(value);
}

Value Body::Bring(Value value) {
  if (int budget = kMostCopiedOperations; IsCopyable(value, budget)) {
    for (const Value operand : value.getDefiningOp()->getOperands()) Capture(operand);
    return clone(*value.getDefiningOp(), captured_)->getResult(0);
  }
  if (CouldBeShape(value)) {
    if (const std::optional<Shape> dims = outer_.folder().AsDims(value)) {
      return Cast(Reshape(Vector(Inside(*dims)), ShapeOf(value)), ElementOf(value));
    }
  }
  return Argument(value, ShapeOf(value));
}

Value Body::Argument(Value operand, const Shape& shape, std::optional<unsigned> position) {
  const unsigned place = position.value_or(operands_.size());
  operands_.insert(operands_.begin() + place, operand);
  return getBlock()->insertArgument(place, WithShape(operand, Inside(shape)), getLoc());
}

Shape Body::Inside(Dims dims) {
  Shape inside;
  for (const Dim& dim : dims) inside.push_back(solver().Refresh(dim));
  return inside;
}

std::optional<Dim> Body::Outside(const Dim& dim) {
  if (!outer_.solver().Knows(dim)) return std::nullopt;
  return outer_.solver().Refresh(dim);
}

void Body::Return(const Values& results) {
  create<mlir::func::ReturnOp>(results);
  UpdateType(function_);
}

}  // namespace ingot::frontend
