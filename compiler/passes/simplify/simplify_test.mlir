// Merging and removal. The folds are tested beside the operations.
//
// RUN: ingot-opt %s --simplify | FileCheck %s

// Kernels are taken apart again.
// RUN: ingot-opt %s --fuse-epilogues --simplify | FileCheck %s --implicit-check-not=ingot.kernel

// CHECK-LABEL: @equal_operations_merge
// CHECK-NEXT: %[[EXP:.*]] = ingot.map exp
// CHECK-NEXT: ingot.map add %[[EXP]], %[[EXP]]
// CHECK-NEXT: return
func.func @equal_operations_merge(%x: !ingot.tensor<f32[n]>) -> !ingot.tensor<f32[n]> {
  %0 = ingot.map exp %x : (f32[n]) -> f32[n]
  %1 = ingot.map exp %x : (f32[n]) -> f32[n]
  %unused = ingot.map log %x : (f32[n]) -> f32[n]
  %2 = ingot.map add %0, %1 : (f32[n], f32[n]) -> f32[n]
  return %2 : !ingot.tensor<f32[n]>
}

// CHECK-LABEL: @attributes_and_types_keep_them_apart
// CHECK-COUNT-2: ingot.softmax
// CHECK-COUNT-2: ingot.map cast
func.func @attributes_and_types_keep_them_apart(%x: !ingot.tensor<f32[n]>)
    -> (!ingot.tensor<f32[n]>, !ingot.tensor<i8[n]>, !ingot.tensor<u8[n]>) {
  %0 = ingot.softmax %x : (f32[n]) -> f32[n]
  %1 = ingot.softmax %x {log} : (f32[n]) -> f32[n]
  %2 = ingot.map cast %0 : (f32[n]) -> i8[n]
  %3 = ingot.map cast %0 : (f32[n]) -> u8[n]
  return %1, %2, %3 : !ingot.tensor<f32[n]>, !ingot.tensor<i8[n]>, !ingot.tensor<u8[n]>
}

// CHECK-LABEL: @requirements_stay
// CHECK-NEXT: ingot.require
func.func @requirements_stay(%x: !ingot.tensor<f32[n, m]>) -> !ingot.tensor<f32[n, m]> {
  ingot.require <[n, m]>
  return %x : !ingot.tensor<f32[n, m]>
}
