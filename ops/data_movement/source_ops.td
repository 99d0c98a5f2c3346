// Operations with no operands.

include "ops/dialect.td"

def ConstantOp : TensorOp<"constant"> {
  let summary = "A small tensor whose elements stand in the graph";
  let description = [{
    Floats are listed as f64 and all else as i64, in row-major order. The shape is static.

        %0 = ingot.constant(array<f64: 0.5, 2.0>) : f32[2]
  }];
  let arguments = (ins AnyAttrOf<[DenseF64ArrayAttr, DenseI64ArrayAttr]>:$elements);
  let assemblyFormat = "`(` $elements `)` attr-dict `:` custom<Type>(type($result))";
  let extraClassDeclaration = "HostTensor Tensor();";
}

def WeightOp : TensorOp<"weight"> {
  let summary = "A constant tensor whose elements stay in the model's file, found by name";
  let arguments = (ins StrAttr:$name);
  let assemblyFormat = "$name attr-dict `:` custom<Type>(type($result))";
}

def DimOp : TensorOp<"dim"> {
  let summary = "The value of one dimension expression, as an i64 scalar";
  let arguments = (ins DimsAttr:$value);
  let assemblyFormat = "$value attr-dict `:` custom<Type>(type($result))";
}

def IotaOp : TensorOp<"iota"> {
  let summary = "The i64 vector 0, 1, 2, ...";
  let assemblyFormat = "attr-dict `:` custom<Type>(type($result))";
}
