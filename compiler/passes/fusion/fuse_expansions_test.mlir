// RUN: ingot-opt %s --fuse-epilogues --fuse-expansions | FileCheck %s

// CHECK-LABEL: @block
// CHECK-NOT: ingot.kernel contraction
// CHECK: ingot.kernel window
// CHECK: ingot.conv {{.*}} groups 1
// CHECK-NEXT: ingot.map tanh
// CHECK-NEXT: ingot.conv {{.*}} groups 96
func.func @block(%x: !ingot.tensor<f32[1, 56, 56, 16]>) -> !ingot.tensor<f32[1, 54, 54, 96]> {
  %expand = ingot.weight "expand" : f32[1, 1, 16, 96]
  %depthwise = ingot.weight "depthwise" : f32[3, 3, 1, 96]
  %0 = ingot.conv %x, %expand groups 1 strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0]
      : (f32[1, 56, 56, 16], f32[1, 1, 16, 96]) -> f32[1, 56, 56, 96]
  %1 = ingot.map tanh %0 : (f32[1, 56, 56, 96]) -> f32[1, 56, 56, 96]
  %2 = ingot.conv %1, %depthwise groups 96 strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0]
      : (f32[1, 56, 56, 96], f32[3, 3, 1, 96]) -> f32[1, 54, 54, 96]
  return %2 : !ingot.tensor<f32[1, 54, 54, 96]>
}

// CHECK-LABEL: @also_an_output
// CHECK: ingot.kernel contraction
// CHECK: ingot.kernel window
func.func @also_an_output(%x: !ingot.tensor<f32[1, 56, 56, 16]>)
    -> (!ingot.tensor<f32[1, 56, 56, 96]>, !ingot.tensor<f32[1, 54, 54, 96]>) {
  %expand = ingot.weight "expand" : f32[1, 1, 16, 96]
  %depthwise = ingot.weight "depthwise" : f32[3, 3, 1, 96]
  %0 = ingot.conv %x, %expand groups 1 strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0]
      : (f32[1, 56, 56, 16], f32[1, 1, 16, 96]) -> f32[1, 56, 56, 96]
  %1 = ingot.map tanh %0 : (f32[1, 56, 56, 96]) -> f32[1, 56, 56, 96]
  %2 = ingot.conv %1, %depthwise groups 96 strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0]
      : (f32[1, 56, 56, 96], f32[3, 3, 1, 96]) -> f32[1, 54, 54, 96]
  return %1, %2 : !ingot.tensor<f32[1, 56, 56, 96]>, !ingot.tensor<f32[1, 54, 54, 96]>
}
