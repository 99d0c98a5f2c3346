// Two layers under several strategies. Each run allows only the collectives that it lists.

// Data parallelism needs none.
// RUN: ingot-opt %s --shard=mesh=data=2 | FileCheck %s --check-prefix=DATA --implicit-check-not=ingot.collective
// DATA: ingot.dot {{.*}} (f32[4, 16], f32[16, 64])

// Columns and then rows need one all-reduce, and the bias is added once, after it.
// RUN: ingot-opt %s --shard="mesh=model=2 inputs=x[1,1],up[1,model]" | \
// RUN:   FileCheck %s --check-prefix=MODEL --implicit-check-not=ingot.collective
// MODEL: ingot.dot {{.*}} (f32[8, 16], f32[16, 32])
// MODEL: %[[TERMS:.*]] = ingot.dot {{.*}} (f32[8, 32], f32[32, 16])
// MODEL: %[[SUM:.*]] = ingot.collective all_reduce %[[TERMS]] over [0]
// MODEL: ingot.map add %[[SUM]]

// With both, the all-reduce stays within each group of data-parallel ranks.
// RUN: ingot-opt %s --shard="mesh=data=2,model=2 inputs=x[data,1],up[1,model]" | \
// RUN:   FileCheck %s --check-prefix=BOTH --implicit-check-not=ingot.collective
// BOTH: ingot.collective all_reduce %{{.*}} over [1] {{.*}} -> f32[4, 16]

// A sum that is wanted in shards is never whole on any rank.
// RUN: ingot-opt %s --shard="mesh=model=2 inputs=x[1,1],up[1,model],down[model,1],bias[1,model]" | \
// RUN:   FileCheck %s --check-prefix=SCATTER --implicit-check-not=ingot.collective
// SCATTER: ingot.collective reduce_scatter

// Columns twice: the hidden layer is gathered once, and no weight travels.
// RUN: ingot-opt %s --shard="mesh=model=2 inputs=x[1,1],up[1,model],down[1,model]" | \
// RUN:   FileCheck %s --check-prefix=COLUMNS --implicit-check-not=ingot.collective
// COLUMNS: ingot.collective all_gather
// COLUMNS: ingot.dot {{.*}} (f32[8, 64], f32[64, 8])

func.func @predict(%x: !ingot.tensor<f32[8, 16]> {ingot.name = "x"},
                   %up: !ingot.tensor<f32[16, 64]> {ingot.name = "up"},
                   %down: !ingot.tensor<f32[64, 16]> {ingot.name = "down"},
                   %bias: !ingot.tensor<f32[1, 16]> {ingot.name = "bias"})
    -> !ingot.tensor<f32[8, 16]> {
  %0 = ingot.dot %x, %up : (f32[8, 16], f32[16, 64]) -> f32[8, 64]
  %1 = ingot.map tanh %0 : (f32[8, 64]) -> f32[8, 64]
  %2 = ingot.dot %1, %down : (f32[8, 64], f32[64, 16]) -> f32[8, 16]
  %3 = ingot.broadcast %bias : (f32[1, 16]) -> f32[8, 16]
  %4 = ingot.map add %2, %3 : (f32[8, 16], f32[8, 16]) -> f32[8, 16]
  return %4 : !ingot.tensor<f32[8, 16]>
}
