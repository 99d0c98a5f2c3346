// RUN: ingot-opt %s --cuda --split-reductions | FileCheck %s
// RUN: ingot-opt %s --split-reductions | FileCheck %s --check-prefix=CPU

// CPU-NOT: ingot.reshape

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
