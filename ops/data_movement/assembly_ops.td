// Operations that assemble a tensor from parts of others.

include "ops/dialect.td"

def PadOp : TensorOp<"pad", ["Fold"],
    [DeclareOpInterfaceMethods<IndexMapOp>, kDifferentiable, kLocalized]> {
  let summary = "Surrounds a tensor with a scalar; the amounts are not negative";
  let arguments = (ins Tensor:$input, Tensor:$fill, DimsAttr:$low, DimsAttr:$high);
  let assemblyFormat =
      Format<"$input `,` $fill `low` $low `high` $high", ["input", "fill"]>.format;
}

def ConcatOp : TensorOp<"concat", ["Fold"],
    [DeclareOpInterfaceMethods<IndexMapOp>, kDifferentiable, kShardable]> {
  let summary = "Joins tensors along one axis";
  let arguments = (ins Variadic<Tensor>:$inputs, I64Attr:$axis);
  let assemblyFormat = Format<"$inputs `along` $axis", ["inputs"]>.format;
}

def InsertOp : TensorOp<"insert", [], [DeclareOpInterfaceMethods<IndexMapOp>]> {
  let summary = "`whole`, with `part` in the window that begins at `starts`";
  let description = [{
    Without `whole`, the other elements are not to be read. A chain of kernels that each end in an
    `insert`, and are tied to its `whole`, is a `concat` that copies nothing.
  }];
  let arguments = (ins Tensor:$part, Optional<Tensor>:$whole, DimsAttr:$starts);
  let assemblyFormat = [{
    $part `at` $starts (`into` $whole^)? attr-dict `:` ` ` `(` `` custom<Type>(type($part))
    (`,` type($whole)^)? `)` `->` custom<Type>(type($result))
  }];
}

def AppendOp : TensorOp<"append", [], [kShardable]> {
  let summary = "A `concat` along axis 0 that lengthens an argument where it lies";
  let description = "The result must be the argument's next value; see kNextAttribute.";
  let arguments = (ins Tensor:$carried, Tensor:$more);
  let assemblyFormat = Format<"$more `to` $carried", ["carried", "more"]>.format;
}

def GatherOp : TensorOp<"gather", ["Fold"], [kDifferentiable, kLocalized]> {
  let summary = "Looks elements up by index";
  let description = [{
    The n index tensors are i64 and have one shape, which replaces the n axes from `axis` on:

        result[a..., i..., b...] = input[a..., indices[0][i...], ..., indices[n-1][i...], b...]

    A negative index counts from the end. One out of range is an error that names the node.
  }];
  let arguments = (ins Tensor:$input, Variadic<Tensor>:$indices, I64Attr:$axis);
  let assemblyFormat = Format<"$input `[` $indices `]` `from` $axis", ["input", "indices"]>.format;
  let extraClassDeclaration = [{
    // The part of an index into the result that indexes the index tensors.
    Index LookupIndex(const Index& index);
    // The index into the input, given the values that were looked up.
    Index InputIndex(const Index& index, Dims looked_up);
  }];
}
