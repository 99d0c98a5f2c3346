// Two matmuls with a softmax between them become an `attention`, if nothing else needs the scores.
//
// RUN: ingot-opt %s --recognize-attention | FileCheck %s

// CHECK-LABEL: @biased
// CHECK: ingot.attention output({{.*}}, %arg3) guard none
// CHECK: ingot.map add
// CHECK: ingot.yield
// CHECK-NOT: ingot.softmax
func.func @biased(%q: !ingot.tensor<f32[2, n, 8]>,
                  %k: !ingot.tensor<f32[2, 8, n]>,
                  %v: !ingot.tensor<f32[2, n, 8]>,
                  %bias: !ingot.tensor<f32[2, n, n]>)
    -> !ingot.tensor<f32[2, n, 8]> {
  %scores = ingot.dot %q, %k : (f32[2, n, 8], f32[2, 8, n]) -> f32[2, n, n]
  %biased = ingot.map add %scores, %bias : (f32[2, n, n], f32[2, n, n]) -> f32[2, n, n]
  %weights = ingot.softmax %biased : (f32[2, n, n]) -> f32[2, n, n]
  %y = ingot.dot %weights, %v : (f32[2, n, n], f32[2, n, 8]) -> f32[2, n, 8]
  return %y : !ingot.tensor<f32[2, n, 8]>
}

// CHECK-LABEL: @causal
// CHECK-NOT: [2, n, n]
// CHECK: ingot.attention output({{.*}} {ranged}
// CHECK-NOT: ingot.map select
func.func @causal(%q: !ingot.tensor<f32[2, n, 8]>,
                  %k: !ingot.tensor<f32[2, 8, n]>,
                  %v: !ingot.tensor<f32[2, n, 8]>)
    -> !ingot.tensor<f32[2, n, 8]> {
  %scores = ingot.dot %q, %k : (f32[2, n, 8], f32[2, 8, n]) -> f32[2, n, n]
  %0 = ingot.iota : i64[n]
  %1 = ingot.reshape %0 : (i64[n]) -> i64[1, 1, n]
  %2 = ingot.reshape %0 : (i64[n]) -> i64[1, n, 1]
  %key = ingot.broadcast %1 : (i64[1, 1, n]) -> i64[2, n, n]
  %query = ingot.broadcast %2 : (i64[1, n, 1]) -> i64[2, n, n]
  %seen = ingot.map less_equal %key, %query : (i64[2, n, n], i64[2, n, n]) -> bool[2, n, n]
  %3 = ingot.constant(array<f64: 0xFFF0000000000000>) : f32[1, 1, 1]
  %least = ingot.broadcast %3 : (f32[1, 1, 1]) -> f32[2, n, n]
  %masked = ingot.map select %seen, %scores, %least : (bool[2, n, n], f32[2, n, n], f32[2, n, n]) -> f32[2, n, n]
  %weights = ingot.softmax %masked : (f32[2, n, n]) -> f32[2, n, n]
  %y = ingot.dot %weights, %v : (f32[2, n, n], f32[2, n, 8]) -> f32[2, n, 8]
  return %y : !ingot.tensor<f32[2, n, 8]>
}

// CHECK-LABEL: @shared
// CHECK-NOT: ingot.attention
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
// CHECK-NOT: ingot.attention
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
// CHECK-NOT: ingot.attention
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
