// RUN: ingot-opt --shard=mesh=ranks=2 %s | FileCheck %s

// A mean is a sum over the count of all ranks. Terms that meet are added before they travel.
// CHECK-LABEL: func.func @predict
// CHECK-SAME: !ingot.tensor<f32["(n)/ranks"<0:4>, 4]> {ingot.sharding = #ingot.sharding<<[n<0:7>, 4]> by <axis = 0, stride = 1, extent = 0, sub_axis = 0>>
// CHECK: %[[SUM:.*]] = ingot.reduce add %arg0 over [0] : (f32["(n)/ranks"<0:4>, 4]) -> f32[4]
// CHECK: ingot.dim <[n<0:7>]>
// CHECK: %[[MEAN:.*]] = ingot.map div %[[SUM]]
// CHECK-NOT: collective
// CHECK: %[[BOTH:.*]] = ingot.map add %[[MEAN]], %[[SUM]]
// CHECK: ingot.collective all_reduce %[[BOTH]] over [0]
// CHECK-NOT: collective
// CHECK: return
func.func @predict(%x: !ingot.tensor<f32[n<0:7>, 4]>) -> !ingot.tensor<f32[4]> {
  %mean = ingot.reduce add %x over [0] {mean} : (f32[n<0:7>, 4]) -> f32[4]
  %sum = ingot.reduce add %x over [0] : (f32[n<0:7>, 4]) -> f32[4]
  %both = ingot.map add %mean, %sum : (f32[4], f32[4]) -> f32[4]
  return %both : !ingot.tensor<f32[4]>
}
