// RUN: ingot-opt %s --multiply-quantized | FileCheck %s --check-prefix=FLOAT
// RUN: ingot-opt %s --multiply-quantized=activations=int8 | FileCheck %s --check-prefix=INT8
// RUN: ingot-opt %s --multiply-quantized=target=cuda:sm_90 | FileCheck %s --check-prefix=CUDA

// FLOAT: ingot.quantized_dot %arg0,
// INT8: %[[BYTES:.*]] = ingot.quantize {{.*}} -> i8[n, 2, 40]
// INT8: ingot.quantized_dot %[[BYTES]],
// CUDA: ingot.dequantize {{.*}}widens
// CUDA: ingot.dot
func.func @predict(%x: !ingot.tensor<f32[n, 64]>) -> !ingot.tensor<f32[n, 32]> {
  %0 = ingot.weight "codes" : u8[32, 2, 16]
  %1 = ingot.weight "scales" : f32[32, 2, 1]
  %2 = ingot.weight "zeros" : u8[32, 2, 1]
  %3 = ingot.dequantize %0, %1, %2 {bits = 4} : (u8[32, 2, 16], f32[32, 2, 1], u8[32, 2, 1]) -> f32[32, 2, 32]
  %4 = ingot.reshape %3 : (f32[32, 2, 32]) -> f32[32, 64]
  %5 = ingot.transpose %4 [1, 0] : (f32[32, 64]) -> f32[64, 32]
  %6 = ingot.dot %x, %5 : (f32[n, 64], f32[64, 32]) -> f32[n, 32]
  return %6 : !ingot.tensor<f32[n, 32]>
}
