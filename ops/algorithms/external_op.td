// Operators that a user has written in C.

include "ops/dialect.td"

def ExternalOp : TensorOp<"external"> {
  let summary = "One output of the kernel `callee` in a shared library";
  let description = [{
    The library is the u8 bytes of its file. base/libraries/ingot_op.h describes the call.

    - `places` has, for each input that the kernel declares, its position in `inputs` or else -1.
    - `settings` has the value of each attribute that it declares: an array of i64 or of f64, a
      string, or `unit` for none.
    - `elements` and `ranks` describe each output, and `sizes` has their shapes one after another.
    - `tasks` is how often the kernel is called.

    The result is the output numbered `gives`. Operations that differ only in that may share a
    kernel, which then runs the callee once.
  }];
  let arguments = (ins StrAttr:$callee, I64Attr:$gives, Tensor:$library, Variadic<Tensor>:$inputs,
                       DenseI64ArrayAttr:$places, ArrayAttr:$settings, DenseI64ArrayAttr:$elements,
                       DenseI64ArrayAttr:$ranks, DimsAttr:$sizes, DimsAttr:$tasks);
  let assemblyFormat = [{
    $callee `[` $gives `]` `(` $inputs `)` `in` $library attr-dict `:` ` ` `(` ``
    custom<Type>(type($inputs)) `)` `in` custom<Type>(type($library)) `->`
    custom<Type>(type($result))
  }];
  let extraClassDeclaration = [{
    // The types of all the callee's outputs.
    std::vector<TensorType> OutputTypes();
    // Whether the two may share a kernel.
    bool IsSibling(ExternalOp other);
  }];
}
