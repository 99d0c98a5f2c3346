// RUN: ingot-opt %s --split-reductions | FileCheck %s

// CHECK-LABEL: @to_a_few
// CHECK-NEXT: ingot.reshape {{.*}} -> f16[2, 8, 16384]
// CHECK-NEXT: ingot.map cast {{.*}} -> f32[2, 8, 16384]
// CHECK-NEXT: ingot.reduce add {{.*}} over [2] {mean} {{.*}} -> f32[2, 8]
// CHECK-NEXT: ingot.reduce add {{.*}} over [1] {mean} {{.*}} -> f32[2]
// CHECK-NEXT: ingot.map cast {{.*}} -> f16[2]
func.func @to_a_few(%x: !ingot.tensor<f16[2, 131072]>) -> !ingot.tensor<f16[2]> {
  %0 = ingot.reduce add %x over [1] {mean} : (f16[2, 131072]) -> f16[2]
  return %0 : !ingot.tensor<f16[2]>
}

// CHECK-LABEL: @to_many
// CHECK-NEXT: ingot.reduce max %arg0
// CHECK-NEXT: return
func.func @to_many(%x: !ingot.tensor<f32[500, 131072]>) -> !ingot.tensor<f32[500]> {
  %0 = ingot.reduce max %x over [1] : (f32[500, 131072]) -> f32[500]
  return %0 : !ingot.tensor<f32[500]>
}

// CHECK-LABEL: @of_each_channel
// CHECK: ingot.reduce add {{.*}} -> f32[n, 56, 1, 64]
// CHECK-NEXT: ingot.reduce add {{.*}} over [0, 1, 2] {{.*}} -> f32[64]
func.func @of_each_channel(%x: !ingot.tensor<f32[n, 56, 56, 64]>) -> !ingot.tensor<f32[64]> {
  %0 = ingot.reduce add %x over [0, 1, 2] : (f32[n, 56, 56, 64]) -> f32[64]
  return %0 : !ingot.tensor<f32[64]>
}

// The number of parts follows a dynamic size.
// CHECK-LABEL: @of_any_length
// CHECK: ingot.pad
// CHECK: ingot.reduce add {{.*}} over [1] {{.*}} -> f32[{{.*}}n
// CHECK-NEXT: ingot.reduce add {{.*}} over [0] {{.*}} -> f32[]
func.func @of_any_length(%x: !ingot.tensor<f32[n]>) -> !ingot.tensor<f32[]> {
  %0 = ingot.reduce add %x over [0] : (f32[n]) -> f32[]
  return %0 : !ingot.tensor<f32[]>
}
