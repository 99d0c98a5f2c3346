// Kernels: the groups of operations that are compiled together.

include "ops/dialect.td"

def Anchor : Enumeration<"Anchor", [
  ["Loop", "loop"], ["Row", "row"], ["Reduction", "reduction"], ["Window", "window"],
  ["Contraction", "contraction"], ["Attention", "attention"], ["Scatter", "scatter"],
  ["Sort", "sort"],
]>;

def KernelOp : TensorOp<"kernel", [], [IsolatedFromAbove, SingleBlock]> {
  let summary = "A fused group of operations: the one description that every emitter reads";
  let description = [{
    The `anchor` names the work at the kernel's heart, and so its emitter:

    - `loop`: none; every operation is element-wise or moves elements.
    - `row`: one `softmax`, `normalize` or `scan`.
    - `reduction`: one `reduce`.
    - `window`: one `pool`, or one depthwise `conv`.
    - `contraction`: one `dot` or other `conv`, whose right-hand side is an `unpack` on a CPU.
    - `attention`: a `dot`, a `softmax` and a `dot`, with only `map`s between them.
    - `scatter`, `sort`: one of these, which has no epilogue.

    What lies between the anchor and the result, the epilogue, puts each element of the anchor in
    exactly one place. `stop` says why no more was fused after the result.
  }];
  let arguments = (ins Anchor:$anchor, Variadic<Tensor>:$inputs, OptionalAttr<StrAttr>:$stop);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = Format<"$anchor `(` $inputs `)`", ["inputs"]>.format # " $region";
  let extraClassDeclaration = "mlir::Value Yielded();";
}

def YieldOp : Op<IngotDialect, "yield", [Pure, Terminator, HasParent<"KernelOp">]> {
  let summary = "Names the result of a kernel";
  let arguments = (ins Tensor:$value);
  let assemblyFormat = "$value attr-dict `:` custom<Type>(type($value))";
}
