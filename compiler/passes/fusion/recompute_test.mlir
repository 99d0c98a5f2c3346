// RUN: ingot-opt %s --recompute | FileCheck %s

// CHECK-LABEL: @shift_of_a_stored_tensor
// CHECK: %[[A:.*]] = ingot.map sub %arg0
// CHECK-NEXT: ingot.map exp %[[A]]
// CHECK-NEXT: %[[B:.*]] = ingot.map sub %arg0
// CHECK-NEXT: ingot.map mul %[[B]], %arg0
func.func @shift_of_a_stored_tensor(%x: !ingot.tensor<f32[n, 4]>, %mean: !ingot.tensor<f32[1, 4]>)
    -> (!ingot.tensor<f32[n, 4]>, !ingot.tensor<f32[n, 4]>) {
  %0 = ingot.broadcast %mean : (f32[1, 4]) -> f32[n, 4]
  %1 = ingot.map sub %x, %0 : (f32[n, 4], f32[n, 4]) -> f32[n, 4]
  %2 = ingot.map exp %1 : (f32[n, 4]) -> f32[n, 4]
  %3 = ingot.map mul %1, %x : (f32[n, 4], f32[n, 4]) -> f32[n, 4]
  return %2, %3 : !ingot.tensor<f32[n, 4]>, !ingot.tensor<f32[n, 4]>
}

// CHECK-LABEL: @sum_of_two
// CHECK-COUNT-1: ingot.map add
// CHECK-NOT: ingot.map add
func.func @sum_of_two(%x: !ingot.tensor<f32[4]>, %y: !ingot.tensor<f32[4]>)
    -> (!ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>) {
  %0 = ingot.map add %x, %y : (f32[4], f32[4]) -> f32[4]
  %1 = ingot.map exp %0 : (f32[4]) -> f32[4]
  %2 = ingot.map mul %0, %x : (f32[4], f32[4]) -> f32[4]
  return %1, %2 : !ingot.tensor<f32[4]>, !ingot.tensor<f32[4]>
}

// CHECK-LABEL: @widened
// CHECK-NEXT: ingot.map cast
// CHECK-NEXT: ingot.reduce add
// CHECK-NEXT: ingot.map cast
// CHECK-NEXT: ingot.map exp
func.func @widened(%x: !ingot.tensor<bf16[8, 4]>) -> (!ingot.tensor<f32[8]>, !ingot.tensor<f32[8, 4]>) {
  %0 = ingot.map cast %x : (bf16[8, 4]) -> f32[8, 4]
  %1 = ingot.reduce add %0 over [1] : (f32[8, 4]) -> f32[8]
  %2 = ingot.map exp %0 : (f32[8, 4]) -> f32[8, 4]
  return %1, %2 : !ingot.tensor<f32[8]>, !ingot.tensor<f32[8, 4]>
}
