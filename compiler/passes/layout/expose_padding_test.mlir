// Only a convolution over few channels gives up its padding.
//
// RUN: ingot-opt %s --expose-padding | FileCheck %s

// CHECK-LABEL: @thin
// CHECK: %[[PADDED:.*]] = ingot.pad %arg0, %{{.*}} low <[0, 2, 0]> high <[0, 0, 0]>
// CHECK: ingot.conv %[[PADDED]], {{.*}} low [0] high [0]
func.func @thin(%x: !ingot.tensor<f32[n, 8, 3]>, %w: !ingot.tensor<f32[3, 3, 16]>)
    -> !ingot.tensor<f32[n, 8, 16]> {
  %0 = ingot.conv %x, %w groups 1 strides [1] dilations [1] low [2] high [0]
      : (f32[n, 8, 3], f32[3, 3, 16]) -> f32[n, 8, 16]
  return %0 : !ingot.tensor<f32[n, 8, 16]>
}

// CHECK-LABEL: @deep
// CHECK-NEXT: ingot.conv %arg0, {{.*}} low [2] high [0]
func.func @deep(%x: !ingot.tensor<f32[n, 8, 32]>, %w: !ingot.tensor<f32[3, 32, 16]>)
    -> !ingot.tensor<f32[n, 8, 16]> {
  %0 = ingot.conv %x, %w groups 1 strides [1] dilations [1] low [2] high [0]
      : (f32[n, 8, 32], f32[3, 32, 16]) -> f32[n, 8, 16]
  return %0 : !ingot.tensor<f32[n, 8, 16]>
}

// CHECK-LABEL: @depthwise
// CHECK-NEXT: ingot.conv %arg0, {{.*}} low [2] high [0]
func.func @depthwise(%x: !ingot.tensor<f32[n, 8, 3]>, %w: !ingot.tensor<f32[3, 1, 3]>)
    -> !ingot.tensor<f32[n, 8, 3]> {
  %0 = ingot.conv %x, %w groups 3 strides [1] dilations [1] low [2] high [0]
      : (f32[n, 8, 3], f32[3, 1, 3]) -> f32[n, 8, 3]
  return %0 : !ingot.tensor<f32[n, 8, 3]>
}
