// The graph dialect: its type, its attributes, and what every operation knows about itself.

#ifndef INGOT_OPS_DIALECT_TD
#define INGOT_OPS_DIALECT_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def IngotDialect : Dialect {
  let name = "ingot";
  let cppNamespace = "::ingot";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
}

def Tensor : TypeDef<IngotDialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "a dense tensor of static rank";
  let description = [{
    Each size is an expression over bounded symbols: `!ingot.tensor<f32[batch, 2*seq<1:512>, 64]>`.
    Two sizes are the same only if their expressions are.
  }];
  let parameters = (ins "ElementType":$element, "Shape":$shape);
  let genAccessors = 0;
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    ElementType element() const;
    const Shape& shape() const;
  }];
}

def DimsAttr : AttrDef<IngotDialect, "Dims"> {
  let mnemonic = "dims";
  let summary = "a list of dimension expressions: `[0, seq - 1]`";
  let parameters = (ins "Shape":$dims);
  let genAccessors = 0;
  let hasCustomAssemblyFormat = 1;
  let constBuilderCall = "::ingot::DimsAttr::get($_builder.getContext(), $0)";
  let returnType = "const Shape&";
  let convertFromStorage = "$_self.dims()";
  let extraClassDeclaration = "const Shape& dims() const;";
}

// An enumeration whose cases are spelled `snake_case` in text and `kCamelCase` in C++.
class Enumeration<string name, list<list<string>> cases> :
    I32EnumAttr<name, name, !foreach(i, !range(cases),
                                     I32EnumAttrCase<"k" # cases[i][0], i, cases[i][1]>)> {
  let cppNamespace = "::ingot";
}

def GraphOp : OpInterface<"GraphOp"> {
  let cppNamespace = "::ingot";
  let description = "An operation that computes one tensor from tensors.";
  let methods = [
    InterfaceMethod<[{
      Checks the operands and attributes, and gives the type of the result. What they leave open,
      such as the shape of a reshape, is read from the result's declared type.
    }], "::ingot::Result<::ingot::TensorType>", "InferType">,
    InterfaceMethod<[{
      The meaning of the operation, in plain loops. Fills `result`, which has its final shape and
      holds zeros.
    }], "::ingot::Status", "Evaluate", (ins "const Evaluation&":$inputs, "HostTensor&":$result)>,
    InterfaceMethod<"An equal value that is simpler to compute, or null.",
                    "mlir::Value", "Fold", (ins "GraphBuilder&":$graph), "", "return {};">,
  ];
  let verify = "return VerifyResultType($_op);";
}

def IndexMapOp : OpInterface<"IndexMapOp"> {
  let cppNamespace = "::ingot";
  let description = "An operation that only moves elements, to places that shapes alone decide.";
  let methods = [
    InterfaceMethod<[{
      Where the result's element at `index` comes from: the first source whose guards all hold.
      If there is none, the element is zero.
    }], "std::vector<::ingot::ElementSource>", "Sources", (ins "const Index&":$index)>,
    InterfaceMethod<[{
      Where the operand's element at `index` goes, for an operation that puts each in exactly one
      place.
    }], "std::optional<::ingot::Index>", "Destination", (ins "const Index&":$index), "",
        "return std::nullopt;">,
  ];
}

def DifferentiableOp : OpInterface<"DifferentiableOp"> {
  let cppNamespace = "::ingot";
  let description = "An operation through which a gradient can flow back.";
  let methods = [
    InterfaceMethod<"False for a variant of the operation that has none.",
                    "bool", "HasGradient", (ins), "", "return true;">,
    InterfaceMethod<[{
      The gradient of an operand of floats, given that of the result. Null stands for zeros.
    }], "mlir::Value", "Gradient",
        (ins "GraphBuilder&":$graph, "unsigned":$operand, "mlir::Value":$gradient)>,
  ];
}

def ShardableOp : OpInterface<"ShardableOp"> {
  let cppNamespace = "::ingot";
  let description = "An operation whose work ranks can share. Any other runs whole on each of them.";
  let methods = [
    InterfaceMethod<"Its factors.", "::ingot::ShardingRule", "Sharding">,
    InterfaceMethod<[{
      Its part on one rank. Null stands for the same operation on the rank's shards.
    }], "mlir::Value", "Localize", (ins "GraphBuilder&":$graph, "Part&":$part), "", "return {};">,
  ];
}

defvar kShardable = DeclareOpInterfaceMethods<ShardableOp>;
defvar kLocalized = DeclareOpInterfaceMethods<ShardableOp, ["Localize"]>;
defvar kDifferentiable = DeclareOpInterfaceMethods<DifferentiableOp>;
defvar kPartlyDifferentiable = DeclareOpInterfaceMethods<DifferentiableOp, ["HasGradient"]>;

class TensorOp<string mnemonic, list<string> overrides = [], list<Trait> traits = []> :
    Op<IngotDialect, mnemonic, [Pure, DeclareOpInterfaceMethods<GraphOp, overrides>] # traits> {
  let results = (outs Tensor:$result);
}

// The text of an operation: `text`, other attributes, then `: (operand types) -> result type`.
class Format<string text, list<string> operands = ["input"]> {
  defvar types = !foreach(name, operands, "custom<Type>(type($" # name # "))");
  string format = text # " attr-dict `:` ` ` `(` `` " # !interleave(types, " `,` ") #
                  " `)` `->` custom<Type>(type($result))";
}

#endif  // INGOT_OPS_DIALECT_TD
