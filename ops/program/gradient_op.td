// The request for a backward pass.

include "ops/dialect.td"

def GradientOp : Op<IngotDialect, "gradient"> {
  let summary = "The gradient of sum(seed * output) by each of `inputs`, with `seed` held constant";
  let description = [{
    The pass `differentiate` replaces it by the operations that compute it, which the operations
    between the inputs and the output supply.

        %dw = ingot.gradient %y, %dy by %w : (f32[n], f32[n], f32[4]) -> (f32[4])
  }];
  let arguments = (ins Tensor:$output, Tensor:$seed, Variadic<Tensor>:$inputs);
  let results = (outs Variadic<Tensor>:$gradients);
  let assemblyFormat = [{
    $output `,` $seed `by` $inputs attr-dict `:` ` ` `(` `` custom<Type>(type($output)) `,`
    custom<Type>(type($seed)) `,` custom<Type>(type($inputs)) `)` `->`
    `(` `` custom<Type>(type($gradients)) `)`
  }];
  let extraClassDeclaration = [{
    // The operations that lead from an input to the output through floats alone, last first.
    std::vector<mlir::Operation*> Path();
    // Names a node on the path that has no gradient.
    Status CheckPath();
  }];
  let hasVerifier = 1;
}
