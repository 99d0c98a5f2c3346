// Operations that the runtime carries out between kernels: they bind symbols, check them, and
// choose what runs next. All keep their place in the order of their function.
//
// The body of a branch or a loop is a function of its own, which one operation calls. It shares the
// caller's symbols. A size may be spelled differently on the two sides of a call; whoever builds the
// call keeps the two equal.

include "ops/dialect.td"
include "mlir/IR/SymbolInterfaces.td"

def RequireOp : Op<IngotDialect, "require"> {
  let summary = "Two dimensions that the graph takes to be equal";
  let description = [{
    Checked before any kernel runs if the inputs decide it, and otherwise here. `reason` follows
    "needs" in the error, where the expressions would tell a user nothing.
  }];
  let arguments = (ins DimsAttr:$sides, OptionalAttr<StrAttr>:$reason);
  let assemblyFormat = "$sides attr-dict";
  let extraClassDeclaration = "std::string Complaint();";
  let hasVerifier = 1;
}

def ReadOp : Op<IngotDialect, "read"> {
  let summary = "Binds a symbol to the value of an i64 scalar: a size that depends on data";
  let description = "A value outside the symbol's bounds is an error that names the node.";
  let arguments = (ins Tensor:$input, DimsAttr:$symbol);
  let assemblyFormat = "$input `into` $symbol attr-dict `:` custom<Type>(type($input))";
  let hasVerifier = 1;
}

def LetOp : Op<IngotDialect, "let"> {
  let summary = "Binds symbols to the values of expressions, all at once";
  let arguments = (ins DimsAttr:$symbols, DimsAttr:$values);
  let assemblyFormat = "$symbols `=` $values attr-dict";
  let hasVerifier = 1;
}

def JournalOp : Op<IngotDialect, "journal", [AllTypesMatch<["state", "result"]>]> {
  let summary = "A state, which a `scatter` may update in place since the runtime can undo that";
  let description = [{
    The state is seen as [outer, places, inner]. `places` lists those that the scatter writes, with
    -1 for an index out of range, and `rows` is [outer, number of those, inner]: what they hold so
    far. If the call fails, the runtime puts the rows back.
  }];
  let arguments = (ins Tensor:$state, Tensor:$places, Tensor:$rows);
  let results = (outs Tensor:$result);
  let assemblyFormat = Format<"$rows `at` $places `of` $state", ["state", "places", "rows"]>.format;
}

class CallingOp<string mnemonic, string text> :
    Op<IngotDialect, mnemonic, [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let results = (outs Variadic<Tensor>:$outputs);
  let assemblyFormat = text # " attr-dict `:` ` ` `(` `` custom<Type>(type($inputs)) `)` `->` " #
                       "`(` `` custom<Type>(type($outputs)) `)`";
}

def IfOp : CallingOp<"if", "$condition $then `else` $otherwise `(` $inputs `)`"> {
  let summary = "Calls `then` if the condition is not 0, and `otherwise` if it is";
  let description = "Where the branches differ in a size, each ends by binding a symbol to its own.";
  let arguments = (ins DimsAttr:$condition, FlatSymbolRefAttr:$then, FlatSymbolRefAttr:$otherwise,
                       Variadic<Tensor>:$inputs);
}

def WhileOp : CallingOp<"while", "$condition $body `(` $inputs `)` `next` $symbols `=` $values"> {
  let summary = "Calls `body` for as long as the condition is not 0";
  let description = [{
    The body's results replace its first arguments, and are in the end the results of the loop.
    After each call the symbols take their next values, as in a `let`: they are the counter, and
    the sizes that change from one iteration to the next.

        ingot.let [i] = [0]
        %sum = ingot.while [n - i] @add_row(%zeros, %rows) next [i] = [i + 1]
            : (f32[4], f32[n, 4]) -> (f32[4])
  }];
  let arguments = (ins DimsAttr:$condition, FlatSymbolRefAttr:$body, Variadic<Tensor>:$inputs,
                       DimsAttr:$symbols, DimsAttr:$values);
}
