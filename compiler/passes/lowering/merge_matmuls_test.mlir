// RUN: ingot-opt %s --merge-matmuls | FileCheck %s

// CHECK-LABEL: @with_biases
// CHECK: ingot.dot {{.*}} -> f32[n, 8]
// CHECK-NOT: ingot.dot
// CHECK: ingot.map add {{.*}} -> f32[n, 8]
// CHECK-COUNT-2: ingot.slice
func.func @with_biases(%x: !ingot.tensor<f32[n, 8]>) -> (!ingot.tensor<f32[n, 4]>, !ingot.tensor<f32[n, 4]>) {
  %keys = ingot.weight "keys" : f32[8, 4]
  %values = ingot.weight "values" : f32[8, 4]
  %0 = ingot.weight "key_bias" : f32[1, 4]
  %1 = ingot.weight "value_bias" : f32[1, 4]
  %2 = ingot.dot %x, %keys : (f32[n, 8], f32[8, 4]) -> f32[n, 4]
  %3 = ingot.broadcast %0 : (f32[1, 4]) -> f32[n, 4]
  %4 = ingot.map add %2, %3 : (f32[n, 4], f32[n, 4]) -> f32[n, 4]
  %5 = ingot.dot %x, %values : (f32[n, 8], f32[8, 4]) -> f32[n, 4]
  %6 = ingot.broadcast %1 : (f32[1, 4]) -> f32[n, 4]
  %7 = ingot.map add %5, %6 : (f32[n, 4], f32[n, 4]) -> f32[n, 4]
  return %4, %7 : !ingot.tensor<f32[n, 4]>, !ingot.tensor<f32[n, 4]>
}

// Joining these would take a copy in each call.
// CHECK-LABEL: @not_weights
// CHECK-COUNT-2: ingot.dot
func.func @not_weights(%x: !ingot.tensor<f32[n, 8]>, %a: !ingot.tensor<f32[8, 4]>, %b: !ingot.tensor<f32[8, 4]>)
    -> (!ingot.tensor<f32[n, 4]>, !ingot.tensor<f32[n, 4]>) {
  %0 = ingot.dot %x, %a : (f32[n, 8], f32[8, 4]) -> f32[n, 4]
  %1 = ingot.dot %x, %b : (f32[n, 8], f32[8, 4]) -> f32[n, 4]
  return %0, %1 : !ingot.tensor<f32[n, 4]>, !ingot.tensor<f32[n, 4]>
}
