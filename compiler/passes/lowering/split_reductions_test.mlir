// RUN: ingot-opt %s --split-reductions=target=cuda:sm_90 | FileCheck %s
// RUN: ingot-opt %s --split-reductions | FileCheck %s --check-prefix=CPU

// CHECK-LABEL: @to_a_few
// CHECK-NEXT: ingot.reshape {{.*}} -> f16[2, 16, 8192]
// CHECK-NEXT: ingot.map cast {{.*}} -> f32[2, 16, 8192]
// CHECK-NEXT: ingot.reduce add {{.*}} over [2] {mean} {{.*}} -> f32[2, 16]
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

// CPU-LABEL: @of_each_channel
// CPU: ingot.reduce add {{.*}} -> f32[n, 56, 1, 64]
// CPU-NEXT: ingot.reduce add {{.*}} over [0, 1, 2] {{.*}} -> f32[64]
func.func @of_each_channel(%x: !ingot.tensor<f32[n, 56, 56, 64]>) -> !ingot.tensor<f32[64]> {
  %0 = ingot.reduce add %x over [0, 1, 2] : (f32[n, 56, 56, 64]) -> f32[64]
  return %0 : !ingot.tensor<f32[64]>
}

// CHECK-LABEL: @product_over_a_batch
// CHECK-NEXT: ingot.transpose {{.*}} -> f32[n, 8, 100]
// CHECK-NEXT: ingot.dot {{.*}} -> f32[n, 8, 16]
// CHECK-NEXT: ingot.reduce add {{.*}} over [0]
func.func @product_over_a_batch(%a: !ingot.tensor<f32[8, n, 100]>, %b: !ingot.tensor<f32[n, 100, 16]>)
    -> !ingot.tensor<f32[8, 16]> {
  %0 = ingot.dot %a, %b {depth_rank = 2} : (f32[8, n, 100], f32[n, 100, 16]) -> f32[8, 16]
  return %0 : !ingot.tensor<f32[8, 16]>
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
