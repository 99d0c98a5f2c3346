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

// Something reads the second state in f32.
// CHECK-LABEL: @predict
// CHECK-SAME: %arg0: !ingot.tensor<f16[past, 4]>
// CHECK-SAME: %arg1: !ingot.tensor<f32[past, 4]>
// CHECK: ingot.append {{.*}} -> f16[past + 1, 4]
// CHECK: ingot.append {{.*}} -> f32[past + 1, 4]
func.func @predict(%keys: !ingot.tensor<f32[past, 4]> {ingot.next = 0},
                   %others: !ingot.tensor<f32[past, 4]> {ingot.next = 1}, %x: !ingot.tensor<f32[1, 4]>)
    -> (!ingot.tensor<f32[past + 1, 4]>, !ingot.tensor<f32[past + 1, 4]>,
        !ingot.tensor<f32[past + 1, past + 1]>, !ingot.tensor<f32[past + 1, 4]>) {
  %0 = ingot.append %x to %keys : (f32[past, 4], f32[1, 4]) -> f32[past + 1, 4]
  %1 = ingot.append %x to %others : (f32[past, 4], f32[1, 4]) -> f32[past + 1, 4]
  %2 = ingot.transpose %0 [1, 0] : (f32[past + 1, 4]) -> f32[4, past + 1]
  %3 = ingot.dot %1, %2 : (f32[past + 1, 4], f32[4, past + 1]) -> f32[past + 1, past + 1]
  %4 = ingot.map exp %1 : (f32[past + 1, 4]) -> f32[past + 1, 4]
  return %0, %1, %3, %4 : !ingot.tensor<f32[past + 1, 4]>, !ingot.tensor<f32[past + 1, 4]>,
                          !ingot.tensor<f32[past + 1, past + 1]>, !ingot.tensor<f32[past + 1, 4]>
}
