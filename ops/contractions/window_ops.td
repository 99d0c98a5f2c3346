// Operations that slide a window over a channels-last image, [batch, spatial..., channels].
//
// `strides`, `dilations`, `low` and `high` (the padding) have an entry for each spatial axis.

include "ops/dialect.td"
include "ops/elementwise/map_ops.td"

defvar kWindowArguments = (ins DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                               DenseI64ArrayAttr:$low, DenseI64ArrayAttr:$high);
defvar kWindowFormat = " `strides` $strides `dilations` $dilations `low` $low `high` $high";

def PoolOp : TensorOp<"pool", [], [kPartlyDifferentiable, kShardable]> {
  let summary = "Reduces each window of each channel; padding takes no part";
  let arguments = !con((ins Fn:$fn, Tensor:$input, DenseI64ArrayAttr:$sizes), kWindowArguments);
  let assemblyFormat = Format<!strconcat("$fn $input `sizes` $sizes", kWindowFormat)>.format;
  let extraClassDeclaration = "Window window();";
}

def ConvOp : TensorOp<"conv", [], [kDifferentiable, kLocalized]> {
  let summary = "Cross-correlation, padded with zeros";
  let description = [{
    The filter is [spatial..., input channels / groups, output channels], of static shape. Element
    types are as for `dot`.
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

def ConvGradientOp : TensorOp<"conv_gradient", [], [kShardable]> {
  let summary = "The gradient of a `conv`'s image, or with `of_filter` that of its filter";
  let description = [{
    It takes the gradient of the `conv`, and the `conv`'s other operand. The result's shape is
    declared. A filter's gradient has the output channels first, as cuDNN writes it. Only a target
    with libraries has this operation: elsewhere the gradients are plain contractions.
  }];
  let arguments = !con((ins Tensor:$gradient, Tensor:$other, UnitAttr:$of_filter, I64Attr:$groups),
                       kWindowArguments);
  let assemblyFormat =
      Format<!strconcat("$gradient `,` $other `groups` $groups", kWindowFormat), ["gradient", "other"]>.format;
  let extraClassDeclaration = [{
    Window window();
    // The shapes of the `conv`'s operands.
    Shape image_shape();
    Shape filter_shape();
  }];
}

def WindowsOp : TensorOp<"windows", [], [DeclareOpInterfaceMethods<IndexMapOp>, kShardable]> {
  let summary = "A view of each window of an image, unpadded: [batch, windows..., taps..., channels]";
  let arguments = (ins Tensor:$input, DenseI64ArrayAttr:$sizes, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations);
  let assemblyFormat =
      Format<"$input `sizes` $sizes `strides` $strides `dilations` $dilations">.format;
  let extraClassDeclaration = "Window window();";
}

def OverlapsOp : TensorOp<"overlaps", [], [DeclareOpInterfaceMethods<IndexMapOp>, kShardable]> {
  let summary = "For each pixel of an image, the taps of `windows` that fall on it";
  let description = [{
    [batch, windows..., taps..., channels] becomes [batch, spatial..., turns..., channels]. There is
    a turn for each window that could cover a pixel, and it holds zero if no tap of that one does.
    The sum over the turns is the gradient of `windows`.
  }];
  let arguments = (ins Tensor:$input, DenseI64ArrayAttr:$strides, DenseI64ArrayAttr:$dilations,
                       DenseI64ArrayAttr:$low);
  let assemblyFormat = Format<"$input `strides` $strides `dilations` $dilations `low` $low">.format;
  let extraClassDeclaration = "Window window();";
}
