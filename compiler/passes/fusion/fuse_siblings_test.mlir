// RUN: ingot-opt %s --fuse-epilogues --fuse-producers --fuse-siblings | FileCheck %s

// CHECK-LABEL: @momentum
// CHECK-NEXT: :2 = ingot.kernel loop
// CHECK-NOT: ingot.kernel
func.func @momentum(%w: !ingot.tensor<f32[64]>, %m: !ingot.tensor<f32[64]>, %g: !ingot.tensor<f32[64]>)
    -> (!ingot.tensor<f32[64]>, !ingot.tensor<f32[64]>) {
  %0 = ingot.map add %m, %g : (f32[64], f32[64]) -> f32[64]
  %1 = ingot.map sub %w, %0 : (f32[64], f32[64]) -> f32[64]
  return %0, %1 : !ingot.tensor<f32[64]>, !ingot.tensor<f32[64]>
}

// CHECK-LABEL: @residual_and_norm
// CHECK-NEXT: :2 = ingot.kernel row
// CHECK-NOT: ingot.kernel
func.func @residual_and_norm(%x: !ingot.tensor<f32[8, 4]>, %y: !ingot.tensor<f32[8, 4]>)
    -> (!ingot.tensor<f32[8, 4]>, !ingot.tensor<f32[8, 4]>) {
  %0 = ingot.map add %x, %y : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
  %1 = ingot.normalize %0 {epsilon = 0.0} : (f32[8, 4]) -> f32[8, 4]
  return %0, %1 : !ingot.tensor<f32[8, 4]>, !ingot.tensor<f32[8, 4]>
}

// CHECK-LABEL: @two_sums
// CHECK-NEXT: :2 = ingot.kernel reduction
// CHECK-NOT: ingot.kernel
func.func @two_sums(%x: !ingot.tensor<f32[8, 64]>) -> (!ingot.tensor<f32[64]>, !ingot.tensor<f32[64]>) {
  %0 = ingot.reduce add %x over [0] : (f32[8, 64]) -> f32[64]
  %1 = ingot.map mul %x, %x : (f32[8, 64], f32[8, 64]) -> f32[8, 64]
  %2 = ingot.reduce add %1 over [0] : (f32[8, 64]) -> f32[64]
  return %0, %2 : !ingot.tensor<f32[64]>, !ingot.tensor<f32[64]>
}

// CHECK-LABEL: @out_of_order
// CHECK-NOT: :2 =
func.func @out_of_order(%x: !ingot.tensor<f32[8, 8]>) -> (!ingot.tensor<f32[8, 8]>, !ingot.tensor<f32[8, 8]>) {
  %0 = ingot.map exp %x : (f32[8, 8]) -> f32[8, 8]
  %1 = ingot.transpose %0 [1, 0] : (f32[8, 8]) -> f32[8, 8]
  return %0, %1 : !ingot.tensor<f32[8, 8]>, !ingot.tensor<f32[8, 8]>
}
