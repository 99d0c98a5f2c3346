// The passes that choose the order of each tensor's axes.

include "compiler/passes/graph_pass.td"

def ExposePadding : GraphPass<"expose-padding"> {
  let summary = "Gives a convolution over few channels a separate `pad`";
  let description = [{
    A kernel tests for padding once per tap. That costs nothing against hundreds of channels, and a
    lot against the three of a network's first convolution. Without the tests, the kernel can also
    read the image in whatever layout it comes.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[1, 8, 3]>, %w: !ingot.tensor<f32[3, 3, 16]>)
        -> !ingot.tensor<f32[1, 8, 16]> {
      %0 = ingot.conv %x, %w groups 1 strides [1] dilations [1] low [1] high [1]
          : (f32[1, 8, 3], f32[3, 3, 16]) -> f32[1, 8, 16]
      return %0 : !ingot.tensor<f32[1, 8, 16]>
    }
    ```

    `ingot-opt --expose-padding` gives:

    ```mlir
    func.func @predict(%arg0: f32[1, 8, 3], %arg1: f32[3, 3, 16]) -> f32[1, 8, 16] {
      %0 = ingot.constant(array<f64: 0.000000e+00>) : f32[]
      %1 = ingot.pad %arg0, %0 low <[0, 1, 0]> high <[0, 1, 0]> : (f32[1, 8, 3], f32[]) -> f32[1, 10, 3]
      %2 = ingot.conv %1, %arg1 groups 1 strides [1] dilations [1] low [0] high [0] : (f32[1, 10, 3], f32[3, 3, 16]) -> f32[1, 8, 16]
      return %2 : f32[1, 8, 16]
    }
    ```
  }];
}

def SinkTransposes : GraphPass<"sink-transposes"> {
  let summary = "Moves transposes down the graph until they cancel";
  let description = [{
    Convolution and pooling are channels-last, so a front end wraps each in a pair of transposes. An
    operation that works in any layout takes its operand from before the transpose, and transposes
    its own result instead. In the end whole networks run channels-last. A transpose remains only
    where the layout matters, and is fused into whatever reads it.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[1, 8, 3]>) -> !ingot.tensor<f32[1, 8, 3]> {
      %0 = ingot.transpose %x [0, 2, 1] : (f32[1, 8, 3]) -> f32[1, 3, 8]
      %1 = ingot.map tanh %0 : (f32[1, 3, 8]) -> f32[1, 3, 8]
      %2 = ingot.transpose %1 [0, 2, 1] : (f32[1, 3, 8]) -> f32[1, 8, 3]
      return %2 : !ingot.tensor<f32[1, 8, 3]>
    }
    ```

    `ingot-opt --sink-transposes` gives:

    ```mlir
    func.func @predict(%arg0: f32[1, 8, 3]) -> f32[1, 8, 3] {
      %0 = ingot.map tanh %arg0 : (f32[1, 8, 3]) -> f32[1, 8, 3]
      return %0 : f32[1, 8, 3]
    }
    ```
  }];
}
