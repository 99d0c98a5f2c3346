#include "ops/model.h"

#include <algorithm>

namespace ingot {

std::string ArgumentName(mlir::func::FuncOp function, unsigned position) {
  const auto name = kNameAttribute.OfArgument(function, position);
  return name ? name.str() : std::format("input{}", position);
}

std::string ResultName(mlir::func::FuncOp function, unsigned position) {
  const auto name = kNameAttribute.OfResult(function, position);
  return name ? name.str() : std::format("output{}", position);
}

mlir::DictionaryAttr PortNamed(std::string_view name, mlir::MLIRContext* context) {
  mlir::Builder builder(context);
  return builder.getDictionaryAttr(
      builder.getNamedAttr(kNameAttribute.name, builder.getStringAttr(name)));
}

std::optional<unsigned> NextOf(mlir::func::FuncOp function, unsigned argument) {
  const auto next = kNextAttribute.OfArgument(function, argument);
  return next ? std::optional<unsigned>(next.getInt()) : std::nullopt;
}

std::optional<unsigned> ParameterOf(mlir::func::FuncOp function, unsigned argument) {
  const auto position = kParameterAttribute.OfArgument(function, argument);
  return position ? std::optional<unsigned>(position.getInt()) : std::nullopt;
}

void SetNext(mlir::func::FuncOp function, unsigned argument, unsigned result) {
  kNextAttribute.SetOnArgument(function, argument,
                               mlir::Builder(function).getI64IntegerAttr(result));
}

void UpdateType(mlir::func::FuncOp function) {
  mlir::Block& block = function.front();
  function.setType(mlir::FunctionType::get(function.getContext(), block.getArgumentTypes(),
                                           block.getTerminator()->getOperandTypes()));
}

std::vector<mlir::func::FuncOp> CalleesOf(mlir::Operation* op) {
  const auto find = [&](mlir::FlatSymbolRefAttr name) {
    return mlir::SymbolTable::lookupNearestSymbolFrom<mlir::func::FuncOp>(op, name);
  };
  if (auto branch = mlir::dyn_cast<IfOp>(op)) {
    return {find(branch.getThenAttr()), find(branch.getOtherwiseAttr())};
  }
  if (auto loop = mlir::dyn_cast<WhileOp>(op)) return {find(loop.getBodyAttr())};
  return {};
}

std::vector<mlir::func::FuncOp> RunningFunctions(mlir::ModuleOp module) {
  std::vector<mlir::func::FuncOp> functions;
  for (auto function : module.getOps<mlir::func::FuncOp>()) {
    if (function.getName() != kPrepareFunction) functions.push_back(function);
  }
  return functions;
}

std::vector<Dim> InnerSymbols(mlir::func::FuncOp function) {
  std::vector<Dim> symbols;
  for (mlir::Operation& op : function.front()) {
    if (auto read = mlir::dyn_cast<ReadOp>(op)) llvm::append_range(symbols, read.getSymbol());
    if (auto let = mlir::dyn_cast<LetOp>(op)) llvm::append_range(symbols, let.getSymbols());
    if (auto loop = mlir::dyn_cast<WhileOp>(op)) llvm::append_range(symbols, loop.getSymbols());
    for (const mlir::func::FuncOp callee : CalleesOf(&op)) {
      llvm::append_range(symbols, InnerSymbols(callee));
    }
  }
  return symbols;
}

void SubstituteSymbols(mlir::Operation* op,
                       const std::function<std::optional<Dim>(const Dim::Atom&)>& replacement) {
  const auto substitute = [&](Shape dims) {
    for (Dim& dim : dims) dim = dim.Substitute(replacement);
    return dims;
  };
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([&](TensorType type) {
    return TensorType::get(type.getContext(), type.element(), substitute(type.shape()));
  });
  replacer.addReplacement(
      [&](DimsAttr dims) { return DimsAttr::get(dims.getContext(), substitute(dims.dims())); });
  replacer.recursivelyReplaceElementsIn(op, /*replaceAttrs=*/true, /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);
}

std::vector<Dim> SymbolsIn(mlir::Operation* op) {
  std::vector<Dim> symbols;
  const auto collect = [&](Dims dims) {
    for (const Dim& dim : dims) dim.CollectSymbols(symbols);
  };
  for (const mlir::Value argument : op->getRegion(0).getArguments()) collect(ShapeOf(argument));
  op->walk([&](mlir::Operation* inner) {
    for (const mlir::Value result : inner->getResults()) collect(ShapeOf(result));
    for (const mlir::NamedAttribute attribute : inner->getAttrs()) {
      if (const auto dims = mlir::dyn_cast<DimsAttr>(attribute.getValue())) collect(dims.dims());
    }
  });
  std::ranges::sort(symbols);
  return symbols;
}

bool IsCompiledIn(mlir::ModuleOp module, std::string_view weight) {
  const mlir::DictionaryAttr names = kCompiledInAttribute.Of(module);
  return names && names.contains(weight);
}

void MarkCompiledIn(mlir::ModuleOp module, std::string_view weight) {
  mlir::NamedAttrList names(kCompiledInAttribute.Of(module));
  names.set(weight, mlir::UnitAttr::get(module.getContext()));
  kCompiledInAttribute.Set(module, names.getDictionary(module.getContext()));
}

std::map<std::string, Dim> DerivedSymbols(mlir::ModuleOp module) {
  std::map<std::string, Dim> derived;
  if (const auto pairs = kDerivedAttribute.Of(module)) {
    for (const DimsAttr pair : pairs.getAsRange<DimsAttr>()) {
      derived.emplace(pair.dims()[0].AsSymbol()->name, pair.dims()[1]);
    }
  }
  return derived;
}

}  // namespace ingot
