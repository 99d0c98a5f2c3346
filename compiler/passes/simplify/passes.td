// The first passes, which bring a graph into the forms that the others look for.

include "compiler/passes/graph_pass.td"

def Simplify : GraphPass<"simplify"> {
  let summary = "Folds operations and merges equal ones";
  let description = [{
    Applies each operation's own folds, merges operations that are equal, and removes those that
    nothing reads. A graph that comes as text may be fused already. Its kernels are taken apart
    here, to be fused again for the target at hand.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[2, 3]>) -> !ingot.tensor<f32[2, 3]> {
      %0 = ingot.transpose %x [1, 0] : (f32[2, 3]) -> f32[3, 2]
      %1 = ingot.transpose %0 [1, 0] : (f32[3, 2]) -> f32[2, 3]
      %2 = ingot.map exp %1 : (f32[2, 3]) -> f32[2, 3]
      %3 = ingot.map exp %x : (f32[2, 3]) -> f32[2, 3]
      %4 = ingot.map add %2, %3 : (f32[2, 3], f32[2, 3]) -> f32[2, 3]
      return %4 : !ingot.tensor<f32[2, 3]>
    }
    ```

    `ingot-opt --simplify` gives:

    ```mlir
    func.func @predict(%arg0: f32[2, 3]) -> f32[2, 3] {
      %0 = ingot.map exp %arg0 : (f32[2, 3]) -> f32[2, 3]
      %1 = ingot.map add %0, %0 : (f32[2, 3], f32[2, 3]) -> f32[2, 3]
      return %1 : f32[2, 3]
    }
    ```
  }];
}

def GrowInPlace : GraphPass<"grow-in-place"> {
  let summary = "Appends to a KV cache instead of copying it";
  let description = [{
    Turns `next = concat(carried, more)` into an `append`, which writes only what is new. The
    carried tensor is a state of the model, such as a KV cache, or what a loop collects.

    Only an outermost axis can grow in place. No caller sees how a state is laid out, so the pass
    moves the axis that grows to the front. Readers get a transpose, which they fuse.

    ```mlir
    func.func @predict(%cache: !ingot.tensor<f32[past, 4]> {ingot.next = 0}, %new: !ingot.tensor<f32[1, 4]>)
        -> !ingot.tensor<f32[past + 1, 4]> {
      %0 = ingot.concat %cache, %new along 0 : (f32[past, 4], f32[1, 4]) -> f32[past + 1, 4]
      return %0 : !ingot.tensor<f32[past + 1, 4]>
    }
    ```

    `ingot-opt --grow-in-place` gives:

    ```mlir
    func.func @predict(%arg0: f32[past, 4] {ingot.next = 0 : i64}, %arg1: f32[1, 4]) -> f32[past + 1, 4] {
      %0 = ingot.append %arg1 to %arg0 : (f32[past, 4], f32[1, 4]) -> f32[past + 1, 4]
      return %0 : f32[past + 1, 4]
    }
    ```
  }];
}

def RecognizeNormalization : GraphPass<"recognize-normalization"> {
  let summary = "Finds layer norm and RMS norm";
  let description = [{
    Replaces the arithmetic that exporters write for these by one `normalize`. A softmax or its
    logarithm that is spelled out becomes a `softmax`.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[4]>) -> !ingot.tensor<f32[4]> {
      %squares = ingot.map mul %x, %x : (f32[4], f32[4]) -> f32[4]
      %mean = ingot.reduce add %squares over [0] {mean} : (f32[4]) -> f32[]
      %epsilon = ingot.constant(array<f64: 0.25>) : f32[]
      %0 = ingot.map add %mean, %epsilon : (f32[], f32[]) -> f32[]
      %1 = ingot.map sqrt %0 : (f32[]) -> f32[]
      %2 = ingot.reshape %1 : (f32[]) -> f32[1]
      %3 = ingot.broadcast %2 : (f32[1]) -> f32[4]
      %4 = ingot.map div %x, %3 : (f32[4], f32[4]) -> f32[4]
      return %4 : !ingot.tensor<f32[4]>
    }
    ```

    `ingot-opt --recognize-normalization` gives:

    ```mlir
    func.func @predict(%arg0: f32[4]) -> f32[4] {
      %0 = ingot.normalize %arg0 {epsilon = 2.500000e-01 : f64} : (f32[4]) -> f32[4]
      return %0 : f32[4]
    }
    ```
  }];
}

def RecognizeGelu : GraphPass<"recognize-gelu"> {
  let summary = "Finds GELU";
  let description = [{
    Replaces the arithmetic that exporters write for GELU, in its exact form or with tanh, by one
    `map`.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[]>) -> !ingot.tensor<f32[]> {
      %root = ingot.constant(array<f64: 1.4142135>) : f32[]
      %one = ingot.constant(array<f64: 1.0>) : f32[]
      %half = ingot.constant(array<f64: 0.5>) : f32[]
      %0 = ingot.map div %x, %root : (f32[], f32[]) -> f32[]
      %1 = ingot.map erf %0 : (f32[]) -> f32[]
      %2 = ingot.map add %1, %one : (f32[], f32[]) -> f32[]
      %3 = ingot.map mul %x, %2 : (f32[], f32[]) -> f32[]
      %4 = ingot.map mul %3, %half : (f32[], f32[]) -> f32[]
      return %4 : !ingot.tensor<f32[]>
    }
    ```

    `ingot-opt --recognize-gelu` gives:

    ```mlir
    func.func @predict(%arg0: f32[]) -> f32[] {
      %0 = ingot.map gelu %arg0 : (f32[]) -> f32[]
      return %0 : f32[]
    }
    ```
  }];
}

def Specialize : GraphPass<"specialize"> {
  let summary = "Gives symbols their typical sizes, and copies @predict for each";
  let description = [{
    Later passes and the emitters plan for a symbol's typical size. For a symbol that has several, the
    pass copies the function, and gives each copy a narrower range and a guard. The size 1 gets a copy
    of its own, in which it is a constant. The copies prepare the same weights, which the bundle then
    holds once. Without any size given, an image's dynamic side is typically 256.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[seq, 4]>)
        -> !ingot.tensor<f32[seq, 4]> {
      %0 = ingot.softmax %x : (f32[seq, 4]) -> f32[seq, 4]
      return %0 : !ingot.tensor<f32[seq, 4]>
    }
    ```

    `ingot-opt --specialize=sizes=seq=1@512` gives:

    ```mlir
    func.func @predict.0(%arg0: f32[1, 4]) -> f32[1, 4] attributes {ingot.guard = #ingot.dims<[seq - 1, -seq + 1]>} {
      %0 = ingot.softmax %arg0 : (f32[1, 4]) -> f32[1, 4]
      return %0 : f32[1, 4]
    }
    func.func @predict(%arg0: f32[seq<0:16777216:512>, 4]) -> f32[seq<0:16777216:512>, 4] {
      %0 = ingot.softmax %arg0 : (f32[seq<0:16777216:512>, 4]) -> f32[seq<0:16777216:512>, 4]
      return %0 : f32[seq<0:16777216:512>, 4]
    }
    ```
  }];
  let options = [ListOption<"sizes", "sizes", "std::string", "For each symbol, NAME=SIZE@SIZE...">];
}
