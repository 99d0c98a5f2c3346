// Element-wise arithmetic.

#ifndef INGOT_OPS_MAP_OPS_TD
#define INGOT_OPS_MAP_OPS_TD

include "ops/dialect.td"

def Fn : Enumeration<"Fn", [
  // Of one operand.
  ["Cast", "cast"], ["Bitcast", "bitcast"],
  ["Neg", "neg"], ["Abs", "abs"], ["Sign", "sign"], ["Not", "not"],
  ["Floor", "floor"], ["Ceil", "ceil"], ["Round", "round"], ["Sqrt", "sqrt"], ["Exp", "exp"],
  ["Log", "log"], ["Sin", "sin"], ["Cos", "cos"], ["Atan", "atan"], ["Tanh", "tanh"],
  ["Erf", "erf"], ["Sigmoid", "sigmoid"], ["Gelu", "gelu"], ["GeluTanh", "gelu_tanh"],
  // Of two.
  ["Add", "add"], ["Sub", "sub"], ["Mul", "mul"], ["Div", "div"], ["Rem", "rem"], ["Pow", "pow"],
  ["Max", "max"], ["Min", "min"], ["And", "and"], ["Or", "or"], ["Xor", "xor"],
  ["ShiftLeft", "shift_left"], ["ShiftRight", "shift_right"],
  ["Equal", "equal"], ["Less", "less"], ["LessEqual", "less_equal"],
  // Of three.
  ["Select", "select"],
]>;

def MapOp : TensorOp<"map", ["Fold"], [kDifferentiable, kShardable]> {
  let summary = "Applies a scalar function to operands of one shape";
  let description = [{
    The operands have one element type, except for the boolean condition of `select`. The result has
    it too, except for comparisons and casts, and is rounded to it.

    - `max` and `min` give NaN if either side is NaN. `round` takes halves to even.
    - Integers wrap. `div` rounds towards zero and `rem` has the dividend's sign; both give 0 for a
      divisor of 0. A shift by the type's width or more shifts out every bit.
    - A `cast` from float to integer truncates, saturates, and takes NaN to 0.
    - `bitcast` keeps the bits, between numeric types of one size.
    - `not`, `and`, `or` and `xor` take booleans, or integers bit by bit.
    - `pow` of integers is exact until it wraps. A negative power is truncated, and that of 0 is 0.
    - Where the sides of `max` or `min` are equal they share the gradient, unless one is a constant,
      which takes it all: ReLU has the slope 0 at 0.

        %2 = ingot.map add %0, %1 : (f32[n], f32[n]) -> f32[n]
  }];
  let arguments = (ins Fn:$fn, Variadic<Tensor>:$inputs);
  let assemblyFormat = Format<"$fn $inputs", ["inputs"]>.format;
  let extraClassDeclaration = [{
    // The same function of other operands.
    mlir::Value Reapply(GraphBuilder& graph, llvm::ArrayRef<mlir::Value> operands);
  }];
}

#endif  // INGOT_OPS_MAP_OPS_TD
