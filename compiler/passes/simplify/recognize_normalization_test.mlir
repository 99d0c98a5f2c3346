// Layer and RMS normalisation, and what only looks like them.
//
// RUN: ingot-opt %s --recognize-normalization | FileCheck %s

// CHECK-LABEL: @layer
// CHECK-NEXT: ingot.normalize %arg0 {centered, epsilon = 2.500000e-01 : f64}
// CHECK-NEXT: return
func.func @layer(%x: !ingot.tensor<f32[4, 4]>) -> !ingot.tensor<f32[4, 4]> {
  %0 = ingot.reduce add %x over [1] {mean} : (f32[4, 4]) -> f32[4]
  %1 = ingot.reshape %0 : (f32[4]) -> f32[4, 1]
  %mean = ingot.broadcast %1 : (f32[4, 1]) -> f32[4, 4]
  %d = ingot.map sub %x, %mean : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  %squares = ingot.map mul %d, %d : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  %variance = ingot.reduce add %squares over [1] {mean} : (f32[4, 4]) -> f32[4]
  %2 = ingot.constant(array<f64: 0.25>) : f32[1]
  %epsilon = ingot.broadcast %2 : (f32[1]) -> f32[4]
  %3 = ingot.map add %variance, %epsilon : (f32[4], f32[4]) -> f32[4]
  %4 = ingot.map sqrt %3 : (f32[4]) -> f32[4]
  %column = ingot.reshape %4 : (f32[4]) -> f32[4, 1]
  %scale = ingot.broadcast %column : (f32[4, 1]) -> f32[4, 4]
  %y = ingot.map div %d, %scale : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  return %y : !ingot.tensor<f32[4, 4]>
}

// CHECK-LABEL: @rms
// CHECK-NEXT: ingot.normalize %arg0 {epsilon = 2.500000e-01 : f64}
// CHECK-NEXT: return
func.func @rms(%x: !ingot.tensor<f32[4, 4]>) -> !ingot.tensor<f32[4, 4]> {
  %squares = ingot.map mul %x, %x : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  %variance = ingot.reduce add %squares over [1] {mean} : (f32[4, 4]) -> f32[4]
  %0 = ingot.constant(array<f64: 0.25>) : f32[1]
  %epsilon = ingot.broadcast %0 : (f32[1]) -> f32[4]
  %1 = ingot.map add %variance, %epsilon : (f32[4], f32[4]) -> f32[4]
  %2 = ingot.constant(array<f64: -0.5>) : f32[1]
  %power = ingot.broadcast %2 : (f32[1]) -> f32[4]
  %3 = ingot.map pow %1, %power : (f32[4], f32[4]) -> f32[4]
  %column = ingot.reshape %3 : (f32[4]) -> f32[4, 1]
  %scale = ingot.broadcast %column : (f32[4, 1]) -> f32[4, 4]
  %y = ingot.map mul %x, %scale : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  return %y : !ingot.tensor<f32[4, 4]>
}

// CHECK-LABEL: @mean_of_columns
// CHECK-NOT: ingot.normalize
func.func @mean_of_columns(%x: !ingot.tensor<f32[4, 4]>) -> !ingot.tensor<f32[4, 4]> {
  %squares = ingot.map mul %x, %x : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  %variance = ingot.reduce add %squares over [0] {mean} : (f32[4, 4]) -> f32[4]
  %0 = ingot.constant(array<f64: 0.25>) : f32[1]
  %epsilon = ingot.broadcast %0 : (f32[1]) -> f32[4]
  %1 = ingot.map add %variance, %epsilon : (f32[4], f32[4]) -> f32[4]
  %2 = ingot.map sqrt %1 : (f32[4]) -> f32[4]
  %column = ingot.reshape %2 : (f32[4]) -> f32[4, 1]
  %scale = ingot.broadcast %column : (f32[4, 1]) -> f32[4, 4]
  %y = ingot.map div %x, %scale : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  return %y : !ingot.tensor<f32[4, 4]>
}

// CHECK-LABEL: @not_a_square
// CHECK-NOT: ingot.normalize
func.func @not_a_square(%x: !ingot.tensor<f32[4, 4]>) -> !ingot.tensor<f32[4, 4]> {
  %0 = ingot.reduce add %x over [1] {mean} : (f32[4, 4]) -> f32[4]
  %1 = ingot.reshape %0 : (f32[4]) -> f32[4, 1]
  %mean = ingot.broadcast %1 : (f32[4, 1]) -> f32[4, 4]
  %d = ingot.map sub %x, %mean : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  %squares = ingot.map mul %d, %x : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  %variance = ingot.reduce add %squares over [1] {mean} : (f32[4, 4]) -> f32[4]
  %2 = ingot.constant(array<f64: 0.25>) : f32[1]
  %epsilon = ingot.broadcast %2 : (f32[1]) -> f32[4]
  %3 = ingot.map add %variance, %epsilon : (f32[4], f32[4]) -> f32[4]
  %4 = ingot.map sqrt %3 : (f32[4]) -> f32[4]
  %column = ingot.reshape %4 : (f32[4]) -> f32[4, 1]
  %scale = ingot.broadcast %column : (f32[4, 1]) -> f32[4, 4]
  %y = ingot.map div %d, %scale : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  return %y : !ingot.tensor<f32[4, 4]>
}

// The second sum is along another axis than the maximum.
// CHECK-LABEL: @softmax
// CHECK: ingot.softmax
// CHECK-NOT: ingot.softmax
// CHECK: return
func.func @softmax(%x: !ingot.tensor<f32[4, 4]>) -> (!ingot.tensor<f32[4, 4]>, !ingot.tensor<f32[4, 4]>) {
  %0 = ingot.reduce max %x over [1] : (f32[4, 4]) -> f32[4]
  %1 = ingot.reshape %0 : (f32[4]) -> f32[4, 1]
  %largest = ingot.broadcast %1 : (f32[4, 1]) -> f32[4, 4]
  %d = ingot.map sub %x, %largest : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  %powers = ingot.map exp %d : (f32[4, 4]) -> f32[4, 4]
  %2 = ingot.reduce add %powers over [1] : (f32[4, 4]) -> f32[4]
  %3 = ingot.reshape %2 : (f32[4]) -> f32[4, 1]
  %rows = ingot.broadcast %3 : (f32[4, 1]) -> f32[4, 4]
  %y = ingot.map div %powers, %rows : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  %4 = ingot.reduce add %powers over [0] : (f32[4, 4]) -> f32[4]
  %5 = ingot.reshape %4 : (f32[4]) -> f32[1, 4]
  %columns = ingot.broadcast %5 : (f32[1, 4]) -> f32[4, 4]
  %z = ingot.map div %powers, %columns : (f32[4, 4], f32[4, 4]) -> f32[4, 4]
  return %y, %z : !ingot.tensor<f32[4, 4]>, !ingot.tensor<f32[4, 4]>
}
