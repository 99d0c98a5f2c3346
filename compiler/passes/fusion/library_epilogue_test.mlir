// RUN: ingot-opt %s --fuse-epilogues=target=cuda:sm_90 --fuse-producers=target=cuda:sm_90 | FileCheck %s

// CHECK-LABEL: @large
// CHECK: ingot.kernel loop
// CHECK: ingot.map neg
// CHECK: ingot.kernel contraction{{.*}}a library's epilogue goes no further
// CHECK: ingot.dot
// CHECK-NEXT: ingot.map add
// CHECK-NEXT: ingot.yield
// CHECK: ingot.kernel loop
// CHECK: ingot.map tanh
func.func @large(%x: !ingot.tensor<f32[8, 512]>, %w: !ingot.tensor<f32[512, 4]>,
                 %r: !ingot.tensor<f32[8, 4]>) -> !ingot.tensor<f32[8, 4]> {
  %0 = ingot.map neg %r : (f32[8, 4]) -> f32[8, 4]
  %1 = ingot.dot %x, %w : (f32[8, 512], f32[512, 4]) -> f32[8, 4]
  %2 = ingot.map add %1, %0 : (f32[8, 4], f32[8, 4]) -> f32[8, 4]
  %3 = ingot.map tanh %2 : (f32[8, 4]) -> f32[8, 4]
  return %3 : !ingot.tensor<f32[8, 4]>
}

// CHECK-LABEL: @small
// CHECK: ingot.kernel contraction
// CHECK: ingot.dot
// CHECK-NEXT: ingot.map tanh
func.func @small(%x: !ingot.tensor<f32[8, 64]>, %w: !ingot.tensor<f32[64, 4]>)
    -> !ingot.tensor<f32[8, 4]> {
  %0 = ingot.dot %x, %w : (f32[8, 64], f32[64, 4]) -> f32[8, 4]
  %1 = ingot.map tanh %0 : (f32[8, 4]) -> f32[8, 4]
  return %1 : !ingot.tensor<f32[8, 4]>
}
