// The matmul, and the layout in which kernels read its right-hand side.

include "ops/dialect.td"

def DotOp : TensorOp<"dot", [], [kDifferentiable, kShardable]> {
  let summary = "[batch..., rows..., k...] times [batch..., k..., n] gives [batch..., rows..., n]";
  let description = [{
    The sum is over `depth_rank` axes. Other contractions are transposes of this one. Half types
    accumulate in f32. Declared as i32, the result may also be that of i16 by i16, or of u8 or i8
    by i8.
  }];
  let arguments = (ins Tensor:$lhs, Tensor:$rhs, DefaultValuedAttr<I64Attr, "1">:$depth_rank);
  let assemblyFormat = Format<"$lhs `,` $rhs", ["lhs", "rhs"]>.format;
  let extraClassDeclaration = [{
    // The shapes batch... and k...
    Dims batch();
    Dims depth();
  }];
}

def PackOp : TensorOp<"pack", [], [DeclareOpInterfaceMethods<IndexMapOp>]> {
  let summary = "Splits the last axis into panels, each of which is contiguous";
  let description = [{
    [batch..., depth..., n] becomes [batch..., groups, panels, depth..., width]. Each of the
    `groups` equal parts of n starts a new panel, and zeros fill the last panel of each.
  }];
  let arguments = (ins Tensor:$input, I64Attr:$batch_rank, I64Attr:$groups, I64Attr:$width);
  let assemblyFormat = Format<"$input">.format;
}

def UnpackOp : TensorOp<"unpack", [], [DeclareOpInterfaceMethods<IndexMapOp>]> {
  let summary = "The inverse of `pack`, which tells a contraction that its operand is packed";
  let arguments = (ins Tensor:$input, I64Attr:$batch_rank);
  let assemblyFormat = Format<"$input">.format;
}
