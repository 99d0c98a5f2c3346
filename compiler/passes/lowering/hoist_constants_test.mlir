// Work on weights moves to @prepare. Scalars, broadcasts and what depends on a symbol stay.
//
// RUN: ingot-opt %s --hoist-constants | FileCheck %s

// CHECK-LABEL: @prepare() -> (!ingot.tensor<f32[1, 4]> {ingot.name = "prepared.0"})
// CHECK-NEXT: ingot.weight "w"
// CHECK-NEXT: ingot.map sqrt
// CHECK-NEXT: return

// CHECK-LABEL: @predict
// CHECK-NEXT: %[[ROOT:.*]] = ingot.weight "prepared.0"
// CHECK-NEXT: ingot.broadcast %[[ROOT]]
// CHECK-NEXT: ingot.map mul
// CHECK-NEXT: ingot.constant
// CHECK-NEXT: ingot.dim
// CHECK-NEXT: ingot.map add
func.func @predict(%x: !ingot.tensor<f32[3, 4]>, %tokens: !ingot.tensor<i64[n]>)
    -> (!ingot.tensor<f32[3, 4]>, !ingot.tensor<i64[]>) {
  %w = ingot.weight "w" : f32[1, 4]
  %0 = ingot.map sqrt %w : (f32[1, 4]) -> f32[1, 4]
  %1 = ingot.broadcast %0 : (f32[1, 4]) -> f32[3, 4]
  %2 = ingot.map mul %x, %1 : (f32[3, 4], f32[3, 4]) -> f32[3, 4]
  %3 = ingot.constant(array<i64: 2>) : i64[]
  %4 = ingot.dim <[n]> : i64[]
  %5 = ingot.map add %3, %4 : (i64[], i64[]) -> i64[]
  return %2, %5 : !ingot.tensor<f32[3, 4]>, !ingot.tensor<i64[]>
}
