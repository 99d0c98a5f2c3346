// Decision trees.

include "ops/dialect.td"
include "ops/elementwise/map_ops.td"

def ForestOp : TensorOp<"forest", [], [kShardable]> {
  let summary = "Sends each row down every tree, and combines the values of the leaves by `fn`";
  let description = [{
    The input is f32 or f64 [rows, features], and the result is [rows, targets], of the type of the
    values. A row starts as the identity of `fn`, which for `add` is -0, and takes in the trees in
    their order. `steps` is the sum of their depths, from which a kernel's cost is judged.

    - The nodes are [n, 4], in integers as wide as the input's elements. A node is the bits of a
      float `threshold`, those of a float `scale`, a `feature` and a `child`. A row goes on to node
      `child` if `scale * row[feature] <= threshold`, and otherwise to the one after that. So NaN
      takes the second way, and the sign of the scale decides which numbers do.
    - A leaf is a node whose scale is NaN and whose second way leads to itself, so that rows can
      descend in step. In place of a threshold it has the number of a row of the values.
    - The values are f32 or f64 [leaves, width].
    - The trees are i32[trees, 3]: the root, the depth, and the first of the `width` targets.

    Kernels take these tables on trust.
  }];
  let arguments = (ins Fn:$fn, Tensor:$input, Tensor:$nodes, Tensor:$values, Tensor:$trees,
                       I64Attr:$steps);
  let assemblyFormat = Format<"$fn $input `,` $nodes `,` $values `,` $trees",
                              ["input", "nodes", "values", "trees"]>.format;
  let extraClassDeclaration = [{
    // The columns of the nodes, and those of the trees.
    enum : uint8_t { kThreshold, kScale, kFeature, kChild, kNodeColumns };
    enum : uint8_t { kRoot, kDepth, kFirstTarget, kTreeColumns };

    // What a row holds for a target that no leaf has given a value.
    static double Identity(Fn fn);
  }];
}
