// Splitting the first projection by heads splits all of attention. Only the output is summed.
//
// RUN: ingot-opt %s --shard="mesh=model=2 inputs=x[1,1],wq[1,model]" | \
// RUN:   FileCheck %s --implicit-check-not=ingot.collective

// CHECK: ingot.softmax {{.*}} -> f32[2, 6, 6]
// CHECK: %[[TERMS:.*]] = ingot.dot {{.*}} (f32[6, 16], f32[16, 32])
// CHECK: ingot.collective all_reduce %[[TERMS]]
func.func @predict(%x: !ingot.tensor<f32[6, 32]> {ingot.name = "x"},
                   %wq: !ingot.tensor<f32[32, 32]> {ingot.name = "wq"})
    -> !ingot.tensor<f32[6, 32]> {
  %wk = ingot.weight "wk" : f32[32, 32]
  %wv = ingot.weight "wv" : f32[32, 32]
  %wo = ingot.weight "wo" : f32[32, 32]
  %q0 = ingot.dot %x, %wq : (f32[6, 32], f32[32, 32]) -> f32[6, 32]
  %q1 = ingot.reshape %q0 : (f32[6, 32]) -> f32[6, 4, 8]
  %q = ingot.transpose %q1 [1, 0, 2] : (f32[6, 4, 8]) -> f32[4, 6, 8]
  %k0 = ingot.dot %x, %wk : (f32[6, 32], f32[32, 32]) -> f32[6, 32]
  %k1 = ingot.reshape %k0 : (f32[6, 32]) -> f32[6, 4, 8]
  %k = ingot.transpose %k1 [1, 2, 0] : (f32[6, 4, 8]) -> f32[4, 8, 6]
  %v0 = ingot.dot %x, %wv : (f32[6, 32], f32[32, 32]) -> f32[6, 32]
  %v1 = ingot.reshape %v0 : (f32[6, 32]) -> f32[6, 4, 8]
  %v = ingot.transpose %v1 [1, 0, 2] : (f32[6, 4, 8]) -> f32[4, 6, 8]
  %scores = ingot.dot %q, %k : (f32[4, 6, 8], f32[4, 8, 6]) -> f32[4, 6, 6]
  %weights = ingot.softmax %scores : (f32[4, 6, 6]) -> f32[4, 6, 6]
  %0 = ingot.dot %weights, %v : (f32[4, 6, 6], f32[4, 6, 8]) -> f32[4, 6, 8]
  %1 = ingot.transpose %0 [1, 0, 2] : (f32[4, 6, 8]) -> f32[6, 4, 8]
  %2 = ingot.reshape %1 : (f32[6, 4, 8]) -> f32[6, 32]
  %3 = ingot.dot %2, %wo : (f32[6, 32], f32[32, 32]) -> f32[6, 32]
  return %3 : !ingot.tensor<f32[6, 32]>
}
