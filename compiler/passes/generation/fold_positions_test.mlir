// Masks and positions fold where the sizes' bounds decide them, and only there.
//
// RUN: ingot-opt %s --fold-positions | FileCheck %s

// CHECK-LABEL: @predict
// CHECK-NOT: ingot.reduce
// CHECK: ingot.dim <[past + 1]>
// CHECK-NOT: ingot.reduce
func.func @predict(%cache: !ingot.tensor<f32[past]>) -> !ingot.tensor<i64[]> {
  %one = ingot.constant(array<i64: 1>) : i64[1]
  %mask = ingot.broadcast %one : (i64[1]) -> i64[past + 1]
  %length = ingot.reduce add %mask over [0] : (i64[past + 1]) -> i64[]
  return %length : !ingot.tensor<i64[]>
}

// CHECK-LABEL: @counts
// CHECK: ingot.iota
// CHECK-NOT: ingot.scan
func.func @counts(%cache: !ingot.tensor<f32[past]>) -> !ingot.tensor<i64[past + 1]> {
  %one = ingot.constant(array<i64: 1>) : i64[1]
  %mask = ingot.broadcast %one : (i64[1]) -> i64[past + 1]
  %positions = ingot.scan add %mask : (i64[past + 1]) -> i64[past + 1]
  return %positions : !ingot.tensor<i64[past + 1]>
}

// A sliding window hides some keys and not others.
// CHECK-LABEL: @window
// CHECK: ingot.map less
func.func @window(%cache: !ingot.tensor<f32[past]>) -> !ingot.tensor<bool[past + 1]> {
  %keys = ingot.iota : i64[past + 1]
  %0 = ingot.dim <[past - 8]> : i64[]
  %1 = ingot.reshape %0 : (i64[]) -> i64[1]
  %first = ingot.broadcast %1 : (i64[1]) -> i64[past + 1]
  %mask = ingot.map less %first, %keys : (i64[past + 1], i64[past + 1]) -> bool[past + 1]
  return %mask : !ingot.tensor<bool[past + 1]>
}
