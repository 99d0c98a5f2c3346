// RUN: ingot-opt %s --fuse-producers --update-in-place | FileCheck %s

// CHECK-LABEL: @waits_for_the_last_reader
// CHECK: ingot.map exp
// CHECK: ingot.kernel loop(%arg0, %arg1) {ingot.overwrites = 0 : i64,
// CHECK: ingot.map sub
func.func @waits_for_the_last_reader(
    %w: !ingot.tensor<f32[4]> {ingot.parameter = 0, ingot.next = 0}, %g: !ingot.tensor<f32[4]>)
    -> (!ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>) {
  %0 = ingot.map sub %w, %g : (f32[4], f32[4]) -> f32[4]
  %1 = ingot.map exp %w : (f32[4]) -> f32[4]
  return %0, %1 : !ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>
}

// CHECK-LABEL: @moves_elements
// CHECK-NOT: overwrites
func.func @moves_elements(%w: !ingot.tensor<f32[4, 4]> {ingot.parameter = 0, ingot.next = 0})
    -> !ingot.tensor<f32[4, 4]> {
  %0 = ingot.transpose %w [1, 0] : (f32[4, 4]) -> f32[4, 4]
  return %0 : !ingot.tensor<f32[4, 4]>
}

// CHECK-LABEL: @needs_both_values
// CHECK-NOT: overwrites
func.func @needs_both_values(%w: !ingot.tensor<f32[4]> {ingot.parameter = 0, ingot.next = 0})
    -> (!ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>) {
  %0 = ingot.map exp %w : (f32[4]) -> f32[4]
  %1 = ingot.map sub %0, %w : (f32[4], f32[4]) -> f32[4]
  return %0, %1 : !ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>
}

// CHECK-LABEL: @swaps
// CHECK-COUNT-1: overwrites
// CHECK-NOT: overwrites
func.func @swaps(%a: !ingot.tensor<f32[4]> {ingot.parameter = 0, ingot.next = 0},
                 %b: !ingot.tensor<f32[4]> {ingot.parameter = 1, ingot.next = 1})
    -> (!ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>) {
  %0 = ingot.map exp %b : (f32[4]) -> f32[4]
  %1 = ingot.map exp %a : (f32[4]) -> f32[4]
  return %0, %1 : !ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>
}
