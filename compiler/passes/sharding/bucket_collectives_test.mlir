// RUN: ingot-opt --bucket-collectives %s | FileCheck %s

// The sum that a matmul needs goes at once and alone. The other two wait, and go together.
// CHECK-LABEL: func.func @predict
// CHECK-NEXT: ingot.collective all_reduce %arg2
// CHECK-NEXT: ingot.dot
// CHECK-NEXT: %[[BUCKET:.*]] = ingot.concat %arg0, %arg1
// CHECK-NEXT: ingot.collective all_reduce %[[BUCKET]] over [0] {cause = "a bucket of 2
// CHECK-NOT: collective
// CHECK: ingot.map neg
func.func @predict(%a: !ingot.tensor<f32[3]>, %b: !ingot.tensor<f32[5]>, %c: !ingot.tensor<f32[2, 2]>)
    -> (!ingot.tensor<f32[3]>, !ingot.tensor<f32[5]>, !ingot.tensor<f32[2, 2]>) {
  %0 = ingot.collective all_reduce %a over [0] {cause = ""} : (f32[3]) -> f32[3]
  %1 = ingot.map neg %0 : (f32[3]) -> f32[3]
  %2 = ingot.collective all_reduce %c over [0] {cause = ""} : (f32[2, 2]) -> f32[2, 2]
  %3 = ingot.dot %2, %2 : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
  %4 = ingot.collective all_reduce %b over [0] {cause = ""} : (f32[5]) -> f32[5]
  return %1, %4, %3 : !ingot.tensor<f32[3]>, !ingot.tensor<f32[5]>, !ingot.tensor<f32[2, 2]>
}
