// Only constant matrices are rounded, and only if their rows come in whole blocks.
//
// RUN: ingot-opt %s --quantize-weights=bits=8 | FileCheck %s --check-prefixes=CHECK,INT8
// RUN: ingot-opt %s --quantize-weights=bits=4 | FileCheck %s --check-prefixes=CHECK,INT4
// RUN: not ingot-opt %s --quantize-weights=bits=3 2>&1 | FileCheck %s --check-prefix=REFUSED
// REFUSED: 4 or 8 bits

// CHECK-LABEL: @weight
// INT8: ingot.dequantize {{.*}} {bits = 8 : i64} : (u8[4, 1, 64], f32[4, 1, 1],
// INT4: ingot.dequantize {{.*}} {bits = 4 : i64} : (u8[4, 2, 16], f32[4, 2, 1],
// CHECK: ingot.dot %arg0
func.func @weight(%x: !ingot.tensor<f32[1, 64]>) -> !ingot.tensor<f32[1, 4]> {
  %w = ingot.weight "w" : f32[64, 4]
  %0 = ingot.dot %x, %w : (f32[1, 64], f32[64, 4]) -> f32[1, 4]
  return %0 : !ingot.tensor<f32[1, 4]>
}

// CHECK-LABEL: @left_alone
// CHECK-NOT: ingot.map
func.func @left_alone(%x: !ingot.tensor<f32[1, 64]>, %y: !ingot.tensor<f32[64, 5]>)
    -> !ingot.tensor<f32[1, 4]> {
  %w = ingot.weight "w" : f32[5, 4]
  %0 = ingot.dot %x, %y : (f32[1, 64], f32[64, 5]) -> f32[1, 5]
  %1 = ingot.dot %0, %w : (f32[1, 5], f32[5, 4]) -> f32[1, 4]
  return %1 : !ingot.tensor<f32[1, 4]>
}
