#include "compiler/training/momentum.h"

#include <cmath>
#include <limits>

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// For each statistic that a value depends on, the derivative of each of the value's elements by the
// same element of the statistic. Any dependence that is not of that form has kNotLinear, which
// arithmetic preserves.
using Slopes = std::map<std::string, double>;
constexpr double kNotLinear = std::numeric_limits<double>::quiet_NaN();

double ConstantOf(Value value) {
  const std::optional<HostTensor> splat = SplatOf(value);
  return splat ? splat->Get<double>(0) : kNotLinear;
}

// The derivative of the result of `op` by its operand at `position`, if that is a constant.
double SlopeOf(Operation* op, unsigned position) {
  auto map = mlir::dyn_cast<MapOp>(op);
  if (!map) return kNotLinear;
  const bool is_float = IsFloat(ElementOf(map));
  switch (map.getFn()) {
    case Fn::kAdd:
      return 1;
    case Fn::kSub:
      return position == 0 ? 1 : -1;
    case Fn::kNeg:
      return -1;
    case Fn::kMul:
      return ConstantOf(op->getOperand(1 - position));
    case Fn::kDiv:
      return position == 0 && is_float ? 1 / ConstantOf(op->getOperand(1)) : kNotLinear;
    case Fn::kCast:
      return is_float ? 1 : kNotLinear;
    default:
      return kNotLinear;
  }
}

// Looks through the two bitcasts of Term::Detached, which change no element.
Value Attached(Value value) {
  MapOp outer = DefiningMap(value, Fn::kBitcast);
  MapOp inner = outer ? DefiningMap(outer.getOperand(0), Fn::kBitcast) : MapOp();
  const Value original = inner ? inner.getOperand(0) : Value();
  return original && original.getType() == value.getType() ? Attached(original) : value;
}

}  // namespace

std::map<std::string, double> FindMomenta(mlir::func::FuncOp function,
                                          const std::set<std::string>& statistics,
                                          llvm::ArrayRef<Value> next, llvm::ArrayRef<Value> loss) {
  llvm::DenseMap<Value, Slopes> known;
  const auto slopes_of = [&](Value value) { return known.lookup(Attached(value)); };
  for (Operation& op : function.front()) {
    Slopes slopes;
    if (auto weight = mlir::dyn_cast<WeightOp>(op);
        weight && statistics.contains(weight.getName().str())) {
      slopes[weight.getName().str()] = 1;
    }
    for (const auto [position, operand] : llvm::enumerate(op.getOperands())) {
      for (const auto& [name, slope] : slopes_of(operand)) {
        slopes[name] += slope * SlopeOf(&op, position);
      }
    }
    if (slopes.empty()) continue;
    for (const Value result : op.getResults()) known[result] = slopes;
  }

  std::map<std::string, double> momenta;
  for (const auto [name, value] : llvm::zip_equal(statistics, next)) {
    Slopes slopes = slopes_of(value);
    const double momentum = slopes[name];
    if (slopes.size() == 1 && std::isfinite(momentum)) momenta[name] = momentum;
  }
  for (const Value value : loss) {
    for (const auto& [name, slope] : slopes_of(value)) momenta.erase(name);
  }
  return momenta;
}

}  // namespace ingot
