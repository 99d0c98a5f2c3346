// Operations whose elements go to places that data decides.

include "ops/dialect.td"
include "ops/elementwise/map_ops.td"

def ScatterOp : TensorOp<"scatter", [], [kPartlyDifferentiable, kLocalized]> {
  let summary = "The input, with updates put where `gather` would look them up";
  let description = [{
    For each i in row-major order, the element

        result[a..., indices[0][i...], ..., indices[n-1][i...], b...]

    becomes updates[a..., i..., b...], or `fn` of itself and that, rounded to its type. Indices are
    as for `gather`.
  }];
  let arguments = (ins OptionalAttr<Fn>:$fn, Tensor:$input, Tensor:$updates,
                       Variadic<Tensor>:$indices, I64Attr:$axis);
  let assemblyFormat = Format<"($fn^)? $updates `into` $input `[` $indices `]` `from` $axis",
                              ["input", "updates", "indices"]>.format;
}

def SortOp : TensorOp<"sort", [], [kShardable]> {
  let summary = "The i64 positions of the first elements, in sorted order, along the last axis";
  let description = [{
    The result's last size, at most the operand's, says how many. Equal elements keep their order,
    and NaN is greater than every number.
  }];
  let arguments = (ins Tensor:$input, UnitAttr:$descending);
  let assemblyFormat = Format<"$input">.format;
}
