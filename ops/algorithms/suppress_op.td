// Non-maximum suppression.

include "ops/dialect.td"

def SuppressOp : TensorOp<"suppress", [], [kShardable]> {
  let summary = "Goes through lists of boxes, and keeps each that overlaps no kept one too much";
  let description = [{
    - The boxes are f32[images, n, 4]: the two least coordinates, and then the two greatest.
    - The candidates are i64[images, lists, length]: positions among the boxes. One that is out of
      range ends its list.
    - The threshold is an f32 scalar: the most that intersection over union may be.

    The result is i64[images, lists, most]: the first `most` candidates that are kept, and then -1.
  }];
  let arguments = (ins Tensor:$boxes, Tensor:$candidates, Tensor:$threshold);
  let assemblyFormat = Format<"$boxes `[` $candidates `]` `above` $threshold",
                              ["boxes", "candidates", "threshold"]>.format;
}
