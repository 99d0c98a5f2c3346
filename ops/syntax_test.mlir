// Every operation reads back as it prints, in its own syntax and in the generic one.
//
// RUN: ingot-opt %s | ingot-opt | FileCheck %s
// RUN: ingot-opt %s --mlir-print-op-generic | ingot-opt | FileCheck %s

// CHECK-LABEL: @dimensions
// CHECK-SAME: f32[]
// CHECK-SAME: bf16[batch, 2*seq<1:512> - 1]
// CHECK-SAME: bool["past length", a*b + 3]
// CHECK-SAME: u8[div(n, 2), mod(n, 3), min(4, n), max(5, n)]
func.func @dimensions(%a: !ingot.tensor<f32[]>,
                      %b: !ingot.tensor<bf16[batch, 2*seq<1:512> - 1]>,
                      %c: !ingot.tensor<bool["past length", a*b + 3]>,
                      %d: !ingot.tensor<u8[div(n, 2), mod(n, 3), min(4, n), max(5, n)]>) {
  return
}

// CHECK-LABEL: @dimensions_are_simplified
// CHECK-SAME: i64[2*n, n, 0, m<0:7>, 3]
func.func @dimensions_are_simplified(%a: !ingot.tensor<i64[n + n, div(4*n + 1, 4), mod(6*n, 3), min(m<0:7>, 8), k<3:3>]>) {
  return
}

// CHECK-LABEL: @sources
func.func @sources() {
  // CHECK: ingot.constant(array<f64: 5.000000e-01, 2.000000e+00>) : f16[2]
  %0 = ingot.constant(array<f64: 0.5, 2.0>) : f16[2]
  // CHECK: ingot.constant(array<i64: -3>) : i8[]
  %1 = ingot.constant(array<i64: -3>) : i8[]
  // CHECK: ingot.weight "layer.0/w" : f32[3, 4]
  %2 = ingot.weight "layer.0/w" : f32[3, 4]
  // CHECK: ingot.dim <[n + 1]> : i64[]
  %3 = ingot.dim <[n + 1]> : i64[]
  // CHECK: ingot.iota : i64[n]
  %4 = ingot.iota : i64[n]
  return
}

// CHECK-LABEL: @maps
func.func @maps(%x: !ingot.tensor<f32[n]>) {
  // CHECK: %0 = ingot.map gelu_tanh %arg0 : (f32[n]) -> f32[n]
  %0 = ingot.map gelu_tanh %x : (f32[n]) -> f32[n]
  // CHECK: %1 = ingot.map less %arg0, %0 : (f32[n], f32[n]) -> bool[n]
  %1 = ingot.map less %x, %0 : (f32[n], f32[n]) -> bool[n]
  // CHECK: ingot.map select %1, %arg0, %0 : (bool[n], f32[n], f32[n]) -> f32[n]
  %2 = ingot.map select %1, %x, %0 : (bool[n], f32[n], f32[n]) -> f32[n]
  // CHECK: ingot.map cast %arg0 : (f32[n]) -> u16[n]
  %3 = ingot.map cast %x : (f32[n]) -> u16[n]
  return
}

// CHECK-LABEL: @views
func.func @views(%x: !ingot.tensor<f32[n, 1, 4]>) {
  // CHECK: ingot.broadcast %arg0 : (f32[n, 1, 4]) -> f32[n, 3, 4]
  %0 = ingot.broadcast %x : (f32[n, 1, 4]) -> f32[n, 3, 4]
  // CHECK: ingot.reshape %arg0 : (f32[n, 1, 4]) -> f32[2*n, 2]
  %1 = ingot.reshape %x : (f32[n, 1, 4]) -> f32[2*n, 2]
  // CHECK: ingot.transpose %arg0 [2, 0, 1] : (f32[n, 1, 4]) -> f32[4, n, 1]
  %2 = ingot.transpose %x [2, 0, 1] : (f32[n, 1, 4]) -> f32[4, n, 1]
  // CHECK: ingot.slice %arg0 from <[n - 1, 0, 1]> by [-1, 1, 2] : (f32[n, 1, 4]) -> f32[n, 1, 2]
  %3 = ingot.slice %x from <[n - 1, 0, 1]> by [-1, 1, 2] : (f32[n, 1, 4]) -> f32[n, 1, 2]
  return
}

// CHECK-LABEL: @assembly
func.func @assembly(%x: !ingot.tensor<f32[n, 4]>,
                    %fill: !ingot.tensor<f32[]>,
                    %i: !ingot.tensor<i64[7]>) {
  // CHECK: ingot.pad %arg0, %arg1 low <[1, 0]> high <[0, n]> : {{.*}} -> f32[n + 1, n + 4]
  %0 = ingot.pad %x, %fill low <[1, 0]> high <[0, n]> : (f32[n, 4], f32[]) -> f32[n + 1, n + 4]
  // CHECK: ingot.concat %arg0, %arg0 along 0 : {{.*}} -> f32[2*n, 4]
  %1 = ingot.concat %x, %x along 0 : (f32[n, 4], f32[n, 4]) -> f32[2*n, 4]
  // CHECK: ingot.gather %arg0[%arg2, %arg2] from 0 : (f32[n, 4], i64[7], i64[7]) -> f32[7]
  %2 = ingot.gather %x[%i, %i] from 0 : (f32[n, 4], i64[7], i64[7]) -> f32[7]
  return
}

// CHECK-LABEL: @reductions
func.func @reductions(%x: !ingot.tensor<f32[n, 4]>) {
  // CHECK: ingot.reduce add %arg0 over [0] {mean} : (f32[n, 4]) -> f32[4]
  %0 = ingot.reduce add %x over [0] {mean} : (f32[n, 4]) -> f32[4]
  // CHECK: ingot.scan max %arg0 :
  %1 = ingot.scan max %x : (f32[n, 4]) -> f32[n, 4]
  // CHECK: ingot.softmax %arg0 {log} :
  %2 = ingot.softmax %x {log} : (f32[n, 4]) -> f32[n, 4]
  // CHECK: ingot.normalize %arg0 {centered, epsilon = 1.000000e-05 : f64} :
  %3 = ingot.normalize %x {centered, epsilon = 1.0e-5} : (f32[n, 4]) -> f32[n, 4]
  return
}

// CHECK-LABEL: @windows
func.func @windows(%x: !ingot.tensor<f32[n, 9, 4]>, %w: !ingot.tensor<f32[3, 2, 6]>) {
  // CHECK: ingot.pool max %arg0 sizes [3] strides [2] dilations [1] low [1] high [0] :
  %0 = ingot.pool max %x sizes [3] strides [2] dilations [1] low [1] high [0]
      : (f32[n, 9, 4]) -> f32[n, 4, 4]
  // CHECK: ingot.conv %arg0, %arg1 groups 2 strides [1] dilations [2] low [0] high [1] :
  %1 = ingot.conv %x, %w groups 2 strides [1] dilations [2] low [0] high [1]
      : (f32[n, 9, 4], f32[3, 2, 6]) -> f32[n, 6, 6]
  return
}

// CHECK-LABEL: @matrices
func.func @matrices(%x: !ingot.tensor<f32[n, 3]>, %w: !ingot.tensor<f32[3, 20]>) {
  // CHECK: %0 = ingot.pack %arg1 {batch_rank = 0 : i64, groups = 1 : i64, width = 16 : i64}
  %0 = ingot.pack %w {batch_rank = 0, groups = 1, width = 16} : (f32[3, 20]) -> f32[1, 2, 3, 16]
  // CHECK: %1 = ingot.unpack %0 {batch_rank = 0 : i64} : (f32[1, 2, 3, 16]) -> f32[3, 20]
  %1 = ingot.unpack %0 {batch_rank = 0} : (f32[1, 2, 3, 16]) -> f32[3, 20]
  // CHECK: ingot.dot %arg0, %1 : (f32[n, 3], f32[3, 20]) -> f32[n, 20]
  %2 = ingot.dot %x, %1 : (f32[n, 3], f32[3, 20]) -> f32[n, 20]
  return
}

// CHECK-LABEL: @structure
func.func @structure(%x: !ingot.tensor<f32[n]>) {
  // CHECK: ingot.require <[n, 2*m]>
  ingot.require <[n, 2*m]>
  // CHECK: ingot.kernel row(%arg0) {stop = "a reason"} : (f32[n]) -> f32[n] {
  // CHECK: ingot.yield %{{.*}} : f32[n]
  %0 = ingot.kernel row(%x) {stop = "a reason"} : (f32[n]) -> f32[n] {
  ^bb0(%row: !ingot.tensor<f32[n]>):
    %1 = ingot.softmax %row : (f32[n]) -> f32[n]
    ingot.yield %1 : f32[n]
  }
  // CHECK: ingot.kernel loop() : () -> i64[n] {
  %2 = ingot.kernel loop() : () -> i64[n] {
    %3 = ingot.iota : i64[n]
    ingot.yield %3 : i64[n]
  }
  return
}
