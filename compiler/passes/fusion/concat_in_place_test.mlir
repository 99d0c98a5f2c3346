// RUN: ingot-opt %s --fuse-producers --concat-in-place | FileCheck %s

// A part that no kernel computes is copied.
// CHECK-LABEL: @computed_and_given
// CHECK: ingot.softmax
// CHECK-NEXT: ingot.insert {{.*}} at <[0, 32]> :
// CHECK: ingot.kernel loop{{.*}} ties
// CHECK: ingot.insert {{.*}} at <[0, 0]> into
// CHECK-NOT: ingot.concat
func.func @computed_and_given(%x: !ingot.tensor<f32[4, 16]>, %y: !ingot.tensor<f32[4, 32]>)
    -> !ingot.tensor<f32[4, 48]> {
  %0 = ingot.softmax %x : (f32[4, 16]) -> f32[4, 16]
  %1 = ingot.concat %y, %0 along 1 : (f32[4, 32], f32[4, 16]) -> f32[4, 48]
  return %1 : !ingot.tensor<f32[4, 48]>
}

// CHECK-LABEL: @short_runs
// CHECK-NOT: ingot.insert
func.func @short_runs(%x: !ingot.tensor<f32[64, 2]>) -> !ingot.tensor<f32[64, 4]> {
  %0 = ingot.softmax %x : (f32[64, 2]) -> f32[64, 2]
  %1 = ingot.concat %x, %0 along 1 : (f32[64, 2], f32[64, 2]) -> f32[64, 4]
  return %1 : !ingot.tensor<f32[64, 4]>
}
