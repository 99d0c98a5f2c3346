// The passes that order kernels and collectives, and place their results in memory.

include "compiler/passes/graph_pass.td"

def CoverCollectives : GraphPass<"cover-collectives"> {
  let summary = "Moves a matmul to where it can run during a collective";
  let description = [{
    A rank that needs a collective's result at once would sit idle. So the last matmul that the
    collective does not need is put off until the collective has started. In a backward pass that is
    a weight's gradient, which then hides the sum that the next layer waits for. Going back no
    further than that keeps few more tensors alive.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[2, 2]>)
        -> (!ingot.tensor<f32[2, 2]>, !ingot.tensor<f32[2, 2]>) {
      %0 = ingot.dot %x, %x : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
      %1 = ingot.collective all_reduce %x over [0] {cause = ""} : (f32[2, 2]) -> f32[2, 2]
      %2 = ingot.dot %1, %x : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
      return %0, %2 : !ingot.tensor<f32[2, 2]>, !ingot.tensor<f32[2, 2]>
    }
    ```

    `ingot-opt --fuse-producers --cover-collectives | grep -E "dot|collective"` gives:

    ```mlir
    %0 = ingot.collective all_reduce %arg0 over [0] {cause = ""} : (f32[2, 2]) -> f32[2, 2]
      %3 = ingot.dot %arg1, %arg1 : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
      %3 = ingot.dot %arg1, %arg2 : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
    ```
  }];
}

def OverlapCollectives : GraphPass<"overlap-collectives"> {
  let summary = "Gives each collective an `await`, as late as its readers allow";
  let description = [{
    The kernels in between run while the data travels. That is how gradients are summed while the
    backward pass goes on.

    ```mlir
    func.func @predict(%a: !ingot.tensor<f32[4]>, %b: !ingot.tensor<f32[4]>)
        -> !ingot.tensor<f32[4]> {
      %0 = ingot.collective all_reduce %a over [0] {cause = ""} : (f32[4]) -> f32[4]
      %1 = ingot.map exp %b : (f32[4]) -> f32[4]
      %2 = ingot.map add %0, %1 : (f32[4], f32[4]) -> f32[4]
      return %2 : !ingot.tensor<f32[4]>
    }
    ```

    `ingot-opt --overlap-collectives` gives:

    ```mlir
    func.func @predict(%arg0: f32[4], %arg1: f32[4]) -> f32[4] {
      %0 = ingot.collective all_reduce %arg0 over [0] {cause = ""} : (f32[4]) -> f32[4]
      %1 = ingot.map exp %arg1 : (f32[4]) -> f32[4]
      %2 = ingot.await %0 of %arg0 : (f32[4], f32[4]) -> f32[4]
      %3 = ingot.map add %2, %1 : (f32[4], f32[4]) -> f32[4]
      return %3 : f32[4]
    }
    ```
  }];
}

def UpdateInPlace : GraphPass<"update-in-place"> {
  let summary = "Writes a parameter's next value over its present one";
  let description = [{
    Each element must depend on the parameter's same element alone, and all other readers must have
    run. The kernel moves to the first place where they have, so a gradient is applied while it is
    in the cache, and is then forgotten. Any other next value is copied at the end of the call.

    ```mlir
    func.func @predict(%w: !ingot.tensor<f32[4]> {ingot.parameter = 0, ingot.next = 0},
                       %step: !ingot.tensor<f32[4]>)
        -> !ingot.tensor<f32[4]> {
      %0 = ingot.map sub %w, %step : (f32[4], f32[4]) -> f32[4]
      return %0 : !ingot.tensor<f32[4]>
    }
    ```

    `ingot-opt --fuse-producers --update-in-place | grep ingot.kernel` gives:

    ```mlir
    %0 = ingot.kernel loop(%arg0, %arg1) {ingot.overwrites = 0 : i64, stop = "the result is an output"} : (f32[4], f32[4]) -> f32[4] {
    ```
  }];
}

def PlanMemory : GraphPass<"plan-memory"> {
  let summary = "Gives each result a place in the arena";
  let description = [{
    The plan says which buffers lie below each one, and gives no offsets, so one plan serves every
    value of the dynamic sizes. Here the third result reuses the memory of the first.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[n]>) -> !ingot.tensor<f32[n]> {
      %0 = ingot.softmax %x : (f32[n]) -> f32[n]
      %1 = ingot.softmax %0 : (f32[n]) -> f32[n]
      %2 = ingot.softmax %1 : (f32[n]) -> f32[n]
      return %2 : !ingot.tensor<f32[n]>
    }
    ```

    `ingot-opt --fuse-producers --plan-memory | grep ingot.kernel | sed 's/, stop.*/}/'` gives:

    ```mlir
    %0 = ingot.kernel row(%arg0) {ingot.above = array<i64>, ingot.lifetime = #ingot.lifetime<0 to 1>}
    %1 = ingot.kernel row(%0) {ingot.above = array<i64: 0, 2>, ingot.lifetime = #ingot.lifetime<1 to 2>}
    %2 = ingot.kernel row(%1) {ingot.above = array<i64>, ingot.lifetime = #ingot.lifetime<2 to 3>}
    ```
  }];
}
