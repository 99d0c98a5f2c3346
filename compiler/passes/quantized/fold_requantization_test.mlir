// RUN: ingot-opt %s --fold-requantization | FileCheck %s

// CHECK-LABEL: @of_sums
// CHECK-NOT: ingot.map div
// CHECK: ingot.map add
// CHECK-NEXT: ingot.map round
// CHECK-NEXT: ingot.map cast
func.func @of_sums(%x: !ingot.tensor<i32[n]>) -> !ingot.tensor<u8[n]> {
  %0 = ingot.constant(array<f64: 4.0>) : f32[1]
  %four = ingot.broadcast %0 : (f32[1]) -> f32[n]
  %1 = ingot.map cast %x : (i32[n]) -> f32[n]
  %2 = ingot.map div %1, %four : (f32[n], f32[n]) -> f32[n]
  %3 = ingot.map round %2 : (f32[n]) -> f32[n]
  %4 = ingot.map add %3, %four : (f32[n], f32[n]) -> f32[n]
  %5 = ingot.map cast %4 : (f32[n]) -> u8[n]
  return %5 : !ingot.tensor<u8[n]>
}

// Here the division's rounding is all that decides a tie, so it stays.
// CHECK-LABEL: @of_floats
// CHECK: ingot.map div
func.func @of_floats(%x: !ingot.tensor<f32[n]>) -> !ingot.tensor<u8[n]> {
  %0 = ingot.constant(array<f64: 4.0>) : f32[1]
  %four = ingot.broadcast %0 : (f32[1]) -> f32[n]
  %1 = ingot.map exp %x : (f32[n]) -> f32[n]
  %2 = ingot.map div %1, %four : (f32[n], f32[n]) -> f32[n]
  %3 = ingot.map round %2 : (f32[n]) -> f32[n]
  %4 = ingot.map add %3, %four : (f32[n], f32[n]) -> f32[n]
  %5 = ingot.map cast %4 : (f32[n]) -> u8[n]
  return %5 : !ingot.tensor<u8[n]>
}

// CHECK-LABEL: @pool
// CHECK: ingot.pool max %arg0 {{.*}} -> u8[1, 4, 16]
func.func @pool(%x: !ingot.tensor<u8[1, 8, 16]>) -> !ingot.tensor<f32[1, 4, 16]> {
  %0 = ingot.constant(array<f64: 0.5>) : f32[1, 1, 1]
  %scale = ingot.broadcast %0 : (f32[1, 1, 1]) -> f32[1, 8, 16]
  %1 = ingot.map cast %x : (u8[1, 8, 16]) -> f32[1, 8, 16]
  %2 = ingot.map mul %1, %scale : (f32[1, 8, 16], f32[1, 8, 16]) -> f32[1, 8, 16]
  %3 = ingot.pool max %2 sizes [2] strides [2] dilations [1] low [0] high [0] : (f32[1, 8, 16]) -> f32[1, 4, 16]
  return %3 : !ingot.tensor<f32[1, 4, 16]>
}
