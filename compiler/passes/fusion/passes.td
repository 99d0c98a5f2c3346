// The passes that group operations into kernels.

include "compiler/passes/graph_pass.td"

def Recompute : GraphPass<"recompute"> {
  let summary = "Gives each reader its own copy of a cheap operation";
  let description = [{
    It copies a shift or a scaling, such as `x - mean`, of a tensor that is in memory for other
    readers anyway. Fusion then takes each copy in, and the result is never stored. In training it
    would otherwise stay in memory from the forward pass to the backward one. The same goes for a
    table made from a row and a column, such as one-hot labels.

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
