// RUN: ingot-opt %s --pad-widths | FileCheck %s

// CHECK-LABEL: @three_channels
// CHECK-DAG: ingot.pad %arg0{{.*}} -> f16[8, 224, 224, 8]
// CHECK-DAG: ingot.pad %arg1{{.*}} -> f16[7, 7, 8, 64]
// CHECK: ingot.conv
// CHECK-NEXT: return
func.func @three_channels(%x: !ingot.tensor<f16[8, 224, 224, 3]>, %w: !ingot.tensor<f16[7, 7, 3, 64]>)
    -> !ingot.tensor<f16[8, 112, 112, 64]> {
  %0 = ingot.conv %x, %w groups 1 strides [2, 2] dilations [1, 1] low [3, 3] high [3, 3]
      : (f16[8, 224, 224, 3], f16[7, 7, 3, 64]) -> f16[8, 112, 112, 64]
  return %0 : !ingot.tensor<f16[8, 112, 112, 64]>
}

// The library still reads the transposed operand in place.
// CHECK-LABEL: @transposed
// CHECK: ingot.pad %arg1{{.*}} -> bf16[1008, 768]
// CHECK-NEXT: ingot.transpose
// CHECK-NEXT: ingot.dot
// CHECK-NEXT: ingot.slice
func.func @transposed(%x: !ingot.tensor<bf16[512, 768]>, %w: !ingot.tensor<bf16[1001, 768]>)
    -> !ingot.tensor<bf16[512, 1001]> {
  %0 = ingot.transpose %w [1, 0] : (bf16[1001, 768]) -> bf16[768, 1001]
  %1 = ingot.dot %x, %0 : (bf16[512, 768], bf16[768, 1001]) -> bf16[512, 1001]
  return %1 : !ingot.tensor<bf16[512, 1001]>
}

// CHECK-LABEL: @small_or_in_f32
// CHECK-NOT: ingot.pad
func.func @small_or_in_f32(%a: !ingot.tensor<f16[9, 9]>, %b: !ingot.tensor<f32[1001, 1001]>)
    -> (!ingot.tensor<f16[9, 9]>, !ingot.tensor<f32[1001, 1001]>) {
  %0 = ingot.dot %a, %a : (f16[9, 9], f16[9, 9]) -> f16[9, 9]
  %1 = ingot.dot %b, %b : (f32[1001, 1001], f32[1001, 1001]) -> f32[1001, 1001]
  return %0, %1 : !ingot.tensor<f16[9, 9]>, !ingot.tensor<f32[1001, 1001]>
}
