// Kernels: the groups of operations that are compiled together.

include "ops/dialect.td"

def Anchor : Enumeration<"Anchor", [
  ["Loop", "loop"], ["Row", "row"], ["Reduction", "reduction"], ["Window", "window"],
  ["Contraction", "contraction"], ["Attention", "attention"], ["Scatter", "scatter"],
  ["Sort", "sort"], ["Algorithm", "algorithm"],
]>;

def KernelOp : Op<IngotDialect, "kernel", [Pure, IsolatedFromAbove, SingleBlock]> {
  let summary = "A fused group of operations: the one description that every emitter reads";
  let description = [{
    The `anchor` names the work at the kernel's heart, and so its emitter:

    - `loop`: none; every operation is element-wise or moves elements.
    - `row`: one `softmax`, `normalize`, `scan` or `quantize`.
    - `reduction`: one `reduce`, or several of one tensor over the same axes.
    - `window`: one `pool`, or one depthwise `conv`. On a CPU, the image of that may be
      element-wise work on a 1x1 `conv`.
    - `contraction`: one `conv_gradient`, `quantized_dot`, `dot` or other `conv`. On a CPU, the
      right-hand side of the last two is an `unpack`.
    - `attention`: one `attention`, or several that differ only in what they give.
    - `scatter`, `sort`: one of these, which has no epilogue.
    - `algorithm`: one of the operations in ops/algorithms, or several `external`s that differ only
      in what they give. Operands and results are all in memory.

    What lies between an anchor and a result, the epilogue, puts each element of the anchor in
    exactly one place. A result that follows from no anchor has as many elements as the anchor, and
    is computed along with them. `stop` says why no more was fused after the first result.

    `ties` has for each result the position of the operand whose memory it takes, or -1. The kernel
    then writes only what differs: the updates of a `scatter`, or the part of an `insert`.
  }];
  let arguments = (ins Anchor:$anchor, Variadic<Tensor>:$inputs, OptionalAttr<StrAttr>:$stop,
                       OptionalAttr<DenseI64ArrayAttr>:$ties);
  let results = (outs Variadic<Tensor>:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $anchor `(` $inputs `)` attr-dict `:` ` ` `(` `` custom<Type>(type($inputs)) `)` `->`
    custom<Type>(type($outputs)) $region
  }];
  let extraClassDeclaration = [{
    mlir::ValueRange Yielded();
    // What the kernel writes of a result: the part of an `insert` in place, and otherwise all of it.
    mlir::Value Computed(unsigned result = 0);
    std::optional<unsigned> TieOf(unsigned result);
    bool IsTied(unsigned operand);
    void Tie(unsigned result, unsigned operand);
    // Whether every result is known to have no elements, so that there is nothing to launch.
    bool IsEmpty();
  }];
  let hasVerifier = 1;
}

def YieldOp : Op<IngotDialect, "yield", [Pure, Terminator, ParentOneOf<["KernelOp", "AttentionOp"]>]> {
  let summary = "Names the results of a region";
  let arguments = (ins Variadic<Tensor>:$values);
  let assemblyFormat = "$values attr-dict `:` custom<Type>(type($values))";
}
