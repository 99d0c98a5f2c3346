// Element-wise arithmetic that reads like its formula: `Max(x, 0.0) + slope * Min(x, 0.0)`.

#ifndef INGOT_OPS_TERM_H_
#define INGOT_OPS_TERM_H_

#include <variant>

#include "ops/graph_builder.h"

namespace ingot {

// A value that knows its builder. Operands are broadcast against each other.
class Term : public mlir::Value {
 public:
  // A number or a size takes the element type of the tensor that it meets.
  using Operand = std::variant<mlir::Value, double, Dim>;

  Term(GraphBuilder& graph, mlir::Value value) : mlir::Value(value), graph_(&graph) {}

  Term Apply(Fn fn) const { return {*graph_, graph_->Map(fn, {*this})}; }
  Term Apply(Fn fn, const Operand& other) const {
    return {*graph_, graph_->Combine(fn, {*this, Lift(other)})};
  }
  Term As(ElementType type) const { return {*graph_, graph_->Cast(*this, type)}; }
  Term Widened() const { return {*graph_, graph_->Widen(*this)}; }
  // The same elements, through which no gradient flows: none does through integers.
  Term Detached() const {
    const ElementType bits = ByteSize(ElementOf(*this)) == 8   ? ElementType::kI64
                             : ByteSize(ElementOf(*this)) == 4 ? ElementType::kI32
                                                               : ElementType::kI16;
    return {*graph_, graph_->Bitcast(graph_->Bitcast(*this, bits), ElementOf(*this))};
  }
  Term Lift(const Operand& operand) const {
    if (const auto* number = std::get_if<double>(&operand)) {
      return {*graph_, graph_->Scalar(ElementOf(*this), *number)};
    }
    if (const auto* size = std::get_if<Dim>(&operand)) {
      return Term(*graph_, graph_->DimValue(*size)).As(ElementOf(*this));
    }
    return {*graph_, std::get<mlir::Value>(operand)};
  }

  friend Term operator-(Term a) { return a.Apply(Fn::kNeg); }
  friend Term operator+(Term a, const Operand& b) { return a.Apply(Fn::kAdd, b); }
  friend Term operator-(Term a, const Operand& b) { return a.Apply(Fn::kSub, b); }
  friend Term operator*(Term a, const Operand& b) { return a.Apply(Fn::kMul, b); }
  friend Term operator/(Term a, const Operand& b) { return a.Apply(Fn::kDiv, b); }
  friend Term operator%(Term a, const Operand& b) { return a.Apply(Fn::kRem, b); }
  friend Term operator-(double a, Term b) { return b.Lift(a) - b; }
  friend Term operator/(double a, Term b) { return b.Lift(a) / b; }
  friend Term operator<(Term a, const Operand& b) { return a.Apply(Fn::kLess, b); }
  friend Term operator<=(Term a, const Operand& b) { return a.Apply(Fn::kLessEqual, b); }
  friend Term operator>(Term a, const Operand& b) { return a.Lift(b) < a; }
  friend Term operator>=(Term a, const Operand& b) { return a.Lift(b) <= a; }
  friend Term operator&(Term a, Term b) { return a.Apply(Fn::kAnd, b); }
  friend Term operator|(Term a, Term b) { return a.Apply(Fn::kOr, b); }
  friend Term operator^(Term a, Term b) { return a.Apply(Fn::kXor, b); }
  friend Term operator~(Term a) { return a.Apply(Fn::kNot); }

  friend Term Equal(Term a, const Operand& b) { return a.Apply(Fn::kEqual, b); }
  friend Term IsNan(Term a) { return ~Equal(a, a); }
  friend Term Max(Term a, const Operand& b) { return a.Apply(Fn::kMax, b); }
  friend Term Min(Term a, const Operand& b) { return a.Apply(Fn::kMin, b); }
  friend Term Clamp(Term a, const Operand& low, const Operand& high) {
    return Min(Max(a, low), high);
  }
  friend Term Pow(Term a, const Operand& b) { return a.Apply(Fn::kPow, b); }
  friend Term Abs(Term a) { return a.Apply(Fn::kAbs); }
  friend Term Sqrt(Term a) { return a.Apply(Fn::kSqrt); }
  friend Term Exp(Term a) { return a.Apply(Fn::kExp); }
  friend Term Log(Term a) { return a.Apply(Fn::kLog); }
  friend Term Tanh(Term a) { return a.Apply(Fn::kTanh); }
  friend Term Select(Term condition, Term a, const Operand& b) {
    return {*a.graph_, a.graph_->Combine(Fn::kSelect, {condition, a, a.Lift(b)})};
  }

 private:
  GraphBuilder* graph_;
};

}  // namespace ingot

#endif  // INGOT_OPS_TERM_H_
