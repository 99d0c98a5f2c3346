// Tokens become rows, the cache becomes a pool, and only the cache is computed for every token.
//
// RUN: ingot-opt %s --batch-tokens=cache=f16 | FileCheck %s

// CHECK-LABEL: @predict
// CHECK-SAME: f16[blocks{{[^,]*}}, 2, 8, 64]> {ingot.name = "cache", ingot.next = 1 : i64, ingot.pool}
// CHECK: ingot.dot {{.*}} -> f32[tokens{{[^,]*}}, 1, 16]
// CHECK: ingot.scatter
// CHECK: ingot.attention {{.*}} {paged, ranged} {{.*}} -> f32[2, outputs, 1, 8]
// CHECK: ingot.dot {{.*}} -> f32[outputs, 1, 100]
func.func @predict(%token: !ingot.tensor<i64[1]>,
                   %cache: !ingot.tensor<f32[2, past, 8]> {ingot.name = "cache", ingot.next = 1})
    -> (!ingot.tensor<f32[1, 100]>, !ingot.tensor<f32[2, past + 1, 8]>) {
  %embeddings = ingot.weight "embeddings" : f32[100, 16]
  %x = ingot.gather %embeddings[%token] from 0 : (f32[100, 16], i64[1]) -> f32[1, 16]
  %w = ingot.weight "w" : f32[16, 16]
  %0 = ingot.dot %x, %w : (f32[1, 16], f32[16, 16]) -> f32[1, 16]
  %key = ingot.reshape %0 : (f32[1, 16]) -> f32[2, 1, 8]
  %all = ingot.concat %cache, %key along 1 : (f32[2, past, 8], f32[2, 1, 8]) -> f32[2, past + 1, 8]
  %1 = ingot.attention output(%key, %all, %all) guard none
      : (f32[2, 1, 8], f32[2, past + 1, 8], f32[2, past + 1, 8]) -> f32[2, 1, 8] {
  ^bb0(%product: !ingot.tensor<f32[]>):
    %one = ingot.constant(array<f64: 1.0>) : f32[]
    ingot.yield %product, %one : f32[], f32[]
  }
  %y = ingot.reshape %1 : (f32[2, 1, 8]) -> f32[1, 16]
  %head = ingot.weight "head" : f32[16, 100]
  %logits = ingot.dot %y, %head : (f32[1, 16], f32[16, 100]) -> f32[1, 100]
  return %logits, %all : !ingot.tensor<f32[1, 100]>, !ingot.tensor<f32[2, past + 1, 8]>
}
