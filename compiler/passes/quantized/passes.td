// The passes that compute with quantised tensors as they are stored.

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

def FoldRequantization : GraphPass<"fold-requantization"> {
  let summary = "Shortens the way from integers to the next layer's bytes";
  let description = [{
    Between two layers, a quantised model scales the sums, adds a bias, perhaps adds a residual, and
    divides by the next scale. With a short depth, that takes longer than the matmul. The pass folds
    the constants, so that each integer costs one multiply-add. A value that lies within rounding of
    halfway between two steps may then fall on the other one, as it may in ONNX Runtime's kernels.
    Max pooling takes the bytes themselves.

    ```mlir
    func.func @predict(%sums: !ingot.tensor<i32[n]>)
        -> !ingot.tensor<u8[n]> {
      %0 = ingot.constant(array<f64: 0.5>) : f32[1]
      %1 = ingot.constant(array<f64: 4.0>) : f32[1]
      %2 = ingot.broadcast %0 : (f32[1]) -> f32[n]
      %3 = ingot.broadcast %1 : (f32[1]) -> f32[n]
      %4 = ingot.map cast %sums : (i32[n]) -> f32[n]
      %5 = ingot.map mul %4, %2 : (f32[n], f32[n]) -> f32[n]
      %7 = ingot.map div %5, %3 : (f32[n], f32[n]) -> f32[n]
      %8 = ingot.map round %7 : (f32[n]) -> f32[n]
      %9 = ingot.map add %8, %3 : (f32[n], f32[n]) -> f32[n]
      %10 = ingot.map cast %9 : (f32[n]) -> u8[n]
      return %10 : !ingot.tensor<u8[n]>
    }
    ```

    `ingot-opt --fold-requantization | grep -E "map|constant"` gives:

    ```mlir
    %0 = ingot.constant(array<f64: 4.000000e+00>) : f32[]
    %1 = ingot.constant(array<f64: 1.250000e-01>) : f32[]
    %4 = ingot.map cast %arg0 : (i32[n]) -> f32[n]
    %5 = ingot.map mul %4, %3 : (f32[n], f32[n]) -> f32[n]
    %8 = ingot.map add %5, %7 : (f32[n], f32[n]) -> f32[n]
    %9 = ingot.map round %8 : (f32[n]) -> f32[n]
    %10 = ingot.map cast %9 : (f32[n]) -> u8[n]
    ```
  }];
}

def RecognizeDequantize : GraphPass<"recognize-dequantize"> {
  let summary = "Raises arithmetic on a matrix of bytes to a `dequantize`";
  let description = [{
    A model that quantises only its weights spells them as (bytes - zero) * scale, with a scale for
    each column or for each block of its rows. `MatMulNBits` and `--quantize` need no recognising,
    since they make a `dequantize` themselves.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[n, 16]>)
        -> !ingot.tensor<f32[n, 4]> {
      %0 = ingot.weight "bytes" : u8[16, 4]
      %1 = ingot.weight "scales" : f32[1, 4]
      %2 = ingot.map cast %0 : (u8[16, 4]) -> f32[16, 4]
      %3 = ingot.broadcast %1 : (f32[1, 4]) -> f32[16, 4]
      %4 = ingot.map mul %2, %3 : (f32[16, 4], f32[16, 4]) -> f32[16, 4]
      %5 = ingot.dot %x, %4 : (f32[n, 16], f32[16, 4]) -> f32[n, 4]
      return %5 : !ingot.tensor<f32[n, 4]>
    }
    ```

    `ingot-opt --recognize-dequantize | grep -E "dequantize|dot"` gives:

    ```mlir
    %11 = ingot.dequantize %5, %10, %8 {bits = 8 : i64} : (u8[4, 1, 16], f32[4, 1, 1], f32[4, 1, 1]) -> f32[4, 1, 16]
    %14 = ingot.dot %arg0, %13 : (f32[n, 16], f32[16, 4]) -> f32[n, 4]
    ```
  }];
}

def MultiplyQuantized : GraphPass<"multiply-quantized"> {
  let summary = "Keeps quantised matrices as small as they are stored";
  let description = [{
    On a CPU, a matmul with a `dequantize` becomes a `quantized_dot` on panels of the codes. Where the
    model or the user allows it and the processor has the instructions, the other side is quantised
    too, and the kernel multiplies integers. On a GPU the `dequantize` stays in the matmul's kernel.
    A CPU looks quantised embeddings up in such panels too, so that a head that is tied to them
    shares their memory.

    ```mlir
    func.func @predict(%x: !ingot.tensor<f32[n, 64]>)
        -> !ingot.tensor<f32[n, 32]> {
      %0 = ingot.weight "codes" : u8[32, 2, 16]
      %1 = ingot.weight "scales" : f32[32, 2, 1]
      %2 = ingot.weight "zeros" : u8[32, 2, 1]
      %3 = ingot.dequantize %0, %1, %2 {bits = 4, rounds_activations}
          : (u8[32, 2, 16], f32[32, 2, 1], u8[32, 2, 1]) -> f32[32, 2, 32]
      %4 = ingot.reshape %3 : (f32[32, 2, 32]) -> f32[32, 64]
      %5 = ingot.transpose %4 [1, 0] : (f32[32, 64]) -> f32[64, 32]
      %6 = ingot.dot %x, %5 : (f32[n, 64], f32[64, 32]) -> f32[n, 32]
      return %6 : !ingot.tensor<f32[n, 32]>
    }
    ```

    `ingot-opt --multiply-quantized | grep quantize` gives:

    ```mlir
    %4 = ingot.quantize %3 {bits = 4 : i64} : (f32[n, 2, 32]) -> i8[n, 2, 40]
    %13 = ingot.quantized_dot %4, %6, %9, %12 {bits = 4 : i64} : (i8[n, 2, 40], u8[1, 8, 32, 4], f32[1, 2, 32], u8[1, 2, 32]) -> f32[n, 32]
    ```
  }];
  let options = [
    kTargetOption,
    Option<"activations", "activations", "std::string", "",
           "int8 or float. Without it, each `dequantize` says which">,
  ];
}
