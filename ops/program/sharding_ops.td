// Operations of a program that runs on several ranks.

include "ops/dialect.td"

def MarkOp : TensorOp<"mark", [],
    [DeclareOpInterfaceMethods<IndexMapOp>, kDifferentiable, kShardable]> {
  let summary = "Its operand, at a place for which a strategy may give a layout";
  let description = [{
    That is the node's input or output at `position`, where the outputs follow its `inputs` inputs.
    Axis i here is axis `axes[i]` in the model. The pass `shard` removes it.
  }];
  let arguments = (ins Tensor:$input, StrAttr:$node, I64Attr:$position, I64Attr:$inputs,
                       DenseI64ArrayAttr:$axes);
  let assemblyFormat = Format<"$input `as` $node `[` $position `of` $inputs `]` $axes">.format;
}

def Exchange : Enumeration<"Exchange", [
  ["AllReduce", "all_reduce"], ["ReduceScatter", "reduce_scatter"], ["AllGather", "all_gather"],
  ["AllToAll", "all_to_all"], ["Permute", "permute"],
]>;

def CollectiveOp : Op<IngotDialect, "collective", [Pure]> {
  let summary = "An exchange among the ranks that differ in `sub_axes` of the mesh";
  let description = [{
    It divides and joins tensors along their first axis, as manifest::Collective describes.

        %sum = ingot.collective all_reduce %part over [1, 2] {cause = "..."} : (f32[8]) -> f32[8]
  }];
  let arguments = (ins Exchange:$kind, Tensor:$input, DenseI64ArrayAttr:$sub_axes,
                       OptionalAttr<DenseI64ArrayAttr>:$sources, StrAttr:$cause);
  let results = (outs Tensor:$result);
  let assemblyFormat = Format<"$kind $input `over` $sub_axes (`from` $sources^)?">.format;
  let hasVerifier = 1;
}

def AwaitOp : Op<IngotDialect, "await", [AllTypesMatch<["input", "result"]>]> {
  let summary = "The result of a `collective`, once it has come";
  let description = "Kernels between the two run during the exchange, whose `source` stays alive.";
  let arguments = (ins Tensor:$input, Tensor:$source);
  let results = (outs Tensor:$result);
  let assemblyFormat = Format<"$input `of` $source", ["input", "source"]>.format;
}
