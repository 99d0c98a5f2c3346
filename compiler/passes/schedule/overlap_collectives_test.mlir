// RUN: ingot-opt --overlap-collectives %s | FileCheck %s

// Work that does not need the sum runs beside it. A reshape is no reader.
// CHECK-LABEL: func.func @predict
// CHECK-NEXT: %[[STARTED:.*]] = ingot.collective
// CHECK-NEXT: ingot.dot
// CHECK-NEXT: %[[SUM:.*]] = ingot.await %[[STARTED]] of %arg0
// CHECK-NEXT: ingot.reshape %[[SUM]]
// CHECK-NEXT: ingot.map add
func.func @predict(%a: !ingot.tensor<f32[4]>, %b: !ingot.tensor<f32[2, 2]>) -> !ingot.tensor<f32[2, 2]> {
  %0 = ingot.collective all_reduce %a over [0] {cause = ""} : (f32[4]) -> f32[4]
  %1 = ingot.reshape %0 : (f32[4]) -> f32[2, 2]
  %2 = ingot.dot %b, %b : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
  %3 = ingot.map add %1, %2 : (f32[2, 2], f32[2, 2]) -> f32[2, 2]
  return %3 : !ingot.tensor<f32[2, 2]>
}
