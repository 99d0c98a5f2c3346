// A kernel takes in what produces its operands, unless that would repeat work.
//
// RUN: ingot-opt %s --fuse-producers | FileCheck %s
// RUN: ingot-opt %s --fuse-producers=optimize=false | FileCheck %s --check-prefix=O0

// CHECK-LABEL: @chain
// CHECK-NEXT: ingot.kernel reduction(%arg0) {stop = "the result is an output"}
// CHECK: ingot.map exp
// CHECK-NEXT: ingot.transpose
// CHECK-NEXT: ingot.reduce
// O0-LABEL: @chain
// O0-COUNT-2: ingot.kernel loop
// O0: ingot.kernel reduction
// O0-LABEL: @only_views_are_copied
func.func @chain(%x: !ingot.tensor<f32[n, 8]>) -> !ingot.tensor<f32[8]> {
  %0 = ingot.map exp %x : (f32[n, 8]) -> f32[n, 8]
  %1 = ingot.transpose %0 [1, 0] : (f32[n, 8]) -> f32[8, n]
  %2 = ingot.reduce add %1 over [1] : (f32[8, n]) -> f32[8]
  return %2 : !ingot.tensor<f32[8]>
}

// CHECK-LABEL: @only_views_are_copied
// CHECK: stop = "the result has several readers"
// CHECK: ingot.map exp
// CHECK-NEXT: ingot.yield
// CHECK: ingot.slice
// CHECK-NEXT: ingot.map neg
// CHECK: ingot.slice
// CHECK-NEXT: ingot.map abs
func.func @only_views_are_copied(%x: !ingot.tensor<f32[8]>)
    -> (!ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>) {
  %0 = ingot.map exp %x : (f32[8]) -> f32[8]
  %1 = ingot.slice %0 from <[0]> by [2] : (f32[8]) -> f32[4]
  %2 = ingot.map neg %1 : (f32[4]) -> f32[4]
  %3 = ingot.map abs %1 : (f32[4]) -> f32[4]
  return %2, %3 : !ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>
}

// CHECK-LABEL: @broadcast_would_repeat_work
// CHECK: stop = "its reader uses an element more than once"
// CHECK: ingot.map exp
// CHECK-NEXT: ingot.yield
// CHECK: ingot.broadcast
// CHECK-NEXT: ingot.map add
func.func @broadcast_would_repeat_work(%x: !ingot.tensor<f32[n, 8]>,
                                       %row: !ingot.tensor<f32[1, 8]>)
    -> !ingot.tensor<f32[n, 8]> {
  %0 = ingot.map exp %row : (f32[1, 8]) -> f32[1, 8]
  %1 = ingot.broadcast %0 : (f32[1, 8]) -> f32[n, 8]
  %2 = ingot.map add %x, %1 : (f32[n, 8], f32[n, 8]) -> f32[n, 8]
  return %2 : !ingot.tensor<f32[n, 8]>
}

// CHECK-LABEL: @channels_stay_side_by_side
// CHECK: stop = "its reader needs evenly spaced elements in memory"
// CHECK: ingot.transpose
// CHECK-NEXT: ingot.yield
// CHECK: ingot.kernel window
// CHECK: ingot.slice
// CHECK-NEXT: ingot.pool
func.func @channels_stay_side_by_side(%x: !ingot.tensor<f32[1, 4, 8]>)
    -> !ingot.tensor<f32[1, 5, 4]> {
  %0 = ingot.transpose %x [0, 2, 1] : (f32[1, 4, 8]) -> f32[1, 8, 4]
  %1 = ingot.slice %0 from <[0, 2, 0]> by [1, 1, 1] : (f32[1, 8, 4]) -> f32[1, 6, 4]
  %2 = ingot.pool max %1 sizes [2] strides [1] dilations [1] low [0] high [0]
      : (f32[1, 6, 4]) -> f32[1, 5, 4]
  return %2 : !ingot.tensor<f32[1, 5, 4]>
}

// CHECK-LABEL: @reshape_needs_no_kernel
// CHECK-NEXT: ingot.reshape
func.func @reshape_needs_no_kernel(%x: !ingot.tensor<f32[n, 8]>) -> !ingot.tensor<f32[8*n]> {
  %0 = ingot.reshape %x : (f32[n, 8]) -> f32[8*n]
  return %0 : !ingot.tensor<f32[8*n]>
}
