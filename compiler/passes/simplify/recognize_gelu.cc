// Finds GELU where an exporter has spelled it out:
//
//   x/2 * (1 + erf(x / sqrt(2)))    or    x/2 * (1 + tanh(sqrt(2/pi) * (x + 0.044715 x^3)))
//
// Spellings differ in how they order and group sums and products. So the pass multiplies them out,
// as polynomials in x and in the erf or tanh, and compares coefficients.

#include <cmath>
#include <map>
#include <numbers>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"

namespace ingot {
namespace {

using mlir::Value;

// Coefficients by the powers of x and of the curve (the erf or tanh).
using Polynomial = std::map<std::pair<int, int>, double>;

constexpr int kDeepestSpelling = 6;

bool IsArithmetic(MapOp op) {
  return op && (op.getFn() == Fn::kAdd || op.getFn() == Fn::kMul ||
                (op.getFn() == Fn::kDiv && SplatOf(op.getOperand(1))));
}

std::optional<Polynomial> Expand(Value value, Value x, Value curve, int depth = kDeepestSpelling) {
  if (value == x) return Polynomial{{{1, 0}, 1}};
  if (value == curve) return Polynomial{{{0, 1}, 1}};
  if (const auto splat = SplatOf(value)) return Polynomial{{{0, 0}, splat->Get<double>(0)}};
  auto op = value.getDefiningOp<MapOp>();
  if (depth == 0 || !IsArithmetic(op)) return std::nullopt;
  std::optional<Polynomial> lhs = Expand(op.getOperand(0), x, curve, depth - 1);
  const auto rhs = lhs ? Expand(op.getOperand(1), x, curve, depth - 1) : std::nullopt;
  if (!lhs || !rhs) return std::nullopt;
  Polynomial result = op.getFn() == Fn::kAdd ? *lhs : Polynomial();
  for (const auto& [q, b] : *rhs) {
    if (op.getFn() == Fn::kAdd) {
      result[q] += b;
      continue;
    }
    for (const auto& [p, a] : *lhs) {
      result[{p.first + q.first, p.second + q.second}] += op.getFn() == Fn::kMul ? a * b : a / b;
    }
  }
  return result;
}

// Equal but for the rounding of constants to f32.
bool Matches(const std::optional<Polynomial>& found, const Polynomial& wanted) {
  return found && std::ranges::equal(*found, wanted, [](const auto& a, const auto& b) {
           return a.first == b.first && std::abs(a.second - b.second) <= 3e-7 * b.second;
         });
}

// Everything from which sums and products lead to `value`.
void CollectTerms(Value value, int depth, llvm::SmallVectorImpl<Value>& terms) {
  if (SplatOf(value)) return;
  terms.push_back(value);
  if (auto op = value.getDefiningOp<MapOp>(); depth > 0 && IsArithmetic(op)) {
    for (const Value input : op.getInputs()) CollectTerms(input, depth - 1, terms);
  }
}

Value Recognize(mlir::Operation* op, GraphBuilder& graph) {
  const Value result = op->getResult(0);
  // A narrower type rounds the constants too far, and in a wider one the difference would show.
  if (!DefiningMap(result, Fn::kMul) || ElementOf(result) != ElementType::kF32) return {};
  llvm::SmallVector<Value> terms;
  CollectTerms(result, 3, terms);
  for (const Value curve : terms) {
    const bool exact = DefiningMap(curve, Fn::kErf);
    if (!exact && !DefiningMap(curve, Fn::kTanh)) continue;
    const double slope = std::sqrt(exact ? 0.5 : 2 / std::numbers::pi);
    Polynomial argument = {{{1, 0}, slope}};
    if (!exact) argument[{3, 0}] = slope * 0.044715;
    for (const Value x : terms) {
      if (Matches(Expand(result, x, curve), {{{1, 0}, 0.5}, {{1, 1}, 0.5}}) &&
          Matches(Expand(curve.getDefiningOp()->getOperand(0), x, curve), argument)) {
        graph.setLoc(LocationBetween(x, result));
        return graph.Map(exact ? Fn::kGelu : Fn::kGeluTanh, {x});
      }
    }
  }
  return {};
}

}  // namespace

#define GEN_PASS_DEF_RECOGNIZEGELU
#include "compiler/passes/passes.h.inc"

struct RecognizeGeluPass : impl::RecognizeGeluBase<RecognizeGeluPass> {
  void Rewrite(mlir::func::FuncOp function) override { RewriteInOrder(function, Recognize); }
};

}  // namespace ingot
