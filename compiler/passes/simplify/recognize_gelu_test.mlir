// GELU in both of its forms, and what only looks like it.
//
// RUN: ingot-opt %s --recognize-gelu | FileCheck %s

// CHECK-LABEL: @exact
// CHECK-NEXT: ingot.map gelu %arg0
// CHECK-NEXT: return
func.func @exact(%x: !ingot.tensor<f32[]>) -> !ingot.tensor<f32[]> {
  %divisor = ingot.constant(array<f64: 1.4142135>) : f32[]
  %one = ingot.constant(array<f64: 1.0>) : f32[]
  %half = ingot.constant(array<f64: 0.5>) : f32[]
  %0 = ingot.map div %x, %divisor : (f32[], f32[]) -> f32[]
  %1 = ingot.map erf %0 : (f32[]) -> f32[]
  %2 = ingot.map add %1, %one : (f32[], f32[]) -> f32[]
  %3 = ingot.map mul %x, %2 : (f32[], f32[]) -> f32[]
  %4 = ingot.map mul %3, %half : (f32[], f32[]) -> f32[]
  return %4 : !ingot.tensor<f32[]>
}

// CHECK-LABEL: @with_tanh
// CHECK-NEXT: ingot.map gelu_tanh %arg0
// CHECK-NEXT: return
func.func @with_tanh(%x: !ingot.tensor<f32[]>) -> !ingot.tensor<f32[]> {
  %cubic = ingot.constant(array<f64: 0.044715>) : f32[]
  %slope = ingot.constant(array<f64: 0.7978845608>) : f32[]
  %one = ingot.constant(array<f64: 1.0>) : f32[]
  %half = ingot.constant(array<f64: 0.5>) : f32[]
  %three = ingot.constant(array<f64: 3.0>) : f32[]
  %0 = ingot.map pow %x, %three : (f32[], f32[]) -> f32[]
  %1 = ingot.map mul %cubic, %0 : (f32[], f32[]) -> f32[]
  %2 = ingot.map add %x, %1 : (f32[], f32[]) -> f32[]
  %3 = ingot.map mul %2, %slope : (f32[], f32[]) -> f32[]
  %4 = ingot.map tanh %3 : (f32[]) -> f32[]
  %5 = ingot.map add %one, %4 : (f32[], f32[]) -> f32[]
  %6 = ingot.map mul %half, %x : (f32[], f32[]) -> f32[]
  %7 = ingot.map mul %6, %5 : (f32[], f32[]) -> f32[]
  return %7 : !ingot.tensor<f32[]>
}

// CHECK-LABEL: @another_constant
// CHECK-NOT: ingot.map gelu
func.func @another_constant(%x: !ingot.tensor<f32[]>) -> !ingot.tensor<f32[]> {
  %divisor = ingot.constant(array<f64: 1.41>) : f32[]
  %one = ingot.constant(array<f64: 1.0>) : f32[]
  %half = ingot.constant(array<f64: 0.5>) : f32[]
  %0 = ingot.map div %x, %divisor : (f32[], f32[]) -> f32[]
  %1 = ingot.map erf %0 : (f32[]) -> f32[]
  %2 = ingot.map add %1, %one : (f32[], f32[]) -> f32[]
  %3 = ingot.map mul %x, %2 : (f32[], f32[]) -> f32[]
  %4 = ingot.map mul %3, %half : (f32[], f32[]) -> f32[]
  return %4 : !ingot.tensor<f32[]>
}

// CHECK-LABEL: @double_precision
// CHECK-NOT: ingot.map gelu
func.func @double_precision(%x: !ingot.tensor<f64[]>) -> !ingot.tensor<f64[]> {
  %divisor = ingot.constant(array<f64: 1.4142135623730951>) : f64[]
  %one = ingot.constant(array<f64: 1.0>) : f64[]
  %half = ingot.constant(array<f64: 0.5>) : f64[]
  %0 = ingot.map div %x, %divisor : (f64[], f64[]) -> f64[]
  %1 = ingot.map erf %0 : (f64[]) -> f64[]
  %2 = ingot.map add %1, %one : (f64[], f64[]) -> f64[]
  %3 = ingot.map mul %x, %2 : (f64[], f64[]) -> f64[]
  %4 = ingot.map mul %3, %half : (f64[], f64[]) -> f64[]
  return %4 : !ingot.tensor<f64[]>
}
