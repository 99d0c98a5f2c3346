// RUN: ingot-opt %s --fuse-producers --update-in-place | FileCheck %s

// CHECK-LABEL: @waits_for_the_last_reader
// CHECK: ingot.map exp
// CHECK: ingot.kernel loop(%arg0, %arg1) {{.*}} ties = array<i64: 0>
// CHECK: ingot.map sub
func.func @waits_for_the_last_reader(
    %w: !ingot.tensor<f32[4]> {ingot.parameter = 0, ingot.next = 0}, %g: !ingot.tensor<f32[4]>)
    -> (!ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>) {
  %0 = ingot.map sub %w, %g : (f32[4], f32[4]) -> f32[4]
  %1 = ingot.map exp %w : (f32[4]) -> f32[4]
  return %0, %1 : !ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>
}

// CHECK-LABEL: @moves_elements
// CHECK-NOT: ties
func.func @moves_elements(%w: !ingot.tensor<f32[4, 4]> {ingot.parameter = 0, ingot.next = 0})
    -> !ingot.tensor<f32[4, 4]> {
  %0 = ingot.transpose %w [1, 0] : (f32[4, 4]) -> f32[4, 4]
  return %0 : !ingot.tensor<f32[4, 4]>
}

// CHECK-LABEL: @needs_both_values
// CHECK-NOT: ties
func.func @needs_both_values(%w: !ingot.tensor<f32[4]> {ingot.parameter = 0, ingot.next = 0})
    -> (!ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>) {
  %0 = ingot.map exp %w : (f32[4]) -> f32[4]
  %1 = ingot.map sub %0, %w : (f32[4], f32[4]) -> f32[4]
  return %0, %1 : !ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>
}

// CHECK-LABEL: @swaps
// CHECK-COUNT-1: ties
// CHECK-NOT: ties
func.func @swaps(%a: !ingot.tensor<f32[4]> {ingot.parameter = 0, ingot.next = 0},
                 %b: !ingot.tensor<f32[4]> {ingot.parameter = 1, ingot.next = 1})
    -> (!ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>) {
  %0 = ingot.map exp %b : (f32[4]) -> f32[4]
  %1 = ingot.map exp %a : (f32[4]) -> f32[4]
  return %0, %1 : !ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>
}

// CHECK-LABEL: @scatter_into_a_temporary
// CHECK: ingot.kernel scatter{{.*}} ties
func.func @scatter_into_a_temporary(%x: !ingot.tensor<f32[9, 8]>, %at: !ingot.tensor<i64[1]>,
                                    %row: !ingot.tensor<f32[1, 8]>) -> !ingot.tensor<f32[9, 8]> {
  %0 = ingot.softmax %x : (f32[9, 8]) -> f32[9, 8]
  %1 = ingot.scatter %row into %0[%at] from 0 : (f32[9, 8], f32[1, 8], i64[1]) -> f32[9, 8]
  return %1 : !ingot.tensor<f32[9, 8]>
}

// CHECK-LABEL: @scatter_into_what_is_still_needed
// CHECK-NOT: ties
func.func @scatter_into_what_is_still_needed(%x: !ingot.tensor<f32[9, 8]>, %at: !ingot.tensor<i64[1]>,
                                             %row: !ingot.tensor<f32[1, 8]>)
    -> (!ingot.tensor<f32[9, 8]>, !ingot.tensor<f32[9, 8]>) {
  %0 = ingot.softmax %x : (f32[9, 8]) -> f32[9, 8]
  %1 = ingot.scatter %row into %0[%at] from 0 : (f32[9, 8], f32[1, 8], i64[1]) -> f32[9, 8]
  return %0, %1 : !ingot.tensor<f32[9, 8]>, !ingot.tensor<f32[9, 8]>
}
