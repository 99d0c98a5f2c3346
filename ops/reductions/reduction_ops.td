// Operations that combine the elements along axes. Half types accumulate in f32.

include "ops/dialect.td"
include "ops/elementwise/map_ops.td"

def ReduceOp : TensorOp<"reduce", ["Fold"], [kDifferentiable, kLocalized]> {
  let summary = "Removes `axes`, which ascend, by `add`, `mul`, `max` or `min`";
  let description = [{
    With `mean`, a float sum is divided by the number of its terms before it is rounded. No
    elements give the function's identity.
  }];
  let arguments = (ins Fn:$fn, Tensor:$input, DenseI64ArrayAttr:$axes, UnitAttr:$mean);
  let assemblyFormat = Format<"$fn $input `over` $axes">.format;
}

def ScanOp : TensorOp<"scan", [], [kPartlyDifferentiable, kShardable]> {
  let summary = "The running reduction along the last axis, each element included";
  let arguments = (ins Fn:$fn, Tensor:$input);
  let assemblyFormat = Format<"$fn $input">.format;
}

def SoftmaxOp : TensorOp<"softmax", [], [kDifferentiable, kLocalized]> {
  let summary = "exp(x - max(x)) / sum(exp(x - max(x))) along the last axis, or its `log`";
  let arguments = (ins Tensor:$input, UnitAttr:$log);
  let assemblyFormat = Format<"$input">.format;
}

def NormalizeOp : TensorOp<"normalize", [], [kDifferentiable, kLocalized]> {
  let summary = "d / sqrt(mean(d * d) + epsilon) along the last axis";
  let description = "d is x - mean(x) if `centered` (layer norm), and otherwise x (RMS norm).";
  let arguments = (ins Tensor:$input, F64Attr:$epsilon, UnitAttr:$centered);
  let assemblyFormat = Format<"$input">.format;
}
