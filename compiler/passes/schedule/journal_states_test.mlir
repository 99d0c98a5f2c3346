// Only a state with a journal is updated in place. An input belongs to the caller.
//
// RUN: ingot-opt %s --journal-states --fuse-producers --update-in-place | FileCheck %s

// CHECK: %[[CACHE:.*]] = ingot.journal {{.*}} of %arg0
// CHECK: ingot.kernel scatter(%[[CACHE]],{{.*}} ties = array<i64: 0>
// CHECK-NOT: ingot.journal
// CHECK: ingot.kernel scatter(%arg1,
// CHECK-NOT: ties
func.func @predict(%cache: !ingot.tensor<f32[4096, 8]> {ingot.next = 0}, %input: !ingot.tensor<f32[4096, 8]>,
                   %at: !ingot.tensor<i64[1]>, %row: !ingot.tensor<f32[1, 8]>)
    -> (!ingot.tensor<f32[4096, 8]>, !ingot.tensor<f32[4096, 8]>) {
  %0 = ingot.scatter %row into %cache[%at] from 0 : (f32[4096, 8], f32[1, 8], i64[1]) -> f32[4096, 8]
  %1 = ingot.scatter %row into %input[%at] from 0 : (f32[4096, 8], f32[1, 8], i64[1]) -> f32[4096, 8]
  return %0, %1 : !ingot.tensor<f32[4096, 8]>, !ingot.tensor<f32[4096, 8]>
}
