// Scales leave the sum, unless they change along it.
//
// RUN: ingot-opt %s --multiply-integers | FileCheck %s

// CHECK-LABEL: @by_column
// CHECK: %[[SUMS:.*]] = ingot.dot {{.*}} : (i16[n, 8], i16[8, 4]) -> i32[n, 4]
// CHECK: %[[REAL:.*]] = ingot.map cast %[[SUMS]]
// CHECK: ingot.map mul %[[REAL]]
func.func @by_column(%q: !ingot.tensor<u8[n, 8]>) -> !ingot.tensor<f32[n, 4]> {
  %integers = ingot.weight "w" : i8[8, 4]
  %row = ingot.weight "scale" : f32[1, 4]
  %scale = ingot.broadcast %row : (f32[1, 4]) -> f32[8, 4]
  %wide = ingot.map cast %integers : (i8[8, 4]) -> f32[8, 4]
  %w = ingot.map mul %wide, %scale : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
  %x = ingot.map cast %q : (u8[n, 8]) -> f32[n, 8]
  %0 = ingot.dot %x, %w : (f32[n, 8], f32[8, 4]) -> f32[n, 4]
  return %0 : !ingot.tensor<f32[n, 4]>
}

// CHECK-LABEL: @by_row
// CHECK: ingot.dot {{.*}} : (f32[n, 4], f32[4, 4]) -> f32[n, 4]
func.func @by_row(%q: !ingot.tensor<u8[n, 4]>) -> !ingot.tensor<f32[n, 4]> {
  %integers = ingot.weight "w" : i8[4, 4]
  %column = ingot.weight "scale" : f32[4, 1]
  %scale = ingot.broadcast %column : (f32[4, 1]) -> f32[4, 4]
  %wide = ingot.map cast %integers : (i8[4, 4]) -> f32[4, 4]
  %w = ingot.map mul %wide, %scale : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  %x = ingot.map cast %q : (u8[n, 4]) -> f32[n, 4]
  %0 = ingot.dot %x, %w : (f32[n, 4], f32[4, 4]) -> f32[n, 4]
  return %0 : !ingot.tensor<f32[n, 4]>
}
