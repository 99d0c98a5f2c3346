// The passes that choose how each contraction and reduction is computed on the target.

include "compiler/passes/graph_pass.td"

def MultiplyIntegers : GraphPass<"multiply-integers"> {
  let summary = "Multiplies quantised tensors as integers";
  let description = [{
    A quantised model gives its matmuls and convolutions in floats, between dequantised operands.
    This pass takes the scales out of the sum, which is then exact in i32.

    ```mlir
    func.func @predict(%q: !ingot.tensor<u8[2, 8]>) -> !ingot.tensor<f32[2, 4]> {
      %integers = ingot.weight "w" : i8[8, 4]
      %scales = ingot.weight "scale" : f32[1, 4]
      %0 = ingot.broadcast %scales : (f32[1, 4]) -> f32[8, 4]
      %1 = ingot.map cast %integers : (i8[8, 4]) -> f32[8, 4]
      %w = ingot.map mul %1, %0 : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
      %x = ingot.map cast %q : (u8[2, 8]) -> f32[2, 8]
      %2 = ingot.dot %x, %w : (f32[2, 8], f32[8, 4]) -> f32[2, 4]
      return %2 : !ingot.tensor<f32[2, 4]>
    }
    ```

    `ingot-opt --multiply-integers` gives:

    ```mlir
    func.func @predict(%arg0: u8[2, 8]) -> f32[2, 4] {
      %0 = ingot.weight "w" : i8[8, 4]
      %1 = ingot.weight "scale" : f32[1, 4]
      %2 = ingot.map cast %arg0 : (u8[2, 8]) -> i16[2, 8]
      %3 = ingot.map cast %0 : (i8[8, 4]) -> i16[8, 4]
      %4 = ingot.dot %2, %3 : (i16[2, 8], i16[8, 4]) -> i32[2, 4]
      %5 = ingot.map cast %4 : (i32[2, 4]) -> f32[2, 4]
      %6 = ingot.broadcast %1 : (f32[1, 4]) -> f32[2, 4]
      %7 = ingot.map mul %5, %6 : (f32[2, 4], f32[2, 4]) -> f32[2, 4]
      return %7 : f32[2, 4]
    }
    ```
  }];
  let options = [kTargetOption];
}

def Winograd : GraphPass<"winograd"> {
  let summary = "Computes 3x3 convolutions by Winograd's method";
  let description = [{
    The method takes up to four times fewer multiplications, but rounds differently. So the pass
    also builds a guard that finds the results for which that could matter, and the plain
    convolution computes those. The example leaves out all but the chief operations.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[1, 28, 28, 64]>) -> !ingot.tensor<f32[1, 28, 28, 64]> {
      %w = ingot.weight "w" : f32[3, 3, 64, 64]
      %0 = ingot.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] low [1, 1] high [1, 1]
          : (f32[1, 28, 28, 64], f32[3, 3, 64, 64]) -> f32[1, 28, 28, 64]
      return %0 : !ingot.tensor<f32[1, 28, 28, 64]>
    }
    ```

    `ingot-opt --winograd | grep -E "conv|tiles|dot|on_demand" | sed 's/ {[lm].*}//'` gives:

    ```mlir
    %131 = ingot.conv %arg0, %0 groups 1 strides [1, 1] dilations [1, 1] low [1, 1] high [1, 1] : (f32[1, 28, 28, 64], f32[3, 3, 64, 64]) -> f32[1, 28, 28, 64]
    %136 = ingot.map select %133, %131, %135 {on_demand} : (bool[1, 28, 28, 64], f32[1, 28, 28, 64], f32[1, 28, 28, 64]) -> f32[1, 28, 28, 64]
    %139 = ingot.to_tiles %138 : (f32[1, 3, 3, 4096]) -> f32[36, 1, 1, 1, 4096]
    %142 = ingot.to_tiles %arg0 : (f32[1, 28, 28, 64]) -> f32[36, 1, 7, 7, 64]
    %143 = ingot.dot %142, %141 : (f32[36, 1, 7, 7, 64], f32[36, 64, 64]) -> f32[36, 1, 7, 7, 64]
    %144 = ingot.from_tiles %143 : (f32[36, 1, 7, 7, 64]) -> f32[1, 28, 28, 64]
    ```
  }];
  let options = [kTargetOption];
}

def RecognizeAttention : GraphPass<"recognize-attention"> {
  let summary = "Makes one kernel of matmul, softmax and matmul";
  let description = [{
    As in flash attention, the scores then never leave the cache. Exporters scale, mask, cap and
    cast the scores and the probabilities in many ways, and none of those needs recognising.
    Whatever element-wise work lies between the three goes into the kernel as it is, so the result
    is that of the unfused graph, for fully masked rows too.

    ```mlir
    func.func @predict(%q: !ingot.tensor<f32[2, 5, 8]>, %k: !ingot.tensor<f32[2, 8, 5]>,
                       %v: !ingot.tensor<f32[2, 5, 8]>)
        -> !ingot.tensor<f32[2, 5, 8]> {
      %0 = ingot.dot %q, %k : (f32[2, 5, 8], f32[2, 8, 5]) -> f32[2, 5, 5]
      %1 = ingot.softmax %0 : (f32[2, 5, 5]) -> f32[2, 5, 5]
      %2 = ingot.dot %1, %v : (f32[2, 5, 5], f32[2, 5, 8]) -> f32[2, 5, 8]
      return %2 : !ingot.tensor<f32[2, 5, 8]>
    }
    ```

    `ingot-opt --recognize-attention` gives:

    ```mlir
    func.func @predict(%arg0: f32[2, 5, 8], %arg1: f32[2, 8, 5], %arg2: f32[2, 5, 8]) -> f32[2, 5, 8] {
      %0 = ingot.kernel attention(%arg0, %arg1, %arg2) : (f32[2, 5, 8], f32[2, 8, 5], f32[2, 5, 8]) -> f32[2, 5, 8] {
      ^bb0(%arg3: f32[2, 5, 8], %arg4: f32[2, 8, 5], %arg5: f32[2, 5, 8]):
        %1 = ingot.dot %arg3, %arg4 : (f32[2, 5, 8], f32[2, 8, 5]) -> f32[2, 5, 5]
        %2 = ingot.softmax %1 : (f32[2, 5, 5]) -> f32[2, 5, 5]
        %3 = ingot.dot %2, %arg5 : (f32[2, 5, 5], f32[2, 5, 8]) -> f32[2, 5, 8]
        ingot.yield %3 : f32[2, 5, 8]
      }
      return %0 : f32[2, 5, 8]
    }
    ```
  }];
}

def SplitReductions : GraphPass<"split-reductions"> {
  let summary = "Makes two kernels of a long reduction with few results";
  let description = [{
    Each result is the work of one task, or on a GPU of at most one thread block, so the first
    kernel computes partial results. On a GPU that lets every block read terms. On a CPU it matters
    most where the last axis is kept: a task then reads a few neighbouring rows, and not a thin
    column of all of them.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[131072]>) -> !ingot.tensor<f32[]> {
      %0 = ingot.reduce add %x over [0] : (f32[131072]) -> f32[]
      return %0 : !ingot.tensor<f32[]>
    }
    ```

    `ingot-opt --split-reductions=target=cuda:sm_90` gives:

    ```mlir
    func.func @predict(%arg0: f32[131072]) -> f32[] {
      %0 = ingot.reshape %arg0 : (f32[131072]) -> f32[16, 8192]
      %1 = ingot.reduce add %0 over [1] : (f32[16, 8192]) -> f32[16]
      %2 = ingot.reduce add %1 over [0] : (f32[16]) -> f32[]
      return %2 : f32[]
    }
    ```
  }];
  let options = [kTargetOption];
}

def PackOperands : GraphPass<"pack-operands"> {
  let summary = "Lays out the right-hand side of each contraction as its kernel reads it";
  let description = [{
    The target chooses the layout. A weight is packed once, in @prepare, and anything else by a
    kernel. `unpack` stands for the original tensor, so the contraction itself does not change.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[8, 5]>, %w: !ingot.tensor<f32[5, 128]>)
        -> !ingot.tensor<f32[8, 128]> {
      %0 = ingot.dot %x, %w : (f32[8, 5], f32[5, 128]) -> f32[8, 128]
      return %0 : !ingot.tensor<f32[8, 128]>
    }
    ```

    `ingot-opt --pack-operands` gives:

    ```mlir
    func.func @predict(%arg0: f32[8, 5], %arg1: f32[5, 128]) -> f32[8, 128] {
      %0 = ingot.pack %arg1 {batch_rank = 0 : i64, groups = 1 : i64, width = 64 : i64} : (f32[5, 128]) -> f32[1, 2, 5, 64]
      %1 = ingot.unpack %0 {batch_rank = 0 : i64} : (f32[1, 2, 5, 64]) -> f32[5, 128]
      %2 = ingot.dot %arg0, %1 : (f32[8, 5], f32[5, 128]) -> f32[8, 128]
      return %2 : f32[8, 128]
    }
    ```
  }];
  let options = [
    kTargetOption,
    Option<"keeps_quantized", "keep-quantized", "bool", "true",
           "Leaves quantised weights small, to be widened in registers">,
  ];
}

def HoistConstants : GraphPass<"hoist-constants"> {
  let summary = "Moves work on weights alone into @prepare";
  let description = [{
    This is how constants fold. @prepare runs once, at compile time, and its results are the weights
    that the other functions read.

    Scalars, broadcasts and `unpack` stay behind. They cost a kernel nothing, and their results
    would be larger than their operands, or in the wrong layout. So does the widening of quantised
    weights.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[4]>) -> !ingot.tensor<f32[4]> {
      %w = ingot.weight "w" : f32[4]
      %0 = ingot.map sqrt %w : (f32[4]) -> f32[4]
      %1 = ingot.map mul %x, %0 : (f32[4], f32[4]) -> f32[4]
      return %1 : !ingot.tensor<f32[4]>
    }
    ```

    `ingot-opt --hoist-constants` gives:

    ```mlir
    func.func @prepare() -> (f32[4] {ingot.name = "prepared.0"}) {
      %0 = ingot.weight "w" : f32[4]
      %1 = ingot.map sqrt %0 : (f32[4]) -> f32[4]
      return %1 : f32[4]
    }
    func.func @predict(%arg0: f32[4]) -> f32[4] {
      %0 = ingot.weight "prepared.0" : f32[4]
      %1 = ingot.map mul %arg0, %0 : (f32[4], f32[4]) -> f32[4]
      return %1 : f32[4]
    }
    ```
  }];
}
