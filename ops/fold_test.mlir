// The operations' own folds.
//
// RUN: ingot-opt %s --simplify | FileCheck %s

// CHECK-LABEL: @splats
// CHECK-NEXT: %[[SUM:.*]] = ingot.constant(array<i64: -56>) : i8[]
// CHECK-NEXT: return %[[SUM]]
func.func @splats() -> !ingot.tensor<i8[]> {
  %0 = ingot.constant(array<i64: 100>) : i8[]
  %1 = ingot.map add %0, %0 : (i8[], i8[]) -> i8[]
  return %1 : !ingot.tensor<i8[]>
}

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: !ingot.tensor<f32[]>) -> !ingot.tensor<f32[]> {
  %one = ingot.constant(array<f64: 1.0>) : f32[]
  %true = ingot.constant(array<i64: 1>) : bool[]
  %0 = ingot.map mul %one, %x : (f32[], f32[]) -> f32[]
  %1 = ingot.map div %0, %one : (f32[], f32[]) -> f32[]
  %2 = ingot.map cast %1 : (f32[]) -> f32[]
  %3 = ingot.map select %true, %2, %one : (bool[], f32[], f32[]) -> f32[]
  return %3 : !ingot.tensor<f32[]>
}

// Adding zero changes -0, and multiplying by it keeps NaN.
// CHECK-LABEL: @zero_is_no_identity
// CHECK: ingot.map add
// CHECK: ingot.map mul
func.func @zero_is_no_identity(%x: !ingot.tensor<f32[]>) -> !ingot.tensor<f32[]> {
  %zero = ingot.constant(array<f64: 0.0>) : f32[]
  %0 = ingot.map add %x, %zero : (f32[], f32[]) -> f32[]
  %1 = ingot.map mul %0, %zero : (f32[], f32[]) -> f32[]
  return %1 : !ingot.tensor<f32[]>
}

// CHECK-LABEL: @square
// CHECK-NEXT: ingot.map mul %arg0, %arg0
func.func @square(%x: !ingot.tensor<f32[]>) -> !ingot.tensor<f32[]> {
  %two = ingot.constant(array<f64: 2.0>) : f32[]
  %0 = ingot.map pow %x, %two : (f32[], f32[]) -> f32[]
  return %0 : !ingot.tensor<f32[]>
}

// CHECK-LABEL: @broadcasts_come_last
// CHECK-NEXT: ingot.map exp %arg0 : (f32[1, 4]) -> f32[1, 4]
// CHECK-NEXT: ingot.slice {{.*}} -> f32[1, 2]
// CHECK-NEXT: ingot.reshape {{.*}} -> f32[2, 1]
// CHECK-NEXT: ingot.broadcast {{.*}} -> f32[2, n]
func.func @broadcasts_come_last(%x: !ingot.tensor<f32[1, 4]>) -> !ingot.tensor<f32[2, n]> {
  %0 = ingot.broadcast %x : (f32[1, 4]) -> f32[n, 4]
  %1 = ingot.map exp %0 : (f32[n, 4]) -> f32[n, 4]
  %2 = ingot.slice %1 from <[0, 1]> by [1, 1] : (f32[n, 4]) -> f32[n, 2]
  %3 = ingot.transpose %2 [1, 0] : (f32[n, 2]) -> f32[2, n]
  return %3 : !ingot.tensor<f32[2, n]>
}

// CHECK-LABEL: @reshape_merges_a_repeated_axis
// CHECK-NEXT: ingot.broadcast
// CHECK-NEXT: ingot.reshape
func.func @reshape_merges_a_repeated_axis(%x: !ingot.tensor<f32[1, 4]>) -> !ingot.tensor<f32[12]> {
  %0 = ingot.broadcast %x : (f32[1, 4]) -> f32[3, 4]
  %1 = ingot.reshape %0 : (f32[3, 4]) -> f32[12]
  return %1 : !ingot.tensor<f32[12]>
}

// CHECK-LABEL: @views_cancel
// CHECK-NEXT: return %arg0
func.func @views_cancel(%x: !ingot.tensor<f32[n, 2, 3]>) -> !ingot.tensor<f32[n, 2, 3]> {
  %0 = ingot.transpose %x [1, 2, 0] : (f32[n, 2, 3]) -> f32[2, 3, n]
  %1 = ingot.transpose %0 [2, 0, 1] : (f32[2, 3, n]) -> f32[n, 2, 3]
  %2 = ingot.reshape %1 : (f32[n, 2, 3]) -> f32[6*n]
  %3 = ingot.reshape %2 : (f32[6*n]) -> f32[n, 2, 3]
  %4 = ingot.slice %3 from <[0, 0, 0]> by [1, 1, 1] : (f32[n, 2, 3]) -> f32[n, 2, 3]
  return %4 : !ingot.tensor<f32[n, 2, 3]>
}

// CHECK-LABEL: @reversal_stays
// CHECK-NEXT: ingot.slice
func.func @reversal_stays(%x: !ingot.tensor<f32[4]>) -> !ingot.tensor<f32[4]> {
  %0 = ingot.slice %x from <[3]> by [-1] : (f32[4]) -> f32[4]
  return %0 : !ingot.tensor<f32[4]>
}

// CHECK-LABEL: @nothing_is_added
// CHECK-NEXT: return %arg0
func.func @nothing_is_added(%x: !ingot.tensor<f32[n]>,
                            %empty: !ingot.tensor<f32[0]>,
                            %fill: !ingot.tensor<f32[]>)
    -> !ingot.tensor<f32[n]> {
  %0 = ingot.pad %x, %fill low <[0]> high <[0]> : (f32[n], f32[]) -> f32[n]
  %1 = ingot.concat %empty, %0 along 0 : (f32[0], f32[n]) -> f32[n]
  return %1 : !ingot.tensor<f32[n]>
}

// CHECK-LABEL: @reduction_of_one
// CHECK-NEXT: ingot.reshape %arg0 : (f32[n, 1]) -> f32[n]
func.func @reduction_of_one(%x: !ingot.tensor<f32[n, 1]>) -> !ingot.tensor<f32[n]> {
  %0 = ingot.reduce max %x over [1] : (f32[n, 1]) -> f32[n]
  return %0 : !ingot.tensor<f32[n]>
}

// CHECK-LABEL: @constant_index
// CHECK-NEXT: ingot.slice %arg0 from <[n<1:9> - 1]>
func.func @constant_index(%x: !ingot.tensor<f32[n<1:9>]>) -> !ingot.tensor<f32[]> {
  %last = ingot.constant(array<i64: -1>) : i64[]
  %0 = ingot.gather %x[%last] from 0 : (f32[n<1:9>], i64[]) -> f32[]
  return %0 : !ingot.tensor<f32[]>
}

// CHECK-LABEL: @index_that_needs_its_check
// CHECK: ingot.gather
func.func @index_that_needs_its_check(%x: !ingot.tensor<f32[n]>) -> !ingot.tensor<f32[]> {
  %first = ingot.constant(array<i64: 0>) : i64[]
  %0 = ingot.gather %x[%first] from 0 : (f32[n], i64[]) -> f32[]
  return %0 : !ingot.tensor<f32[]>
}
