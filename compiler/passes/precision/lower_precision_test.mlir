// RUN: ingot-opt %s --lower-precision=type=f16 | FileCheck %s
// RUN: ingot-opt %s --lower-precision=type=bf16 | FileCheck %s --check-prefix=BF16

// BF16: ingot.dot {{.*}} -> bf16[n, 4]

// CHECK-LABEL: @stays_narrow_while_in_range
// CHECK-COUNT-2: ingot.map cast {{.*}} -> f16
// CHECK-NEXT: ingot.dot {{.*}} -> f16[n, 4]
// CHECK-NEXT: ingot.map tanh {{.*}} -> f16[n, 4]
// CHECK-NEXT: ingot.map cast {{.*}} -> f32[n, 4]
// CHECK-NEXT: ingot.map mul {{.*}} -> f32[n, 4]
// CHECK-NEXT: return
func.func @stays_narrow_while_in_range(%x: !ingot.tensor<f32[n, 5]>, %w: !ingot.tensor<f32[5, 4]>)
    -> !ingot.tensor<f32[n, 4]> {
  %0 = ingot.dot %x, %w : (f32[n, 5], f32[5, 4]) -> f32[n, 4]
  %1 = ingot.map tanh %0 : (f32[n, 4]) -> f32[n, 4]
  %2 = ingot.map mul %1, %1 : (f32[n, 4], f32[n, 4]) -> f32[n, 4]
  return %2 : !ingot.tensor<f32[n, 4]>
}

// CHECK-LABEL: @without_a_product
// CHECK-NEXT: ingot.map tanh {{.*}} -> f32[n]
// CHECK-NEXT: return
func.func @without_a_product(%x: !ingot.tensor<f32[n]>) -> !ingot.tensor<f32[n]> {
  %0 = ingot.map tanh %x : (f32[n]) -> f32[n]
  return %0 : !ingot.tensor<f32[n]>
}
