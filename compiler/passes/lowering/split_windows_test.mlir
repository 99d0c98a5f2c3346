// RUN: ingot-opt %s --split-windows | FileCheck %s

// CHECK-LABEL: @large
// CHECK: ingot.pool max %arg0 sizes [13, 1] {{.*}} low [6, 0]
// CHECK: ingot.pool max {{.*}} sizes [1, 13] {{.*}} low [0, 6]
func.func @large(%x: !ingot.tensor<f32[1, 20, 20, 64]>) -> !ingot.tensor<f32[1, 20, 20, 64]> {
  %0 = ingot.pool max %x sizes [13, 13] strides [1, 1] dilations [1, 1] low [6, 6] high [6, 6]
      : (f32[1, 20, 20, 64]) -> f32[1, 20, 20, 64]
  return %0 : !ingot.tensor<f32[1, 20, 20, 64]>
}

// Windows that do not overlap share no work.
// CHECK-LABEL: @apart
// CHECK: ingot.pool add %arg0 sizes [10, 10]
func.func @apart(%x: !ingot.tensor<f32[1, 20, 20, 64]>) -> !ingot.tensor<f32[1, 2, 2, 64]> {
  %0 = ingot.pool add %x sizes [10, 10] strides [10, 10] dilations [1, 1] low [0, 0] high [0, 0]
      : (f32[1, 20, 20, 64]) -> f32[1, 2, 2, 64]
  return %0 : !ingot.tensor<f32[1, 2, 2, 64]>
}

// CHECK-LABEL: @thin
// CHECK-NOT: ingot.pool
// CHECK-COUNT-2: ingot.map max
func.func @thin(%x: !ingot.tensor<f32[1, 20, 20, 1]>) -> !ingot.tensor<f32[1, 19, 19, 1]> {
  %0 = ingot.pool max %x sizes [2, 2] strides [1, 1] dilations [1, 1] low [0, 0] high [0, 0]
      : (f32[1, 20, 20, 1]) -> f32[1, 19, 19, 1]
  return %0 : !ingot.tensor<f32[1, 19, 19, 1]>
}
