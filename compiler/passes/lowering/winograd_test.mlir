// The tiles suit the image, and a convolution with little to gain stays as it is.
//
// RUN: ingot-opt %s --winograd | FileCheck %s

// CHECK-LABEL: @large
// CHECK: %[[SUMS:.*]] = ingot.conv %arg0
// CHECK: %[[PLAIN:.*]] = ingot.map select %{{.*}}, %[[SUMS]], %{{.*}} {on_demand}
// CHECK: %[[FILTER:.*]] = ingot.unpack {{.*}} -> f32[36, 64, 64]
// CHECK: %[[TILES:.*]] = ingot.to_tiles %arg0 {{.*}} -> f32[36, 1, 14, 14, 64]
// CHECK: %[[PRODUCTS:.*]] = ingot.dot %[[TILES]], %[[FILTER]]
// CHECK: %[[FAST:.*]] = ingot.from_tiles %[[PRODUCTS]] {{.*}} -> f32[1, 55, 55, 64]
// CHECK: ingot.map select %{{.*}}, %[[PLAIN]], %[[FAST]]
func.func @large(%x: !ingot.tensor<f32[1, 55, 55, 64]>) -> !ingot.tensor<f32[1, 55, 55, 64]> {
  %w = ingot.weight "w" : f32[3, 3, 64, 64]
  %0 = ingot.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] low [1, 1] high [1, 1]
      : (f32[1, 55, 55, 64], f32[3, 3, 64, 64]) -> f32[1, 55, 55, 64]
  return %0 : !ingot.tensor<f32[1, 55, 55, 64]>
}

// Reading the weights takes all the time.
// CHECK-LABEL: @few_pixels
// CHECK: ingot.conv
// CHECK-NEXT: return
func.func @few_pixels(%x: !ingot.tensor<f32[1, 2, 2, 512]>) -> !ingot.tensor<f32[1, 2, 2, 512]> {
  %w = ingot.weight "w" : f32[3, 3, 512, 512]
  %0 = ingot.conv %x, %w groups 1 strides [1, 1] dilations [1, 1] low [1, 1] high [1, 1]
      : (f32[1, 2, 2, 512], f32[3, 3, 512, 512]) -> f32[1, 2, 2, 512]
  return %0 : !ingot.tensor<f32[1, 2, 2, 512]>
}
