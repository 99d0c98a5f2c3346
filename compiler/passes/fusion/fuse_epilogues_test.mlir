// An anchor takes the work that follows it, and records why it takes no more.
//
// RUN: ingot-opt %s --fuse-epilogues | FileCheck %s

// CHECK-LABEL: @fork_and_join
// CHECK-NEXT: ingot.kernel contraction({{.*}}) {stop = "the result is an output"}
// CHECK: ingot.dot
// CHECK-NEXT: ingot.map sigmoid
// CHECK-NEXT: ingot.map mul
// CHECK-NEXT: ingot.reshape
// CHECK-NEXT: ingot.transpose
// CHECK-NEXT: ingot.yield
func.func @fork_and_join(%x: !ingot.tensor<f32[6, 4]>, %w: !ingot.tensor<f32[4, 8]>)
    -> !ingot.tensor<f32[3, 2, 8]> {
  %0 = ingot.dot %x, %w : (f32[6, 4], f32[4, 8]) -> f32[6, 8]
  %1 = ingot.map sigmoid %0 : (f32[6, 8]) -> f32[6, 8]
  %2 = ingot.map mul %0, %1 : (f32[6, 8], f32[6, 8]) -> f32[6, 8]
  %3 = ingot.reshape %2 : (f32[6, 8]) -> f32[2, 3, 8]
  %4 = ingot.transpose %3 [1, 0, 2] : (f32[2, 3, 8]) -> f32[3, 2, 8]
  return %4 : !ingot.tensor<f32[3, 2, 8]>
}

// CHECK-LABEL: @fork_that_never_joins
// CHECK: ingot.softmax
// CHECK-NEXT: ingot.yield
func.func @fork_that_never_joins(%x: !ingot.tensor<f32[8]>)
    -> (!ingot.tensor<f32[8]>, !ingot.tensor<f32[8]>) {
  %0 = ingot.softmax %x : (f32[8]) -> f32[8]
  %1 = ingot.map neg %0 : (f32[8]) -> f32[8]
  %2 = ingot.map exp %0 : (f32[8]) -> f32[8]
  return %1, %2 : !ingot.tensor<f32[8]>, !ingot.tensor<f32[8]>
}

// CHECK-LABEL: @the_later_anchor_takes_a_sum
// CHECK: ingot.softmax
// CHECK-NEXT: ingot.yield
// CHECK: ingot.scan
// CHECK-NEXT: ingot.map add
func.func @the_later_anchor_takes_a_sum(%x: !ingot.tensor<f32[8]>) -> !ingot.tensor<f32[8]> {
  %0 = ingot.softmax %x : (f32[8]) -> f32[8]
  %1 = ingot.scan max %x : (f32[8]) -> f32[8]
  %2 = ingot.map add %0, %1 : (f32[8], f32[8]) -> f32[8]
  return %2 : !ingot.tensor<f32[8]>
}

// CHECK-LABEL: @transposed_columns
// CHECK-NEXT: stop = "a transpose would scatter the stores"
func.func @transposed_columns(%x: !ingot.tensor<f32[6, 8]>) -> !ingot.tensor<f32[8, 6]> {
  %0 = ingot.softmax %x : (f32[6, 8]) -> f32[6, 8]
  %1 = ingot.transpose %0 [1, 0] : (f32[6, 8]) -> f32[8, 6]
  return %1 : !ingot.tensor<f32[8, 6]>
}

// CHECK-LABEL: @sliced
// CHECK-NEXT: stop = "a slice does not use each element once"
func.func @sliced(%x: !ingot.tensor<f32[8]>) -> !ingot.tensor<f32[4]> {
  %0 = ingot.softmax %x : (f32[8]) -> f32[8]
  %1 = ingot.slice %0 from <[0]> by [2] : (f32[8]) -> f32[4]
  return %1 : !ingot.tensor<f32[4]>
}

// CHECK-LABEL: @two_elements_meet
// CHECK-NEXT: stop = "a user combines different elements of the result"
func.func @two_elements_meet(%x: !ingot.tensor<f32[3, 3, 8]>) -> !ingot.tensor<f32[3, 3, 8]> {
  %0 = ingot.softmax %x : (f32[3, 3, 8]) -> f32[3, 3, 8]
  %1 = ingot.transpose %0 [1, 0, 2] : (f32[3, 3, 8]) -> f32[3, 3, 8]
  %2 = ingot.map add %0, %1 : (f32[3, 3, 8], f32[3, 3, 8]) -> f32[3, 3, 8]
  return %2 : !ingot.tensor<f32[3, 3, 8]>
}

// CHECK-LABEL: @stops_at_bytes
// CHECK: ingot.kernel contraction{{.*}} "its readers widen the bytes"{{.*}} -> u8[8, 8]
func.func @stops_at_bytes(%x: !ingot.tensor<f32[8, 8]>) -> !ingot.tensor<f32[8, 8]> {
  %0 = ingot.dot %x, %x : (f32[8, 8], f32[8, 8]) -> f32[8, 8]
  %1 = ingot.map cast %0 : (f32[8, 8]) -> u8[8, 8]
  %2 = ingot.map cast %1 : (u8[8, 8]) -> f32[8, 8]
  %3 = ingot.softmax %x : (f32[8, 8]) -> f32[8, 8]
  %4 = ingot.map add %2, %3 : (f32[8, 8], f32[8, 8]) -> f32[8, 8]
  return %4 : !ingot.tensor<f32[8, 8]>
}
