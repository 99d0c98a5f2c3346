#include "ops/model.h"

#include <algorithm>

namespace ingot {

std::string ArgumentName(mlir::func::FuncOp function, unsigned position) {
  const auto name = function.getArgAttrOfType<mlir::StringAttr>(position, kNameAttribute);
  return name ? name.str() : std::format("input{}", position);
}

std::string ResultName(mlir::func::FuncOp function, unsigned position) {
  const auto name = function.getResultAttrOfType<mlir::StringAttr>(position, kNameAttribute);
  return name ? name.str() : std::format("output{}", position);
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

}  // namespace ingot
