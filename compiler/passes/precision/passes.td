// The passes that carry out --quantize and --precision.

include "compiler/passes/graph_pass.td"

def FoldBatchNorm : GraphPass<"fold-batch-norm"> {
  let summary = "Folds a constant scale into the weights before it";
  let description = [{
    Rewrites `(conv(x, w) + b) * scale + shift` as `conv(x, w * scale) + (b * scale + shift)`, and
    likewise for a matmul. Batch norm arrives in this form. The new constants are computed once, in
    @prepare.

    The two forms differ by more than rounding if a scale is infinite or takes a weight out of
    range, and a pass may not look at the values. So the pipeline has this pass only under a
    `--precision` below f32, where it spares the sums several coarse roundings. Otherwise the scale
    stays in the epilogue.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[8, 3]>) -> !ingot.tensor<f32[8, 4]> {
      %w = ingot.weight "w" : f32[3, 4]
      %scale = ingot.weight "scale" : f32[1, 4]
      %0 = ingot.dot %x, %w : (f32[8, 3], f32[3, 4]) -> f32[8, 4]
      %1 = ingot.broadcast %scale : (f32[1, 4]) -> f32[8, 4]
      %2 = ingot.map mul %0, %1 : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
      return %2 : !ingot.tensor<f32[8, 4]>
    }
    ```

    `ingot-opt --fold-batch-norm` gives:

    ```mlir
    func.func @predict(%arg0: f32[8, 3]) -> f32[8, 4] {
      %0 = ingot.weight "w" : f32[3, 4]
      %1 = ingot.weight "scale" : f32[1, 4]
      %2 = ingot.broadcast %1 : (f32[1, 4]) -> f32[3, 4]
      %3 = ingot.map mul %0, %2 : (f32[3, 4], f32[3, 4]) -> f32[3, 4]
      %4 = ingot.dot %arg0, %3 : (f32[8, 3], f32[3, 4]) -> f32[8, 4]
      return %4 : f32[8, 4]
    }
    ```
  }];
}

def QuantizeWeights : GraphPass<"quantize-weights"> {
  let summary = "Rounds the weights of matmuls to integers";
  let description = [{
    Carries out `--quantize`. Each constant matrix gets the form in which a quantised model would
    bring it, and activations stay as they are. With 8 bits, a column has one scale. With 4, each 32
    rows of it have a scale and a zero point.

    A generation bundle follows llama.cpp's Q4_0 instead. Blocks have no zero point, the embeddings
    and the head always get 8 bits, and activations are rounded too.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[1, 32]>) -> !ingot.tensor<f32[1, 4]> {
      %w = ingot.weight "w" : f32[32, 4]
      %0 = ingot.dot %x, %w : (f32[1, 32], f32[32, 4]) -> f32[1, 4]
      return %0 : !ingot.tensor<f32[1, 4]>
    }
    ```

    `ingot-opt --quantize-weights=bits=8 | grep -A9 round` gives:

    ```mlir
    %26 = ingot.map round %25 : (f32[4, 1, 32]) -> f32[4, 1, 32]
    %27 = ingot.constant(array<f64: 1.280000e+02>) : f32[]
    %28 = ingot.reshape %27 : (f32[]) -> f32[1, 1, 1]
    %29 = ingot.broadcast %28 : (f32[1, 1, 1]) -> f32[4, 1, 32]
    %30 = ingot.map add %26, %29 : (f32[4, 1, 32], f32[4, 1, 32]) -> f32[4, 1, 32]
    %31 = ingot.map cast %30 : (f32[4, 1, 32]) -> u8[4, 1, 32]
    %32 = ingot.constant(array<i64: 128>) : u8[]
    %33 = ingot.reshape %32 : (u8[]) -> u8[1, 1, 1]
    %34 = ingot.broadcast %33 : (u8[1, 1, 1]) -> u8[4, 1, 1]
    %35 = ingot.dequantize %31, %23, %34 {bits = 8 : i64} : (u8[4, 1, 32], f32[4, 1, 1], u8[4, 1, 1]) -> f32[4, 1, 32]
    ```
  }];
  let options = [
    Option<"bits", "bits", "int64_t", "8",
           "8 or 4">,
  ];
}

def LowerPrecision : GraphPass<"lower-precision"> {
  let summary = "Runs matmuls and convolutions in f16 or bf16";
  let description = [{
    Carries out `--precision f16` and `bf16`. Inputs and outputs keep their types.

    Matmuls and convolutions of f32 take their operands in the half type. Their results stay in it
    for as long as the operations that follow cannot leave its range: sums, activations, moves and
    normalisations. Anything else, such as a power, a quotient or a sum over an axis, is computed in
    f32. So is everything that no matmul leads to, such as the making of a mask. A state that is read
    only in the half type, such as a KV cache, is stored in it.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[8, 3]>, %w: !ingot.tensor<f32[3, 4]>)
        -> !ingot.tensor<f32[8, 4]> {
      %0 = ingot.dot %x, %w : (f32[8, 3], f32[3, 4]) -> f32[8, 4]
      %1 = ingot.map tanh %0 : (f32[8, 4]) -> f32[8, 4]
      %2 = ingot.map exp %1 : (f32[8, 4]) -> f32[8, 4]
      return %2 : !ingot.tensor<f32[8, 4]>
    }
    ```

    `ingot-opt --lower-precision=type=f16` gives:

    ```mlir
    func.func @predict(%arg0: f32[8, 3], %arg1: f32[3, 4]) -> f32[8, 4] {
      %0 = ingot.map cast %arg0 : (f32[8, 3]) -> f16[8, 3]
      %1 = ingot.map cast %arg1 : (f32[3, 4]) -> f16[3, 4]
      %2 = ingot.dot %0, %1 : (f16[8, 3], f16[3, 4]) -> f16[8, 4]
      %3 = ingot.map tanh %2 : (f16[8, 4]) -> f16[8, 4]
      %4 = ingot.map cast %3 : (f16[8, 4]) -> f32[8, 4]
      %5 = ingot.map exp %4 : (f32[8, 4]) -> f32[8, 4]
      return %5 : f32[8, 4]
    }
    ```
  }];
  let options = [
    Option<"half", "type", "::ingot::ElementType", "::ingot::ElementType::kF16",
           "The half type", [{::llvm::cl::values(
             clEnumValN(::ingot::ElementType::kF16, "f16", "IEEE half precision"),
             clEnumValN(::ingot::ElementType::kBF16, "bf16", "bfloat16"))}]>,
    kTargetOption,
  ];
}
