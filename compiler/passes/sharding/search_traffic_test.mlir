// For one sample, the search splits the hidden units of both layers, at the price of one all-reduce.
//
// RUN: ingot-opt %s --shard="mesh=ranks=4 search" | FileCheck %s --implicit-check-not=ingot.collective

// CHECK: ingot.dot {{.*}} (f32[1, 1024], f32[1024, 1024])
// CHECK: %[[TERMS:.*]] = ingot.dot {{.*}} (f32[1, 1024], f32[1024, 1024])
// CHECK: ingot.collective all_reduce %[[TERMS]] over [0, 1]
func.func @predict(%x: !ingot.tensor<f32[1, 1024]>,
                   %up: !ingot.tensor<f32[1024, 4096]> {ingot.parameter = 0},
                   %down: !ingot.tensor<f32[4096, 1024]> {ingot.parameter = 1})
    -> !ingot.tensor<f32[1, 1024]> {
  %0 = ingot.dot %x, %up : (f32[1, 1024], f32[1024, 4096]) -> f32[1, 4096]
  %1 = ingot.map tanh %0 : (f32[1, 4096]) -> f32[1, 4096]
  %2 = ingot.dot %1, %down : (f32[1, 4096], f32[4096, 1024]) -> f32[1, 1024]
  return %2 : !ingot.tensor<f32[1, 1024]>
}
