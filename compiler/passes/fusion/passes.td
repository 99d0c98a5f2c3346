// The passes that group operations into kernels.

include "compiler/passes/graph_pass.td"

def Recompute : GraphPass<"recompute"> {
  let summary = "Gives each reader its own copy of a cheap operation";
  let description = [{
    It copies a shift or a scaling, such as `x - mean`, of a tensor that is in memory for other
    readers anyway. Fusion then takes each copy in, and the result is never stored. In training it
    would otherwise stay in memory from the forward pass to the backward one. The same goes for a
    table made from a row and a column, such as one-hot labels, for a mask that a reduction
    searches, and for a half type that is widened to f32.

    These functions round alike in every kernel, so the copies agree to the bit.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[8, 4]>, %mean: !ingot.tensor<f32[1, 4]>)
        -> (!ingot.tensor<f32[8, 4]>, !ingot.tensor<f32[8, 4]>) {
      %0 = ingot.broadcast %mean : (f32[1, 4]) -> f32[8, 4]
      %1 = ingot.map sub %x, %0 : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
      %2 = ingot.map exp %1 : (f32[8, 4]) -> f32[8, 4]
      %3 = ingot.map mul %1, %x : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
      return %2, %3 : !ingot.tensor<f32[8, 4]>, !ingot.tensor<f32[8, 4]>
    }
    ```

    `ingot-opt --recompute` gives:

    ```mlir
    func.func @predict(%arg0: f32[8, 4], %arg1: f32[1, 4]) -> (f32[8, 4], f32[8, 4]) {
      %0 = ingot.broadcast %arg1 : (f32[1, 4]) -> f32[8, 4]
      %1 = ingot.map sub %arg0, %0 : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
      %2 = ingot.map exp %1 : (f32[8, 4]) -> f32[8, 4]
      %3 = ingot.map sub %arg0, %0 : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
      %4 = ingot.map mul %3, %arg0 : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
      return %2, %4 : f32[8, 4], f32[8, 4]
    }
    ```
  }];
}

def FuseEpilogues : GraphPass<"fuse-epilogues"> {
  let summary = "Makes a kernel of each anchor and its epilogue";
  let description = [{
    An anchor is an operation that is not pointwise, such as a matmul or a softmax. Its epilogue is
    the element-wise work and the moves that follow it. The kernel's `stop` says why the epilogue
    ends where it does.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[8, 3]>, %w: !ingot.tensor<f32[3, 4]>)
        -> !ingot.tensor<f32[8, 4]> {
      %0 = ingot.dot %x, %w : (f32[8, 3], f32[3, 4]) -> f32[8, 4]
      %1 = ingot.map tanh %0 : (f32[8, 4]) -> f32[8, 4]
      return %1 : !ingot.tensor<f32[8, 4]>
    }
    ```

    `ingot-opt --fuse-epilogues` gives:

    ```mlir
    func.func @predict(%arg0: f32[8, 3], %arg1: f32[3, 4]) -> f32[8, 4] {
      %0 = ingot.kernel contraction(%arg0, %arg1) {stop = "the result is an output"} : (f32[8, 3], f32[3, 4]) -> f32[8, 4] {
      ^bb0(%arg2: f32[8, 3], %arg3: f32[3, 4]):
        %1 = ingot.dot %arg2, %arg3 : (f32[8, 3], f32[3, 4]) -> f32[8, 4]
        %2 = ingot.map tanh %1 : (f32[8, 4]) -> f32[8, 4]
        ingot.yield %2 : f32[8, 4]
      }
      return %0 : f32[8, 4]
    }
    ```
  }];
  let options = [kTargetOption];
}

def FuseProducers : GraphPass<"fuse-producers"> {
  let summary = "Puts every remaining operation in a kernel";
  let description = [{
    Each kernel takes in the pointwise operations that produce its operands, unless that would
    repeat work. What is left becomes a kernel of its own.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[8, 4]>) -> !ingot.tensor<f32[8]> {
      %0 = ingot.map exp %x : (f32[8, 4]) -> f32[8, 4]
      %1 = ingot.reduce add %0 over [1] : (f32[8, 4]) -> f32[8]
      return %1 : !ingot.tensor<f32[8]>
    }
    ```

    `ingot-opt --fuse-producers` gives:

    ```mlir
    func.func @predict(%arg0: f32[8, 4]) -> f32[8] {
      %0 = ingot.kernel reduction(%arg0) {stop = "the result is an output"} : (f32[8, 4]) -> f32[8] {
      ^bb0(%arg1: f32[8, 4]):
        %1 = ingot.map exp %arg1 : (f32[8, 4]) -> f32[8, 4]
        %2 = ingot.reduce add %1 over [1] : (f32[8, 4]) -> f32[8]
        ingot.yield %2 : f32[8]
      }
      return %0 : f32[8]
    }
    ```
  }];
  let options = [
    kTargetOption,
    Option<"optimize", "optimize", "bool", "true",
           "Otherwise each operation gets a kernel of its own">,
  ];
}

def FuseExpansions : GraphPass<"fuse-expansions"> {
  let summary = "Merges a 1x1 convolution into the depthwise one that reads it";
  let description = [{
    The blocks of MobileNet and EfficientNet expand an image to six times its channels, only to
    filter each channel on its own. The merged kernel keeps a few lines of the expanded image in the
    cache, and never stores the whole. It is the one kind of kernel with an anchor after an anchor.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[1, 56, 56, 16]>) -> !ingot.tensor<f32[1, 54, 54, 96]> {
      %expand = ingot.weight "expand" : f32[1, 1, 16, 96]
      %depthwise = ingot.weight "depthwise" : f32[3, 3, 1, 96]
      %0 = ingot.conv %x, %expand groups 1 strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0]
          : (f32[1, 56, 56, 16], f32[1, 1, 16, 96]) -> f32[1, 56, 56, 96]
      %1 = ingot.map tanh %0 : (f32[1, 56, 56, 96]) -> f32[1, 56, 56, 96]
      %2 = ingot.conv %1, %depthwise groups 96 strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0]
          : (f32[1, 56, 56, 96], f32[3, 3, 1, 96]) -> f32[1, 54, 54, 96]
      return %2 : !ingot.tensor<f32[1, 54, 54, 96]>
    }
    ```

    `ingot-opt --fuse-epilogues --fuse-expansions | grep -E "kernel|conv|map" | sed 's/ [:gs].*//'` gives:

    ```mlir
    %2 = ingot.kernel window(%arg0, %0, %1) {stop = "the result is an output"}
      %3 = ingot.conv %arg1, %arg2
      %4 = ingot.map tanh %3
      %5 = ingot.conv %4, %arg3
    ```
  }];
}

def FuseSiblings : GraphPass<"fuse-siblings"> {
  let summary = "Merges kernels into ones with several results";
  let description = [{
    A kernel so far ends wherever a tensor has a second reader. This pass goes on from there:
    - A loop joins the kernel whose result it reads element by element. So an optimiser updates its
      moments and the weight in one pass, and a matmul gives its sums both before and after a GELU.
    - A short loop joins the normalisation that reads it, as a residual's sum does in the example.
    - Attentions that differ only in what they give share a kernel, and so do reductions over the
      same axes of one operand.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[8, 4]>, %y: !ingot.tensor<f32[8, 4]>)
        -> (!ingot.tensor<f32[8, 4]>, !ingot.tensor<f32[8, 4]>) {
      %0 = ingot.map add %x, %y : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
      %1 = ingot.normalize %0 {epsilon = 0.0} : (f32[8, 4]) -> f32[8, 4]
      return %0, %1 : !ingot.tensor<f32[8, 4]>, !ingot.tensor<f32[8, 4]>
    }
    ```

    `ingot-opt --fuse-producers --fuse-siblings` gives:

    ```mlir
    func.func @predict(%arg0: f32[8, 4], %arg1: f32[8, 4]) -> (f32[8, 4], f32[8, 4]) {
      %0:2 = ingot.kernel row(%arg0, %arg1) {stop = "the result is an output"} : (f32[8, 4], f32[8, 4]) -> f32[8, 4], f32[8, 4] {
      ^bb0(%arg2: f32[8, 4], %arg3: f32[8, 4]):
        %1 = ingot.map add %arg2, %arg3 : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
        %2 = ingot.normalize %1 {epsilon = 0.000000e+00 : f64} : (f32[8, 4]) -> f32[8, 4]
        ingot.yield %2, %1 : f32[8, 4], f32[8, 4]
      }
      return %0#1, %0#0 : f32[8, 4], f32[8, 4]
    }
    ```
  }];
  let options = [kTargetOption];
}

def ConcatInPlace : GraphPass<"concat-in-place"> {
  let summary = "Has kernels write their parts of a `concat` where they belong";
  let description = [{
    A concat that no reader has taken in would be a kernel that only copies. Instead each part's
    kernel ends in an `insert`, and is tied to the buffer that the kernel before it wrote. A part that
    has other readers is stored twice, which still saves reading it.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[4, 16]>, %y: !ingot.tensor<f32[4, 32]>)
        -> !ingot.tensor<f32[4, 48]> {
      %0 = ingot.softmax %x : (f32[4, 16]) -> f32[4, 16]
      %1 = ingot.softmax %y : (f32[4, 32]) -> f32[4, 32]
      %2 = ingot.concat %0, %1 along 1 : (f32[4, 16], f32[4, 32]) -> f32[4, 48]
      return %2 : !ingot.tensor<f32[4, 48]>
    }
    ```

    `ingot-opt --fuse-producers --concat-in-place | sed 's/stop = "[^"]*",* *//'` gives:

    ```mlir
    func.func @predict(%arg0: f32[4, 16], %arg1: f32[4, 32]) -> f32[4, 48] {
      %0 = ingot.kernel row(%arg0) {} : (f32[4, 16]) -> f32[4, 48] {
      ^bb0(%arg2: f32[4, 16]):
        %2 = ingot.softmax %arg2 : (f32[4, 16]) -> f32[4, 16]
        %3 = ingot.insert %2 at <[0, 0]> : (f32[4, 16]) -> f32[4, 48]
        ingot.yield %3 : f32[4, 48]
      }
      %1 = ingot.kernel row(%arg1, %0) {ties = array<i64: 1>} : (f32[4, 32], f32[4, 48]) -> f32[4, 48] {
      ^bb0(%arg2: f32[4, 32], %arg3: f32[4, 48]):
        %2 = ingot.softmax %arg2 : (f32[4, 32]) -> f32[4, 32]
        %3 = ingot.insert %2 at <[0, 16]> into %arg3 : (f32[4, 32], f32[4, 48]) -> f32[4, 48]
        ingot.yield %3 : f32[4, 48]
      }
      return %1 : f32[4, 48]
    }
    ```
  }];
  let options = [kTargetOption];
}
