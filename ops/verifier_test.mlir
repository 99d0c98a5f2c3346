// What each operation refuses, and in which words.
//
// RUN: ingot-opt %s --split-input-file --verify-diagnostics

func.func @map(%x: !ingot.tensor<f32[n]>) {
  // expected-error @+1 {{gives f32[n], but declares f32[m]}}
  %0 = ingot.map neg %x : (f32[n]) -> f32[m]
  return
}

// -----

func.func @map(%x: !ingot.tensor<f32[n]>) {
  // expected-error @+1 {{add takes 2 operands, not 1}}
  %0 = ingot.map add %x : (f32[n]) -> f32[n]
  return
}

// -----

func.func @map(%x: !ingot.tensor<f32[n]>, %y: !ingot.tensor<f32[m]>) {
  // expected-error @+1 {{operand 0 of add is f32[n], but must be f32[m]}}
  %0 = ingot.map add %x, %y : (f32[n], f32[m]) -> f32[m]
  return
}

// -----

func.func @map(%x: !ingot.tensor<f32[n]>) {
  // expected-error @+1 {{operand 0 of select is f32[n], but must be bool[n]}}
  %0 = ingot.map select %x, %x, %x : (f32[n], f32[n], f32[n]) -> f32[n]
  return
}

// -----

func.func @map(%x: !ingot.tensor<i32[n]>) {
  // expected-error @+1 {{exp is not defined on i32}}
  %0 = ingot.map exp %x : (i32[n]) -> i32[n]
  return
}

// -----

func.func @constant() {
  // expected-error @+1 {{lists the wrong kind of number for f32[]}}
  %0 = ingot.constant(array<i64: 1>) : f32[]
  return
}

// -----

func.func @constant() {
  // expected-error @+1 {{lists 2 elements for i64[3]}}
  %0 = ingot.constant(array<i64: 1, 2>) : i64[3]
  return
}

// -----

func.func @weight() {
  // expected-error @+1 {{has the dynamic type f32[n]}}
  %0 = ingot.weight "w" : f32[n]
  return
}

// -----

func.func @dim() {
  // expected-error @+1 {{takes 1 expression, not 2}}
  %0 = ingot.dim <[n, m]> : i64[]
  return
}

// -----

func.func @iota() {
  // expected-error @+1 {{gives i64[4], but declares f32[4]}}
  %0 = ingot.iota : f32[4]
  return
}

// -----

func.func @broadcast(%x: !ingot.tensor<f32[2]>) {
  // expected-error @+1 {{cannot broadcast [2] to [4]}}
  %0 = ingot.broadcast %x : (f32[2]) -> f32[4]
  return
}

// -----

func.func @reshape(%x: !ingot.tensor<f32[n, 2]>) {
  // expected-error @+1 {{[n, 2] and [n] differ in size}}
  %0 = ingot.reshape %x : (f32[n, 2]) -> f32[n]
  return
}

// -----

func.func @transpose(%x: !ingot.tensor<f32[2, 2]>) {
  // expected-error @+1 {{[1, 1] is not a permutation of 2 axes}}
  %0 = ingot.transpose %x [1, 1] : (f32[2, 2]) -> f32[2, 2]
  return
}

// -----

func.func @slice(%x: !ingot.tensor<f32[4, 4]>) {
  // expected-error @+1 {{needs a start, a step and a size for each of 2 axes}}
  %0 = ingot.slice %x from <[0]> by [1] : (f32[4, 4]) -> f32[4, 4]
  return
}

// -----

func.func @slice(%x: !ingot.tensor<f32[4]>) {
  // expected-error @+1 {{reaches position 5 on an axis of size 4}}
  %0 = ingot.slice %x from <[1]> by [2] : (f32[4]) -> f32[3]
  return
}

// -----

func.func @pad(%x: !ingot.tensor<f32[4]>) {
  // expected-error @+1 {{cannot fill f32[4] with f32[4]}}
  %0 = ingot.pad %x, %x low <[0]> high <[0]> : (f32[4], f32[4]) -> f32[4]
  return
}

// -----

func.func @pad(%x: !ingot.tensor<f32[4]>, %fill: !ingot.tensor<f32[]>) {
  // expected-error @+1 {{needs two amounts for each of 1 axes}}
  %0 = ingot.pad %x, %fill low <[]> high <[0]> : (f32[4], f32[]) -> f32[4]
  return
}

// -----

func.func @pad(%x: !ingot.tensor<f32[4]>, %fill: !ingot.tensor<f32[]>) {
  // expected-error @+1 {{an amount is negative}}
  %0 = ingot.pad %x, %fill low <[-1]> high <[1]> : (f32[4], f32[]) -> f32[4]
  return
}

// -----

func.func @concat(%x: !ingot.tensor<f32[4]>) {
  // expected-error @+1 {{has no operand with an axis 1}}
  %0 = ingot.concat %x, %x along 1 : (f32[4], f32[4]) -> f32[8]
  return
}

// -----

func.func @concat(%x: !ingot.tensor<f32[2, 3]>, %y: !ingot.tensor<f32[2, 4]>) {
  // expected-error @+1 {{cannot join f32[2, 3] and f32[2, 4] along axis 0}}
  %0 = ingot.concat %x, %y along 0 : (f32[2, 3], f32[2, 4]) -> f32[4, 3]
  return
}

// -----

func.func @gather(%x: !ingot.tensor<f32[4]>, %i: !ingot.tensor<i64[2]>) {
  // expected-error @+1 {{cannot index 2 axes of [4] from axis 0}}
  %0 = ingot.gather %x[%i, %i] from 0 : (f32[4], i64[2], i64[2]) -> f32[2]
  return
}

// -----

func.func @gather(%x: !ingot.tensor<f32[4]>, %i: !ingot.tensor<i32[2]>) {
  // expected-error @+1 {{indices are i32[2], but must be i64[2]}}
  %0 = ingot.gather %x[%i] from 0 : (f32[4], i32[2]) -> f32[2]
  return
}

// -----

func.func @reduce(%x: !ingot.tensor<f32[4]>) {
  // expected-error @+1 {{cannot reduce f32 by sub}}
  %0 = ingot.reduce sub %x over [0] : (f32[4]) -> f32[]
  return
}

// -----

func.func @reduce(%x: !ingot.tensor<i32[4]>) {
  // expected-error @+1 {{only a sum of floats has a mean}}
  %0 = ingot.reduce add %x over [0] {mean} : (i32[4]) -> i32[]
  return
}

// -----

func.func @reduce(%x: !ingot.tensor<f32[2, 3]>) {
  // expected-error @+1 {{axis 1 is out of order, or not one of 2}}
  %0 = ingot.reduce add %x over [1, 0] : (f32[2, 3]) -> f32[]
  return
}

// -----

func.func @scan(%x: !ingot.tensor<f32[]>) {
  // expected-error @+1 {{needs rows, not a scalar}}
  %0 = ingot.scan add %x : (f32[]) -> f32[]
  return
}

// -----

func.func @softmax(%x: !ingot.tensor<i32[4]>) {
  // expected-error @+1 {{needs rows of floats, not i32[4]}}
  %0 = ingot.softmax %x : (i32[4]) -> i32[4]
  return
}

// -----

func.func @normalize(%x: !ingot.tensor<f32[]>) {
  // expected-error @+1 {{needs rows of floats, not f32[]}}
  %0 = ingot.normalize %x {epsilon = 0.0} : (f32[]) -> f32[]
  return
}

// -----

func.func @pool(%x: !ingot.tensor<f32[4, 4]>) {
  // expected-error @+1 {{a window of 1 axes does not suit [4, 4]}}
  %0 = ingot.pool max %x sizes [1] strides [1] dilations [1] low [0] high [0]
      : (f32[4, 4]) -> f32[4, 4]
  return
}

// -----

func.func @pool(%x: !ingot.tensor<f32[1, 4, 4]>) {
  // expected-error @+1 {{sizes, strides and dilations must be positive}}
  %0 = ingot.pool max %x sizes [0] strides [1] dilations [1] low [0] high [0]
      : (f32[1, 4, 4]) -> f32[1, 4, 4]
  return
}

// -----

func.func @conv(%x: !ingot.tensor<f32[1, 4, 4]>, %w: !ingot.tensor<f32[4, 4]>) {
  // expected-error @+1 {{the filter f32[4, 4] does not suit the image f32[1, 4, 4]}}
  %0 = ingot.conv %x, %w groups 1 strides [1] dilations [1] low [0] high [0]
      : (f32[1, 4, 4], f32[4, 4]) -> f32[1, 4, 4]
  return
}

// -----

func.func @conv(%x: !ingot.tensor<f32[1, 4, 4]>, %w: !ingot.tensor<f32[1, 3, 4]>) {
  // expected-error @+1 {{has 4 channels, but the filter takes 6 to 4 in 2 groups}}
  %0 = ingot.conv %x, %w groups 2 strides [1] dilations [1] low [0] high [0]
      : (f32[1, 4, 4], f32[1, 3, 4]) -> f32[1, 4, 4]
  return
}

// -----

func.func @dot(%x: !ingot.tensor<f32[2, 3]>) {
  // expected-error @+1 {{cannot multiply f32[2, 3] by f32[2, 3]}}
  %0 = ingot.dot %x, %x : (f32[2, 3], f32[2, 3]) -> f32[2, 3]
  return
}

// -----

func.func @pack(%x: !ingot.tensor<f32[2, 3]>) {
  // expected-error @+1 {{cannot split [2, 3] into 2 groups of panels 4 wide}}
  %0 = ingot.pack %x {batch_rank = 0, groups = 2, width = 4} : (f32[2, 3]) -> f32[2, 3]
  return
}

// -----

func.func @unpack(%x: !ingot.tensor<f32[1, 1, 2, 4]>) {
  // expected-error @+1 {{[1, 1, 2, 4] is not a packing of [2, 5]}}
  %0 = ingot.unpack %x {batch_rank = 0} : (f32[1, 1, 2, 4]) -> f32[2, 5]
  return
}

// -----

func.func @require() {
  // expected-error @+1 {{compares 2 dimensions, not 1}}
  ingot.require <[n]>
  return
}

// -----

func.func @kernel(%x: !ingot.tensor<f32[4]>) {
  // expected-error @+1 {{has a body whose arguments are not of its operands' types}}
  %0 = ingot.kernel loop(%x) : (f32[4]) -> f32[5] {
  ^bb0(%y: !ingot.tensor<f32[5]>):
    ingot.yield %y : f32[5]
  }
  return
}

// -----

// expected-error @+1 {{unknown element type f8}}
func.func private @type(!ingot.tensor<f8[2]>)

// -----

// expected-error @+1 {{a size is negative in [-2]}}
func.func private @type(!ingot.tensor<f32[-2]>)

// -----

// expected-error @+1 {{unknown function pow}}
func.func private @type(!ingot.tensor<f32[pow(n, 2)]>)
