// Automatic differentiation.

include "compiler/passes/graph_pass.td"

def Differentiate : GraphPass<"differentiate"> {
  let summary = "Expands each `gradient` into the backward pass";
  let description = [{
    This is reverse-mode automatic differentiation. The result is an ordinary graph, which later
    passes shard and fuse like any other. The pass fails if an operation on the way has no gradient.
    For a target with libraries, convolutions and attention get their gradients in cuDNN's forms.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[8, 3]>, %w: !ingot.tensor<f32[3, 4]>, %dy: !ingot.tensor<f32[8, 4]>)
        -> !ingot.tensor<f32[3, 4]> {
      %y = ingot.dot %x, %w : (f32[8, 3], f32[3, 4]) -> f32[8, 4]
      %dw = ingot.gradient %y, %dy by %w : (f32[8, 4], f32[8, 4], f32[3, 4]) -> (f32[3, 4])
      return %dw : !ingot.tensor<f32[3, 4]>
    }
    ```

    `ingot-opt --differentiate` gives:

    ```mlir
    func.func @predict(%arg0: f32[8, 3], %arg1: f32[3, 4], %arg2: f32[8, 4]) -> f32[3, 4] {
      %0 = ingot.transpose %arg0 [1, 0] : (f32[8, 3]) -> f32[3, 8]
      %1 = ingot.dot %0, %arg2 : (f32[3, 8], f32[8, 4]) -> f32[3, 4]
      return %1 : f32[3, 4]
    }
    ```
  }];
  let options = [kTargetOption];
}
