// The weights whose values the importer has built into the graph, as it does with the scales of a
// Resize. Neither training nor other weights may change those.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_COMPILED_IN_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_COMPILED_IN_H_

#include <string_view>

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinOps.h"

namespace ingot {

// On the module: a dictionary with their names as its keys.
inline constexpr llvm::StringLiteral kCompiledInAttribute = "ingot.compiled_in";

inline bool IsCompiledIn(mlir::ModuleOp module, std::string_view weight) {
  const auto names = module->getAttrOfType<mlir::DictionaryAttr>(kCompiledInAttribute);
  return names && names.contains(weight);
}

inline void MarkCompiledIn(mlir::ModuleOp module, std::string_view weight) {
  mlir::NamedAttrList names(module->getAttrOfType<mlir::DictionaryAttr>(kCompiledInAttribute));
  names.set(weight, mlir::UnitAttr::get(module.getContext()));
  module->setAttr(kCompiledInAttribute, names.getDictionary(module.getContext()));
}

}  // namespace ingot

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_COMPILED_IN_H_
