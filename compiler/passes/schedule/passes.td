// The passes that order kernels and collectives, and place their results in memory.

include "compiler/passes/graph_pass.td"

def JournalStates : GraphPass<"journal-states"> {
  let summary = "Saves the rows of a state that a scatter overwrites";
  let description = [{
    A call that fails must leave the states as they were. With a `journal` of the few rows that it
    changes, a scatter may update a state in place all the same. So a token that is written into a KV
    cache of fixed size costs the same however large the cache is.

    ```mlir
    func.func @predict(%cache: !ingot.tensor<f32[4096, 8]> {ingot.next = 0},
                       %at: !ingot.tensor<i64[1]>,
                       %row: !ingot.tensor<f32[1, 8]>)
        -> !ingot.tensor<f32[4096, 8]> {
      %0 = ingot.scatter %row into %cache[%at] from 0 : (f32[4096, 8], f32[1, 8], i64[1]) -> f32[4096, 8]
      return %0 : !ingot.tensor<f32[4096, 8]>
    }
    ```

    `ingot-opt --journal-states | grep -E "gather|journal|scatter"` gives:

    ```mlir
    %14 = ingot.gather %arg0[%arg1] from 0 : (f32[4096, 8], i64[1]) -> f32[1, 8]
    %19 = ingot.journal %15 at %18 of %arg0 : (f32[4096, 8], i64[1], f32[1, 1, 8]) -> f32[4096, 8]
    %20 = ingot.scatter %arg2 into %19[%arg1] from 0 : (f32[4096, 8], f32[1, 8], i64[1]) -> f32[4096, 8]
    ```
  }];
}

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
  let summary = "Ties results to the operands that they replace";
  let description = [{
    A scatter takes the memory of its input if it is the last to read that, and then copies nothing.

    A parameter's next value is written over its present one. Each element must depend on the
    parameter's same element alone, and all other readers must have run. The kernel moves to the first place where they have, so a gradient is applied while it is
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
    %0 = ingot.kernel loop(%arg0, %arg1) {stop = "the result is an output", ties = array<i64: 0>} : (f32[4], f32[4]) -> f32[4] {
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
    %0 = ingot.kernel row(%arg0) {ingot.buffers = [#ingot.buffer<0 to 1 above []>]}
    %1 = ingot.kernel row(%0) {ingot.buffers = [#ingot.buffer<1 to 2 above [0, 2]>]}
    %2 = ingot.kernel row(%1) {ingot.buffers = [#ingot.buffer<2 to 3 above []>]}
    ```
  }];
}
