// A result lives until its last reader, and rests on those that are alive with it.
//
// RUN: ingot-opt %s --fuse-producers --plan-memory | FileCheck %s

// CHECK-LABEL: @chain
// CHECK: #ingot.buffer<0 to 1 above []>
// CHECK: #ingot.buffer<1 to 2 above [0, 2]>
// CHECK: #ingot.buffer<2 to 3 above []>
func.func @chain(%x: !ingot.tensor<f32[n]>) -> !ingot.tensor<f32[n]> {
  %0 = ingot.softmax %x : (f32[n]) -> f32[n]
  %1 = ingot.softmax %0 : (f32[n]) -> f32[n]
  %2 = ingot.softmax %1 : (f32[n]) -> f32[n]
  return %2 : !ingot.tensor<f32[n]>
}

// CHECK-LABEL: @an_output_lives_through_its_reshape
// CHECK: #ingot.buffer<0 to 3 above
// CHECK: #ingot.buffer<1 to 2 above
// CHECK: #ingot.buffer<2 to 3 above
func.func @an_output_lives_through_its_reshape(%x: !ingot.tensor<f32[n]>)
    -> (!ingot.tensor<f32[1, n]>, !ingot.tensor<f32[n]>) {
  %0 = ingot.softmax %x : (f32[n]) -> f32[n]
  %1 = ingot.reshape %0 : (f32[n]) -> f32[1, n]
  %2 = ingot.softmax %0 : (f32[n]) -> f32[n]
  %3 = ingot.softmax %2 : (f32[n]) -> f32[n]
  return %1, %3 : !ingot.tensor<f32[1, n]>, !ingot.tensor<f32[n]>
}
