// A constant scale moves into the weights, and the shifts around it become one.
//
// RUN: ingot-opt %s --fold-batch-norm | FileCheck %s

// CHECK-LABEL: @convolution
// CHECK: %[[W:.*]] = ingot.weight "w"
// CHECK: %[[SCALED:.*]] = ingot.map mul %[[W]]
// CHECK: %[[CONV:.*]] = ingot.conv %arg0, %[[SCALED]]
// CHECK-NOT: ingot.map {{.*}} -> f32[n, 8, 4]
// CHECK: %[[Y:.*]] = ingot.map add %[[CONV]]
// CHECK-NEXT: return %[[Y]]
func.func @convolution(%x: !ingot.tensor<f32[n, 8, 3]>) -> !ingot.tensor<f32[n, 8, 4]> {
  %w = ingot.weight "w" : f32[1, 3, 4]
  %0 = ingot.weight "bias" : f32[1, 1, 4]
  %1 = ingot.weight "scale" : f32[1, 1, 4]
  %2 = ingot.weight "shift" : f32[1, 1, 4]
  %bias = ingot.broadcast %0 : (f32[1, 1, 4]) -> f32[n, 8, 4]
  %scale = ingot.broadcast %1 : (f32[1, 1, 4]) -> f32[n, 8, 4]
  %shift = ingot.broadcast %2 : (f32[1, 1, 4]) -> f32[n, 8, 4]
  %3 = ingot.conv %x, %w groups 1 strides [1] dilations [1] low [0] high [0]
      : (f32[n, 8, 3], f32[1, 3, 4]) -> f32[n, 8, 4]
  %4 = ingot.map add %3, %bias : (f32[n, 8, 4], f32[n, 8, 4]) -> f32[n, 8, 4]
  %5 = ingot.map mul %4, %scale : (f32[n, 8, 4], f32[n, 8, 4]) -> f32[n, 8, 4]
  %6 = ingot.map add %5, %shift : (f32[n, 8, 4], f32[n, 8, 4]) -> f32[n, 8, 4]
  return %6 : !ingot.tensor<f32[n, 8, 4]>
}

// CHECK-LABEL: @product
// CHECK: %[[Y:.*]] = ingot.dot
// CHECK-NEXT: return %[[Y]]
func.func @product(%x: !ingot.tensor<f32[n, 3]>) -> !ingot.tensor<f32[n, 4]> {
  %w = ingot.weight "w" : f32[3, 4]
  %scale = ingot.weight "scale" : f32[1, 4]
  %scales = ingot.broadcast %scale : (f32[1, 4]) -> f32[n, 4]
  %product = ingot.dot %x, %w : (f32[n, 3], f32[3, 4]) -> f32[n, 4]
  %y = ingot.map mul %product, %scales : (f32[n, 4], f32[n, 4]) -> f32[n, 4]
  return %y : !ingot.tensor<f32[n, 4]>
}

// CHECK-LABEL: @scale_is_an_input
// CHECK: %[[PRODUCT:.*]] = ingot.dot
// CHECK-NEXT: ingot.map mul %[[PRODUCT]]
func.func @scale_is_an_input(%x: !ingot.tensor<f32[n, 3]>, %scale: !ingot.tensor<f32[1, 4]>)
    -> !ingot.tensor<f32[n, 4]> {
  %w = ingot.weight "w" : f32[3, 4]
  %scales = ingot.broadcast %scale : (f32[1, 4]) -> f32[n, 4]
  %product = ingot.dot %x, %w : (f32[n, 3], f32[3, 4]) -> f32[n, 4]
  %y = ingot.map mul %product, %scales : (f32[n, 4], f32[n, 4]) -> f32[n, 4]
  return %y : !ingot.tensor<f32[n, 4]>
}

// CHECK-LABEL: @product_is_shared
// CHECK: %[[PRODUCT:.*]] = ingot.dot
// CHECK-NEXT: ingot.map mul %[[PRODUCT]]
func.func @product_is_shared(%x: !ingot.tensor<f32[n, 3]>)
    -> (!ingot.tensor<f32[n, 4]>, !ingot.tensor<f32[n, 4]>) {
  %w = ingot.weight "w" : f32[3, 4]
  %scale = ingot.weight "scale" : f32[1, 4]
  %scales = ingot.broadcast %scale : (f32[1, 4]) -> f32[n, 4]
  %product = ingot.dot %x, %w : (f32[n, 3], f32[3, 4]) -> f32[n, 4]
  %y = ingot.map mul %product, %scales : (f32[n, 4], f32[n, 4]) -> f32[n, 4]
  return %y, %product : !ingot.tensor<f32[n, 4]>, !ingot.tensor<f32[n, 4]>
}

// CHECK-LABEL: @half_precision
// CHECK: %[[PRODUCT:.*]] = ingot.dot
// CHECK-NEXT: ingot.map mul %[[PRODUCT]]
func.func @half_precision(%x: !ingot.tensor<f16[n, 3]>) -> !ingot.tensor<f16[n, 4]> {
  %w = ingot.weight "w" : f16[3, 4]
  %scale = ingot.weight "scale" : f16[1, 4]
  %scales = ingot.broadcast %scale : (f16[1, 4]) -> f16[n, 4]
  %product = ingot.dot %x, %w : (f16[n, 3], f16[3, 4]) -> f16[n, 4]
  %y = ingot.map mul %product, %scales : (f16[n, 4], f16[n, 4]) -> f16[n, 4]
  return %y : !ingot.tensor<f16[n, 4]>
}
