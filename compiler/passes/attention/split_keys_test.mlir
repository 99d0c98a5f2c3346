// RUN: ingot-opt %s --split-keys | FileCheck %s
// RUN: ingot-opt %s --split-keys --fuse-epilogues --fuse-producers --fuse-siblings | FileCheck %s --check-prefix=FUSED

// CHECK-LABEL: @one_token
// CHECK: ingot.attention output{{.*}} -> f32[2, 16, 1, 8]
// CHECK: ingot.attention statistics{{.*}} -> f32[2, 16, 1, 2]
// FUSED-LABEL: @one_token
// FUSED: :2 = ingot.kernel attention
// FUSED-NOT: ingot.kernel attention
// FUSED: return
func.func @one_token(%q: !ingot.tensor<f32[2, 1, 8]>, %k: !ingot.tensor<f32[2, 4096, 8]>)
    -> !ingot.tensor<f32[2, 1, 8]> {
  %0 = ingot.attention output(%q, %k, %k) guard none
      : (f32[2, 1, 8], f32[2, 4096, 8], f32[2, 4096, 8]) -> f32[2, 1, 8] {
  ^bb0(%product: !ingot.tensor<f32[]>):
    %one = ingot.constant(array<f64: 1.0>) : f32[]
    ingot.yield %product, %one : f32[], f32[]
  }
  return %0 : !ingot.tensor<f32[2, 1, 8]>
}

// CHECK-LABEL: @few_keys
// CHECK-NOT: statistics
func.func @few_keys(%q: !ingot.tensor<f32[2, 1, 8]>, %k: !ingot.tensor<f32[2, 300, 8]>)
    -> !ingot.tensor<f32[2, 1, 8]> {
  %0 = ingot.attention output(%q, %k, %k) guard none
      : (f32[2, 1, 8], f32[2, 300, 8], f32[2, 300, 8]) -> f32[2, 1, 8] {
  ^bb0(%product: !ingot.tensor<f32[]>):
    %one = ingot.constant(array<f64: 1.0>) : f32[]
    ingot.yield %product, %one : f32[], f32[]
  }
  return %0 : !ingot.tensor<f32[2, 1, 8]>
}

// CHECK-LABEL: @many_rows
// CHECK-NOT: statistics
func.func @many_rows(%q: !ingot.tensor<f32[2, 512, 8]>, %k: !ingot.tensor<f32[2, 4096, 8]>)
    -> !ingot.tensor<f32[2, 512, 8]> {
  %0 = ingot.attention output(%q, %k, %k) guard none
      : (f32[2, 512, 8], f32[2, 4096, 8], f32[2, 4096, 8]) -> f32[2, 512, 8] {
  ^bb0(%product: !ingot.tensor<f32[]>):
    %one = ingot.constant(array<f64: 1.0>) : f32[]
    ingot.yield %product, %one : f32[], f32[]
  }
  return %0 : !ingot.tensor<f32[2, 512, 8]>
}
