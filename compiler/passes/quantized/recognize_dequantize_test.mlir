// RUN: ingot-opt %s --recognize-dequantize | FileCheck %s

// CHECK-LABEL: @by_column
// CHECK: ingot.dequantize {{.*}} -> f32[4, 1, 16]
func.func @by_column(%x: !ingot.tensor<f32[n, 16]>) -> !ingot.tensor<f32[n, 4]> {
  %0 = ingot.weight "bytes" : u8[16, 4]
  %1 = ingot.weight "scales" : f32[1, 4]
  %2 = ingot.map cast %0 : (u8[16, 4]) -> f32[16, 4]
  %3 = ingot.broadcast %1 : (f32[1, 4]) -> f32[16, 4]
  %4 = ingot.map mul %2, %3 : (f32[16, 4], f32[16, 4]) -> f32[16, 4]
  %5 = ingot.dot %x, %4 : (f32[n, 16], f32[16, 4]) -> f32[n, 4]
  return %5 : !ingot.tensor<f32[n, 4]>
}

// CHECK-LABEL: @by_row
// CHECK-NOT: ingot.dequantize
func.func @by_row(%x: !ingot.tensor<f32[n, 16]>) -> !ingot.tensor<f32[n, 4]> {
  %0 = ingot.weight "bytes" : u8[16, 4]
  %1 = ingot.weight "scales" : f32[16, 1]
  %2 = ingot.map cast %0 : (u8[16, 4]) -> f32[16, 4]
  %3 = ingot.broadcast %1 : (f32[16, 1]) -> f32[16, 4]
  %4 = ingot.map mul %2, %3 : (f32[16, 4], f32[16, 4]) -> f32[16, 4]
  %5 = ingot.dot %x, %4 : (f32[n, 16], f32[16, 4]) -> f32[n, 4]
  return %5 : !ingot.tensor<f32[n, 4]>
}
