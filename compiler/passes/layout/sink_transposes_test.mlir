// Transposes move down through what works in any layout, and cancel.
//
// RUN: ingot-opt %s --sink-transposes | FileCheck %s

// CHECK-LABEL: @cancel
// CHECK-NOT: ingot.transpose
// CHECK: ingot.map add {{.*}} -> f32[n, 5, 3]
// CHECK-NEXT: ingot.concat {{.*}} along 2 {{.*}} -> f32[n, 5, 6]
// CHECK-NEXT: ingot.pad {{.*}} low <[0, 1, 0]> {{.*}} -> f32[n, 6, 6]
// CHECK-NEXT: ingot.slice {{.*}} from <[0, 0, 2]> {{.*}} -> f32[n, 6, 4]
// CHECK-NEXT: return
func.func @cancel(%x: !ingot.tensor<f32[n, 5, 3]>,
                  %bias: !ingot.tensor<f32[1, 3, 1]>,
                  %fill: !ingot.tensor<f32[]>)
    -> !ingot.tensor<f32[n, 6, 4]> {
  %0 = ingot.transpose %x [0, 2, 1] : (f32[n, 5, 3]) -> f32[n, 3, 5]
  %1 = ingot.broadcast %bias : (f32[1, 3, 1]) -> f32[n, 3, 5]
  %2 = ingot.map add %0, %1 : (f32[n, 3, 5], f32[n, 3, 5]) -> f32[n, 3, 5]
  %3 = ingot.concat %2, %0 along 1 : (f32[n, 3, 5], f32[n, 3, 5]) -> f32[n, 6, 5]
  %4 = ingot.pad %3, %fill low <[0, 0, 1]> high <[0, 0, 0]> : (f32[n, 6, 5], f32[]) -> f32[n, 6, 6]
  %5 = ingot.slice %4 from <[0, 2, 0]> by [1, 1, 1] : (f32[n, 6, 6]) -> f32[n, 4, 6]
  %6 = ingot.transpose %5 [0, 2, 1] : (f32[n, 4, 6]) -> f32[n, 6, 4]
  return %6 : !ingot.tensor<f32[n, 6, 4]>
}

// CHECK-LABEL: @global_pooling
// CHECK-NEXT: ingot.reduce add %arg0 over [1, 2] {mean}
// CHECK-NEXT: return
func.func @global_pooling(%x: !ingot.tensor<f32[n, 5, 5, 3]>) -> !ingot.tensor<f32[n, 3]> {
  %0 = ingot.transpose %x [0, 3, 1, 2] : (f32[n, 5, 5, 3]) -> f32[n, 3, 5, 5]
  %1 = ingot.reduce add %0 over [2, 3] {mean} : (f32[n, 3, 5, 5]) -> f32[n, 3]
  return %1 : !ingot.tensor<f32[n, 3]>
}

// CHECK-LABEL: @operand_in_another_layout
// CHECK-NEXT: ingot.transpose %arg0
// CHECK-NEXT: ingot.map add
func.func @operand_in_another_layout(%x: !ingot.tensor<f32[5, 3]>, %y: !ingot.tensor<f32[3, 5]>)
    -> !ingot.tensor<f32[3, 5]> {
  %0 = ingot.transpose %x [1, 0] : (f32[5, 3]) -> f32[3, 5]
  %1 = ingot.map add %0, %y : (f32[3, 5], f32[3, 5]) -> f32[3, 5]
  return %1 : !ingot.tensor<f32[3, 5]>
}

// CHECK-LABEL: @flattening
// CHECK-NEXT: ingot.transpose %arg0
// CHECK-NEXT: ingot.reshape
func.func @flattening(%x: !ingot.tensor<f32[5, 3]>) -> !ingot.tensor<f32[15]> {
  %0 = ingot.transpose %x [1, 0] : (f32[5, 3]) -> f32[3, 5]
  %1 = ingot.reshape %0 : (f32[3, 5]) -> f32[15]
  return %1 : !ingot.tensor<f32[15]>
}

// CHECK-LABEL: @static_cache
// CHECK-NEXT: %[[ROWS:.*]] = ingot.transpose %arg1 {{.*}} -> f32[2, 3, n, 4]
// CHECK-NEXT: ingot.scatter %[[ROWS]] into %arg0[%arg2] from 2
// CHECK-NEXT: return
func.func @static_cache(%cache: !ingot.tensor<f32[2, 3, 9, 4]>, %new: !ingot.tensor<f32[n, 3, 2, 4]>,
                        %at: !ingot.tensor<i64[n]>) -> !ingot.tensor<f32[2, 3, 9, 4]> {
  %0 = ingot.transpose %cache [2, 1, 0, 3] : (f32[2, 3, 9, 4]) -> f32[9, 3, 2, 4]
  %1 = ingot.scatter %new into %0[%at] from 0 : (f32[9, 3, 2, 4], f32[n, 3, 2, 4], i64[n]) -> f32[9, 3, 2, 4]
  %2 = ingot.transpose %1 [2, 1, 0, 3] : (f32[9, 3, 2, 4]) -> f32[2, 3, 9, 4]
  return %2 : !ingot.tensor<f32[2, 3, 9, 4]>
}
