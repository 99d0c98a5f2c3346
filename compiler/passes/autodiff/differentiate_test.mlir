// RUN: ingot-opt %s --differentiate | FileCheck %s

// CHECK-LABEL: @sums_the_uses
// CHECK-NEXT: %[[Y:.*]] = ingot.map exp %arg0
// CHECK-NEXT: %[[FIRST:.*]] = ingot.map mul %arg1, %arg0
// CHECK-NEXT: %[[SECOND:.*]] = ingot.map mul %arg1, %[[Y]]
// CHECK-NEXT: %[[PRODUCT:.*]] = ingot.map mul %[[FIRST]], %[[Y]]
// CHECK: ingot.map equal %[[FIRST]]
// CHECK: %[[THROUGH:.*]] = ingot.map select %{{.*}}, %[[PRODUCT]]
// CHECK-NEXT: %[[SUM:.*]] = ingot.map add %[[SECOND]], %[[THROUGH]]
// CHECK-NEXT: return %[[SUM]]
func.func @sums_the_uses(%x: !ingot.tensor<f32[n]>, %seed: !ingot.tensor<f32[n]>) -> !ingot.tensor<f32[n]> {
  %0 = ingot.map exp %x : (f32[n]) -> f32[n]
  %1 = ingot.map mul %0, %x : (f32[n], f32[n]) -> f32[n]
  %2 = ingot.gradient %1, %seed by %x : (f32[n], f32[n], f32[n]) -> (f32[n])
  return %2 : !ingot.tensor<f32[n]>
}

// CHECK-LABEL: @stops_at_integers
// CHECK-NEXT: ingot.constant(array<f64: 0.0
// CHECK-NEXT: ingot.reshape
// CHECK-NEXT: ingot.broadcast
// CHECK-NEXT: return
func.func @stops_at_integers(%x: !ingot.tensor<f32[4]>, %seed: !ingot.tensor<f32[4]>) -> !ingot.tensor<f32[4]> {
  %0 = ingot.map cast %x : (f32[4]) -> i32[4]
  %1 = ingot.map cast %0 : (i32[4]) -> f32[4]
  %2 = ingot.gradient %1, %seed by %x : (f32[4], f32[4], f32[4]) -> (f32[4])
  return %2 : !ingot.tensor<f32[4]>
}

// CHECK-LABEL: @widens_again
// CHECK-NEXT: ingot.map cast %arg1 : (bf16[4]) -> f32[4]
func.func @widens_again(%x: !ingot.tensor<f32[4]>, %seed: !ingot.tensor<bf16[4]>) -> !ingot.tensor<f32[4]> {
  %0 = ingot.map cast %x : (f32[4]) -> bf16[4]
  %1 = ingot.gradient %0, %seed by %x : (bf16[4], bf16[4], f32[4]) -> (f32[4])
  return %1 : !ingot.tensor<f32[4]>
}
