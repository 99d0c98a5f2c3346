// RUN: ingot-opt %s --specialize=sizes=seq=1@16@1024 | FileCheck %s
// RUN: ingot-opt %s --specialize=sizes=seq=64 | FileCheck %s --check-prefix=ONE

// The sizes 16 and 1,024 meet at 128, and the last function takes any size.
// CHECK: @predict.0(%arg0: !ingot.tensor<f32[1, 4]>){{.*}}ingot.guard = #ingot.dims<[seq - 1, -seq + 1]>
// CHECK: @predict.1(%arg0: !ingot.tensor<f32[seq<0:128:16>, 4]>){{.*}}ingot.guard = #ingot.dims<[-seq + 128]>
// CHECK: @predict(%arg0: !ingot.tensor<f32[seq<0:16777216:1024>, 4]>)
// CHECK-NOT: ingot.guard
// ONE-NOT: @predict.0
// ONE: @predict(%arg0: !ingot.tensor<f32[seq<0:16777216:64>, 4]>)
func.func @predict(%x: !ingot.tensor<f32[seq, 4]>) -> !ingot.tensor<f32[seq, 4]> {
  %0 = ingot.softmax %x : (f32[seq, 4]) -> f32[seq, 4]
  return %0 : !ingot.tensor<f32[seq, 4]>
}
