// RUN: ingot-opt --fuse-producers --cover-collectives %s | FileCheck %s

// CHECK-LABEL: @puts_off_a_product_and_its_reader
// CHECK: ingot.map exp
// CHECK: ingot.collective
// CHECK: ingot.dot
// CHECK: ingot.map tanh
// CHECK: ingot.dot
func.func @puts_off_a_product_and_its_reader(%a: !ingot.tensor<f32[2, 2]>)
    -> (!ingot.tensor<f32[2, 2]>, !ingot.tensor<f32[2, 2]>) {
  %0 = ingot.dot %a, %a : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
  %1 = ingot.map tanh %0 : (f32[2, 2]) -> f32[2, 2]
  %2 = ingot.map exp %a : (f32[2, 2]) -> f32[2, 2]
  %3 = ingot.collective all_reduce %2 over [0] {cause = ""} : (f32[2, 2]) -> f32[2, 2]
  %4 = ingot.dot %3, %a : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
  return %1, %4 : !ingot.tensor<f32[2, 2]>, !ingot.tensor<f32[2, 2]>
}

// CHECK-LABEL: @leaves_what_the_collective_needs
// CHECK: ingot.dot
// CHECK: ingot.collective
// CHECK: ingot.dot
func.func @leaves_what_the_collective_needs(%a: !ingot.tensor<f32[2, 2]>)
    -> !ingot.tensor<f32[2, 2]> {
  %0 = ingot.dot %a, %a : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
  %1 = ingot.map exp %0 : (f32[2, 2]) -> f32[2, 2]
  %2 = ingot.collective all_reduce %1 over [0] {cause = ""} : (f32[2, 2]) -> f32[2, 2]
  %3 = ingot.dot %2, %a : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
  return %3 : !ingot.tensor<f32[2, 2]>
}

// CHECK-LABEL: @leaves_a_collective_that_has_cover
// CHECK: ingot.dot
// CHECK: ingot.collective
// CHECK: ingot.dot
func.func @leaves_a_collective_that_has_cover(%a: !ingot.tensor<f32[2, 2]>)
    -> (!ingot.tensor<f32[2, 2]>, !ingot.tensor<f32[2, 2]>) {
  %0 = ingot.dot %a, %a : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
  %1 = ingot.collective all_reduce %a over [0] {cause = ""} : (f32[2, 2]) -> f32[2, 2]
  %2 = ingot.dot %0, %a : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
  return %1, %2 : !ingot.tensor<f32[2, 2]>, !ingot.tensor<f32[2, 2]>
}
