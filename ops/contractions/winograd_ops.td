// The two changes of basis around the matmuls of Winograd's convolution.
//
// Both multiply each square tile X, channel by channel, into M X M'. The `matrix` M is given row by
// row, and has `size` columns.

include "ops/dialect.td"

def ToTilesOp : TensorOp<"to_tiles"> {
  let summary = "[batch, height, width, channels] becomes [points, batch, down, across, channels]";
  let description = [{
    Tiles start `step` pixels apart, the first `low` pixels before the image, and hold zeros outside
    it. The result's shape says how many there are. The points are the elements of M X M'.
  }];
  let arguments = (ins Tensor:$input, DenseF64ArrayAttr:$matrix, I64Attr:$size, I64Attr:$step,
                       DenseI64ArrayAttr:$low);
  let assemblyFormat = Format<"$input">.format;
}

def FromTilesOp : TensorOp<"from_tiles"> {
  let summary = "[points, batch, down, across, channels] becomes [batch, height, width, channels]";
  let description = [{
    The points are the elements of X. The tiles M X M' lie side by side, and the result's shape
    says where the last ones are cut off.
  }];
  let arguments = (ins Tensor:$input, DenseF64ArrayAttr:$matrix, I64Attr:$size);
  let assemblyFormat = Format<"$input">.format;
}
