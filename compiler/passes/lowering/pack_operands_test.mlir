// Right-hand sides are cut into panels, for 32 registers of 64 bytes.
//
// RUN: ingot-opt %s --pack-operands | FileCheck %s

// CHECK-LABEL: @wide
// CHECK-NEXT: %[[PANELS:.*]] = ingot.pack %arg1 {{.*}} -> f32[1, 2, 5, 64]
// CHECK-NEXT: %[[RHS:.*]] = ingot.unpack %[[PANELS]]
// CHECK-NEXT: ingot.dot %arg0, %[[RHS]]
// CHECK-NEXT: ingot.dot %arg2, %[[RHS]]
func.func @wide(%x: !ingot.tensor<f32[n, 5]>,
                %w: !ingot.tensor<f32[5, 128]>,
                %y: !ingot.tensor<f32[2, 5]>)
    -> (!ingot.tensor<f32[n, 128]>, !ingot.tensor<f32[2, 128]>) {
  %0 = ingot.dot %x, %w : (f32[n, 5], f32[5, 128]) -> f32[n, 128]
  %1 = ingot.dot %y, %w : (f32[2, 5], f32[5, 128]) -> f32[2, 128]
  return %0, %1 : !ingot.tensor<f32[n, 128]>, !ingot.tensor<f32[2, 128]>
}

// CHECK-LABEL: @narrow_and_batched
// CHECK-NEXT: ingot.pack {{.*}} -> f32[b, 1, 1, 5, 16]
func.func @narrow_and_batched(%x: !ingot.tensor<f32[b, n, 5]>, %w: !ingot.tensor<f32[b, 5, 10]>)
    -> !ingot.tensor<f32[b, n, 10]> {
  %0 = ingot.dot %x, %w : (f32[b, n, 5], f32[b, 5, 10]) -> f32[b, n, 10]
  return %0 : !ingot.tensor<f32[b, n, 10]>
}

// CHECK-LABEL: @grouped
// CHECK-NEXT: ingot.pack {{.*}} -> f32[2, 1, 3, 4, 32]
func.func @grouped(%x: !ingot.tensor<f32[n, 8, 8]>, %w: !ingot.tensor<f32[3, 4, 40]>)
    -> !ingot.tensor<f32[n, 8, 40]> {
  %0 = ingot.conv %x, %w groups 2 strides [1] dilations [1] low [2] high [0]
      : (f32[n, 8, 8], f32[3, 4, 40]) -> f32[n, 8, 40]
  return %0 : !ingot.tensor<f32[n, 8, 40]>
}

// CHECK-LABEL: @depthwise
// CHECK-NEXT: ingot.conv %arg0, %arg1
func.func @depthwise(%x: !ingot.tensor<f32[n, 8, 8]>, %w: !ingot.tensor<f32[3, 1, 8]>)
    -> !ingot.tensor<f32[n, 8, 8]> {
  %0 = ingot.conv %x, %w groups 8 strides [1] dilations [1] low [2] high [0]
      : (f32[n, 8, 8], f32[3, 1, 8]) -> f32[n, 8, 8]
  return %0 : !ingot.tensor<f32[n, 8, 8]>
}

// CHECK-LABEL: @one_row
// CHECK-NOT: ingot.pack
// CHECK: ingot.reduce add {{.*}} over [0] : (f32[5, 128]) -> f32[128]
func.func @one_row(%x: !ingot.tensor<f32[5]>, %m: !ingot.tensor<f32[5, 128]>) -> !ingot.tensor<f32[128]> {
  %0 = ingot.dot %x, %m : (f32[5], f32[5, 128]) -> f32[128]
  return %0 : !ingot.tensor<f32[128]>
}
