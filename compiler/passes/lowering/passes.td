// The passes that choose how each contraction and reduction is computed on the target.

include "compiler/passes/graph_pass.td"

def MergeMatmuls : GraphPass<"merge-matmuls"> {
  let summary = "Makes one matmul of neighbours that have one left-hand side";
  let description = [{
    Such are the projections of queries, keys and values, and the gate and the up projection of an
    MLP. Their weights lie side by side, and so do the biases and scales of the steps that follow all
    of them alike. One launch then does the work of several, and reads the left-hand side once.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[n, 8]>)
        -> (!ingot.tensor<f32[n, 4]>, !ingot.tensor<f32[n, 2]>) {
      %0 = ingot.weight "gate" : f32[8, 4]
      %1 = ingot.weight "up" : f32[8, 2]
      %2 = ingot.dot %x, %0 : (f32[n, 8], f32[8, 4]) -> f32[n, 4]
      %3 = ingot.dot %x, %1 : (f32[n, 8], f32[8, 2]) -> f32[n, 2]
      return %2, %3 : !ingot.tensor<f32[n, 4]>, !ingot.tensor<f32[n, 2]>
    }
    ```

    `ingot-opt --merge-matmuls` gives:

    ```mlir
    func.func @predict(%arg0: f32[n, 8]) -> (f32[n, 4], f32[n, 2]) {
      %0 = ingot.weight "gate" : f32[8, 4]
      %1 = ingot.weight "up" : f32[8, 2]
      %2 = ingot.concat %0, %1 along 1 : (f32[8, 4], f32[8, 2]) -> f32[8, 6]
      %3 = ingot.dot %arg0, %2 : (f32[n, 8], f32[8, 6]) -> f32[n, 6]
      %4 = ingot.slice %3 from <[0, 0]> by [1, 1] : (f32[n, 6]) -> f32[n, 4]
      %5 = ingot.slice %3 from <[0, 4]> by [1, 1] : (f32[n, 6]) -> f32[n, 2]
      return %4, %5 : f32[n, 4], f32[n, 2]
    }
    ```
  }];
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

def SplitReductions : GraphPass<"split-reductions"> {
  let summary = "Makes two kernels of a long reduction with few results";
  let description = [{
    Each result is the work of one task on a CPU, so the first kernel computes partial results. It
    matters most where the last axis is kept: a task then reads a few neighbouring rows, and not a
    thin column of all of them.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[131072]>) -> !ingot.tensor<f32[]> {
      %0 = ingot.reduce add %x over [0] : (f32[131072]) -> f32[]
      return %0 : !ingot.tensor<f32[]>
    }
    ```

    `ingot-opt --split-reductions` gives:

    ```mlir
    func.func @predict(%arg0: f32[131072]) -> f32[] {
      %0 = ingot.reshape %arg0 : (f32[131072]) -> f32[8, 16384]
      %1 = ingot.reduce add %0 over [1] : (f32[8, 16384]) -> f32[8]
      %2 = ingot.reduce add %1 over [0] : (f32[8]) -> f32[]
      return %2 : f32[]
    }
    ```
  }];
}

def SplitWindows : GraphPass<"split-windows"> {
  let summary = "Computes a large pool one axis at a time";
  let description = [{
    Overlapping windows then share their work, so a window of k by k takes 2k steps. On an image of
    very few channels, each axis becomes element-wise work on shifted copies, which fills a vector.
    So it does on a channels-first image that nothing else needs transposed.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[1, 20, 20, 64]>) -> !ingot.tensor<f32[1, 12, 12, 64]> {
      %0 = ingot.pool max %x sizes [9, 9] strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0]
          : (f32[1, 20, 20, 64]) -> f32[1, 12, 12, 64]
      return %0 : !ingot.tensor<f32[1, 12, 12, 64]>
    }
    ```

    `ingot-opt --split-windows` gives:

    ```mlir
    func.func @predict(%arg0: f32[1, 20, 20, 64]) -> f32[1, 12, 12, 64] {
      %0 = ingot.pool max %arg0 sizes [9, 1] strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0] : (f32[1, 20, 20, 64]) -> f32[1, 12, 20, 64]
      %1 = ingot.pool max %0 sizes [1, 9] strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0] : (f32[1, 12, 20, 64]) -> f32[1, 12, 12, 64]
      return %1 : f32[1, 12, 12, 64]
    }
    ```
  }];
}

def PadWidths : GraphPass<"pad-widths"> {
  let summary = "Pads the rows of a large contraction's operands and result to multiples of 16 bytes";
  let description = [{
    cuBLASLt and cuDNN reach their speed on the tensor cores only with such rows. A vocabulary of
    50,257 words and an image of three channels are the usual cases. A weight is padded once, in
    @prepare, and whoever reads the result takes its slice as a view.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f16[512, 768]>, %w: !ingot.tensor<f16[768, 1001]>)
        -> !ingot.tensor<f16[512, 1001]> {
      %0 = ingot.dot %x, %w : (f16[512, 768], f16[768, 1001]) -> f16[512, 1001]
      return %0 : !ingot.tensor<f16[512, 1001]>
    }
    ```

    `ingot-opt --pad-widths` gives:

    ```mlir
    func.func @predict(%arg0: f16[512, 768], %arg1: f16[768, 1001]) -> f16[512, 1001] {
      %0 = ingot.constant(array<f64: 0.000000e+00>) : f16[]
      %1 = ingot.pad %arg1, %0 low <[0, 0]> high <[0, 7]> : (f16[768, 1001], f16[]) -> f16[768, 1008]
      %2 = ingot.dot %arg0, %1 : (f16[512, 768], f16[768, 1008]) -> f16[512, 1008]
      %3 = ingot.slice %2 from <[0, 0]> by [1, 1] : (f16[512, 1008]) -> f16[512, 1001]
      return %3 : f16[512, 1001]
    }
    ```
  }];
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
  let options = [kTargetOption];
}

def HoistConstants : GraphPass<"hoist-constants"> {
  let summary = "Moves work on weights alone into @prepare";
  let description = [{
    This is how constants fold. @prepare runs once, at compile time, and its results are the weights
    that the other functions read.

    Scalars, broadcasts, `iota` and `unpack` stay behind. They cost a kernel nothing, and their results
    would be larger than their operands, or in the wrong layout. So do large masks, and a `dequantize`
    that a matmul's kernel is to compute.

    A matmul whose weights are one row of a stack, such as an expert's, gets that row of a prepared stack.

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
