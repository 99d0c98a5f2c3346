// Operations that slide a window over a channels-last image, [batch, spatial..., channels].
//
// `strides`, `dilations`, `low` and `high` (the padding) have an entry for each spatial axis.

include "ops/dialect.td"
include "ops/map_ops.td"

defvar kWindowArguments = (ins DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                               DenseI64ArrayAttr:$low, DenseI64ArrayAttr:$high);
defvar kWindowFormat = " `strides` $strides `dilations` $dilations `low` $low `high` $high";

def PoolOp : TensorOp<"pool"> {
  let summary = "Reduces each window of each channel; padding takes no part";
  let arguments = !con((ins Fn:$fn, Tensor:$input, DenseI64ArrayAttr:$sizes), kWindowArguments);
  let assemblyFormat = Format<!strconcat("$fn $input `sizes` $sizes", kWindowFormat)>.format;
  let extraClassDeclaration = "Window window();";
}

def ConvOp : TensorOp<"conv"> {
  let summary = "Cross-correlation, padded with zeros";
  let description = [{
    The filter is [spatial..., input channels / groups, output channels], of static shape. Half
    types accumulate in f32.
  }];
  let arguments = !con((ins Tensor:$input, Tensor:$filter, I64Attr:$groups), kWindowArguments);
  let assemblyFormat =
      Format<!strconcat("$input `,` $filter `groups` $groups", kWindowFormat), ["input", "filter"]>.format;
  let extraClassDeclaration = [{
    Window window();
    // Whether each output channel comes from the one input channel of the same number.
    bool IsDepthwise();
    // Whether the image has so few channels that a kernel reads it as fast in any layout.
    bool HasThinInput();
  }];
}
