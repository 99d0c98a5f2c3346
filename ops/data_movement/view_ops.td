// Views: operations whose every element is one element of their one operand.

include "ops/dialect.td"

class ViewOp<string mnemonic, list<string> overrides = [], Trait sharding = kShardable> :
    TensorOp<mnemonic, ["Fold"],
             [DeclareOpInterfaceMethods<IndexMapOp, overrides>, kDifferentiable, sharding]>;

def BroadcastOp : ViewOp<"broadcast"> {
  let summary = "Repeats the operand along axes on which its size is 1; the rank stays";
  let arguments = (ins Tensor:$input);
  let assemblyFormat = Format<"$input">.format;
}

def ReshapeOp : ViewOp<"reshape", ["Destination"]> {
  let summary = "The same elements in the same row-major order, in another shape";
  let arguments = (ins Tensor:$input);
  let assemblyFormat = Format<"$input">.format;
}

def TransposeOp : ViewOp<"transpose", ["Destination"]> {
  let summary = "Axis i of the result is axis permutation[i] of the operand";
  let arguments = (ins Tensor:$input, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = Format<"$input $permutation">.format;
}

def SliceOp : ViewOp<"slice", [], kLocalized> {
  let summary = "result[i] = input[starts + i * steps]";
  let description = "A step may be negative. Whoever makes the slice keeps it inside the operand.";
  let arguments = (ins Tensor:$input, DimsAttr:$starts, DenseI64ArrayAttr:$steps);
  let assemblyFormat = Format<"$input `from` $starts `by` $steps">.format;
}
