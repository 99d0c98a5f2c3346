// The passes that find attention in a graph, and divide its work.

include "compiler/passes/graph_pass.td"

def RecognizeAttention : GraphPass<"recognize-attention"> {
  let summary = "Raises a matmul, a softmax and a matmul to an `attention`";
  let description = [{
    Exporters scale, mask, cap and cast the scores in many ways, and none of those needs recognising:
    whatever element-wise work lies before the softmax becomes the operation's region. After the
    softmax, the weights may be cast, scaled, dropped, and guarded against a row that is all masked.

    The pass then looks for what saves work. Masks give each row a range of keys, as in the example,
    heads that repeat their keys become rows, and widened halves stay narrow. It runs before
    `differentiate`, so that training stores no scores. It leaves an attention alone if something
    else reads its scores or weights, or if a bias that is added to them is trained.

    ```mlir
    func.func @predict(%q: !ingot.tensor<f32[1, n, 8]>,
                       %k: !ingot.tensor<f32[1, 8, n]>,
                       %v: !ingot.tensor<f32[1, n, 8]>)
        -> !ingot.tensor<f32[1, n, 8]> {
      %0 = ingot.iota : i64[n]
      %1 = ingot.reshape %0 : (i64[n]) -> i64[1, 1, n]
      %2 = ingot.reshape %0 : (i64[n]) -> i64[1, n, 1]
      %3 = ingot.broadcast %1 : (i64[1, 1, n]) -> i64[1, n, n]
      %4 = ingot.broadcast %2 : (i64[1, n, 1]) -> i64[1, n, n]
      %5 = ingot.map less_equal %3, %4 : (i64[1, n, n], i64[1, n, n]) -> bool[1, n, n]
      %6 = ingot.constant(array<f64: 0xFFF0000000000000>) : f32[1, 1, 1]
      %7 = ingot.broadcast %6 : (f32[1, 1, 1]) -> f32[1, n, n]
      %8 = ingot.dot %q, %k : (f32[1, n, 8], f32[1, 8, n]) -> f32[1, n, n]
      %9 = ingot.map select %5, %8, %7 : (bool[1, n, n], f32[1, n, n], f32[1, n, n]) -> f32[1, n, n]
      %10 = ingot.softmax %9 : (f32[1, n, n]) -> f32[1, n, n]
      %12 = ingot.dot %10, %v : (f32[1, n, n], f32[1, n, 8]) -> f32[1, n, 8]
      return %12 : !ingot.tensor<f32[1, n, 8]>
    }
    ```

    `ingot-opt --recognize-attention | grep -A4 ingot.attention` gives:

    ```mlir
    %26 = ingot.attention output(%arg0, %1, %arg2, %24, %25) guard none {ranged} : (f32[1, n, 8], f32[1, n, 8], f32[1, n, 8], i64[1, n], i64[1, n]) -> f32[1, n, 8] {
    ^bb0(%arg3: f32[]):
      %27 = ingot.constant(array<f64: 1.000000e+00>) : f32[]
      ingot.yield %arg3, %27 : f32[], f32[]
    }
    ```
  }];
  let options = [kTargetOption];
}

def SplitKeys : GraphPass<"split-keys"> {
  let summary = "Divides the keys of an attention with few rows among tasks";
  let description = [{
    In decoding, a few heads each read a long cache, which would leave most threads idle. So each
    row's range is cut into parts, as one more batch axis, and the parts' outputs are then weighed by
    their statistics. The number of parts follows from the sizes alone, so the result is the same on
    any number of threads.

    ```mlir
    func.func @predict(%q: !ingot.tensor<f32[2, 1, 8]>, %k: !ingot.tensor<f32[2, 4096, 8]>)
        -> !ingot.tensor<f32[2, 1, 8]> {
      %0 = ingot.attention output(%q, %k, %k) guard none
          : (f32[2, 1, 8], f32[2, 4096, 8], f32[2, 4096, 8]) -> f32[2, 1, 8] {
      ^bb0(%product: !ingot.tensor<f32[]>):
        %one = ingot.constant(array<f64: 1.0>) : f32[]
        ingot.yield %product, %one : f32[], f32[]
      }
      return %0 : !ingot.tensor<f32[2, 1, 8]>
    }
    ```

    `ingot-opt --split-keys | grep -E "attention|reduce" | sed 's/ : .* -> / : /'` gives:

    ```mlir
    %21 = ingot.attention output(%14, %16, %16, %12, %20) guard empty {ranged} : f32[2, 16, 1, 8] {
    %22 = ingot.attention statistics(%14, %16, %16, %12, %20) guard empty {ranged} : f32[2, 16, 1, 2] {
    %24 = ingot.reduce max %23 over [1] : f32[2, 1, 1]
    %39 = ingot.reduce add %38 over [1] : f32[2, 1, 1]
    %42 = ingot.reduce add %41 over [1] : f32[2, 1, 8]
    ```
  }];
  let options = [kTargetOption];
}
