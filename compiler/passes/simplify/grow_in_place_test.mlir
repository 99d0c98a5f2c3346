// A state that only grows is appended to, along an axis that moves to the front.
//
// RUN: ingot-opt %s --grow-in-place | FileCheck %s

// CHECK-LABEL: @predict
// CHECK: ingot.append {{.*}} -> f32[past + 1, 2, 4]
// CHECK-NOT: ingot.concat
func.func @predict(%cache: !ingot.tensor<f32[2, past, 4]> {ingot.next = 0},
                   %new: !ingot.tensor<f32[2, 1, 4]>) -> !ingot.tensor<f32[2, past + 1, 4]> {
  %0 = ingot.concat %cache, %new along 1 : (f32[2, past, 4], f32[2, 1, 4]) -> f32[2, past + 1, 4]
  return %0 : !ingot.tensor<f32[2, past + 1, 4]>
}

// What goes in front moves the old elements.
// CHECK-LABEL: @prepends
// CHECK-NEXT: ingot.concat
func.func @prepends(%cache: !ingot.tensor<f32[past]> {ingot.next = 0}, %new: !ingot.tensor<f32[1]>)
    -> !ingot.tensor<f32[past + 1]> {
  %0 = ingot.concat %new, %cache along 0 : (f32[1], f32[past]) -> f32[past + 1]
  return %0 : !ingot.tensor<f32[past + 1]>
}
