#include "ops/attribute_keys.h"

namespace ingot {
namespace {

template <typename Attr>
bool Is(const AttributeKey<Attr>& key, mlir::NamedAttribute attribute) {
  return attribute.getName() == key.name && mlir::isa<Attr>(attribute.getValue());
}

bool IsPosition(const AttributeKey<mlir::IntegerAttr>& key, mlir::NamedAttribute attribute) {
  return Is(key, attribute) &&
         mlir::cast<mlir::IntegerAttr>(attribute.getValue()).getType().isSignlessInteger(64);
}

bool IsList(const AttributeKey<mlir::ArrayAttr>& key, mlir::NamedAttribute attribute,
            llvm::function_ref<bool(mlir::Attribute)> is_element) {
  return Is(key, attribute) &&
         llvm::all_of(mlir::cast<mlir::ArrayAttr>(attribute.getValue()), is_element);
}

bool IsDerivation(mlir::Attribute attribute) {
  const auto pair = mlir::dyn_cast<DimsAttr>(attribute);
  return pair && pair.dims().size() == 2 && pair.dims()[0].AsSymbol() != nullptr;
}

mlir::LogicalResult Require(bool is_known, mlir::Operation* op, mlir::NamedAttribute attribute) {
  if (is_known) return mlir::success();
  return op->emitError() << "the attribute " << attribute.getName()
                         << " is unknown, is in the wrong place, or has a value of the wrong type";
}

}  // namespace

mlir::LogicalResult IngotDialect::verifyOperationAttribute(mlir::Operation* op,
                                                           mlir::NamedAttribute attribute) {
  if (mlir::isa<mlir::ModuleOp>(op)) {
    return Require(Is(kSourceAttribute, attribute) || Is(kCompiledInAttribute, attribute) ||
                       Is(kTablesAttribute, attribute) ||
                       IsList(kDerivedAttribute, attribute, IsDerivation),
                   op, attribute);
  }
  if (mlir::isa<mlir::func::FuncOp>(op)) {
    return Require(Is(kGuardAttribute, attribute) ||
                       IsList(kFrozenAttribute, attribute, llvm::IsaPred<mlir::StringAttr>) ||
                       IsList(kLayoutsAttribute, attribute, llvm::IsaPred<LayoutNoteAttr>),
                   op, attribute);
  }
  return Require(IsList(kBuffersAttribute, attribute, llvm::IsaPred<BufferAttr>) ||
                     Is(kAboveAttribute, attribute) ||

                     Is(kBlockingAttribute, attribute),
                 op, attribute);
}

mlir::LogicalResult IngotDialect::verifyRegionArgAttribute(mlir::Operation* op, unsigned, unsigned,
                                                           mlir::NamedAttribute attribute) {
  return Require(Is(kNameAttribute, attribute) || Is(kShardingAttribute, attribute) ||
                     Is(kPoolAttribute, attribute) || IsPosition(kNextAttribute, attribute) ||
                     IsPosition(kParameterAttribute, attribute),
                 op, attribute);
}

mlir::LogicalResult IngotDialect::verifyRegionResultAttribute(mlir::Operation* op, unsigned,
                                                              unsigned,
                                                              mlir::NamedAttribute attribute) {
  return Require(Is(kNameAttribute, attribute) || Is(kShardingAttribute, attribute), op, attribute);
}

}  // namespace ingot
