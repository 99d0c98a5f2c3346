// Under data parallelism a weight's gradient is summed once, and no activation travels.
//
// RUN: ingot-opt %s --differentiate --shard=mesh=data=2 | FileCheck %s --implicit-check-not=ingot.collective

// The weight has two uses, whose partial gradients are added on each rank first.
// CHECK: %[[BOTH:.*]] = ingot.map add {{.*}} -> f32[4, 4]
// CHECK: ingot.collective all_reduce %[[BOTH]]
func.func @predict(%x: !ingot.tensor<f32[8, 4]>, %dy: !ingot.tensor<f32[8, 4]>,
                   %w: !ingot.tensor<f32[4, 4]> {ingot.parameter = 0}) -> !ingot.tensor<f32[4, 4]> {
  %0 = ingot.dot %x, %w : (f32[8, 4], f32[4, 4]) -> f32[8, 4]
  %1 = ingot.map tanh %0 : (f32[8, 4]) -> f32[8, 4]
  %y = ingot.dot %1, %w : (f32[8, 4], f32[4, 4]) -> f32[8, 4]
  %dw = ingot.gradient %y, %dy by %w : (f32[8, 4], f32[8, 4], f32[4, 4]) -> (f32[4, 4])
  return %dw : !ingot.tensor<f32[4, 4]>
}
