// Two matmuls with a softmax between them become one kernel, if nothing else needs the scores.
//
// RUN: ingot-opt %s --recognize-attention | FileCheck %s

// CHECK-LABEL: @masked
// CHECK-NEXT: ingot.kernel attention(
// CHECK: ingot.dot
// CHECK-NEXT: ingot.map add
// CHECK-NEXT: ingot.softmax
// CHECK-NEXT: ingot.dot
// CHECK-NEXT: ingot.yield
func.func @masked(%q: !ingot.tensor<f32[2, n, 8]>,
                  %k: !ingot.tensor<f32[2, 8, n]>,
                  %v: !ingot.tensor<f32[2, n, 8]>,
                  %mask: !ingot.tensor<f32[2, n, n]>)
    -> !ingot.tensor<f32[2, n, 8]> {
  %scores = ingot.dot %q, %k : (f32[2, n, 8], f32[2, 8, n]) -> f32[2, n, n]
  %masked = ingot.map add %scores, %mask : (f32[2, n, n], f32[2, n, n]) -> f32[2, n, n]
  %weights = ingot.softmax %masked : (f32[2, n, n]) -> f32[2, n, n]
  %y = ingot.dot %weights, %v : (f32[2, n, n], f32[2, n, 8]) -> f32[2, n, 8]
  return %y : !ingot.tensor<f32[2, n, 8]>
}

// CHECK-LABEL: @shared
// CHECK-NOT: ingot.kernel
func.func @shared(%q: !ingot.tensor<f32[2, n, 8]>,
                  %k: !ingot.tensor<f32[2, 8, n]>,
                  %v: !ingot.tensor<f32[2, n, 8]>)
    -> (!ingot.tensor<f32[2, n, 8]>, !ingot.tensor<f32[2, n, n]>) {
  %scores = ingot.dot %q, %k : (f32[2, n, 8], f32[2, 8, n]) -> f32[2, n, n]
  %weights = ingot.softmax %scores : (f32[2, n, n]) -> f32[2, n, n]
  %y = ingot.dot %weights, %v : (f32[2, n, n], f32[2, n, 8]) -> f32[2, n, 8]
  return %y, %weights : !ingot.tensor<f32[2, n, 8]>, !ingot.tensor<f32[2, n, n]>
}

// CHECK-LABEL: @logarithm
// CHECK-NOT: ingot.kernel
func.func @logarithm(%q: !ingot.tensor<f32[2, n, 8]>,
                     %k: !ingot.tensor<f32[2, 8, n]>,
                     %v: !ingot.tensor<f32[2, n, 8]>)
    -> !ingot.tensor<f32[2, n, 8]> {
  %scores = ingot.dot %q, %k : (f32[2, n, 8], f32[2, 8, n]) -> f32[2, n, n]
  %weights = ingot.softmax %scores {log} : (f32[2, n, n]) -> f32[2, n, n]
  %y = ingot.dot %weights, %v : (f32[2, n, n], f32[2, n, 8]) -> f32[2, n, 8]
  return %y : !ingot.tensor<f32[2, n, 8]>
}

// CHECK-LABEL: @transposed
// CHECK-NOT: ingot.kernel
func.func @transposed(%q: !ingot.tensor<f32[2, n, 8]>,
                      %k: !ingot.tensor<f32[2, 8, n]>,
                      %v: !ingot.tensor<f32[2, n, 8]>)
    -> !ingot.tensor<f32[2, n, 8]> {
  %scores = ingot.dot %q, %k : (f32[2, n, 8], f32[2, 8, n]) -> f32[2, n, n]
  %turned = ingot.transpose %scores [0, 2, 1] : (f32[2, n, n]) -> f32[2, n, n]
  %weights = ingot.softmax %turned : (f32[2, n, n]) -> f32[2, n, n]
  %y = ingot.dot %weights, %v : (f32[2, n, n], f32[2, n, 8]) -> f32[2, n, 8]
  return %y : !ingot.tensor<f32[2, n, 8]>
}
