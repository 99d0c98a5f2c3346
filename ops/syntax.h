// The pieces of syntax that the operations' assembly formats name. TableGen decides their names.

#ifndef INGOT_OPS_SYNTAX_H_
#define INGOT_OPS_SYNTAX_H_

#include "ops/ops.h"

namespace ingot {

// NOLINTBEGIN(*-naming)

// f32[batch, 3]
mlir::ParseResult parseType(mlir::AsmParser& parser, mlir::Type& type);
void printType(mlir::AsmPrinter& printer, mlir::Operation* op, mlir::Type type);

// f32[n], i64[n]; or nothing
mlir::ParseResult parseType(mlir::AsmParser& parser, llvm::SmallVectorImpl<mlir::Type>& types);
void printType(mlir::AsmPrinter& printer, mlir::Operation* op, mlir::TypeRange types);

// NOLINTEND(*-naming)

}  // namespace ingot

#endif  // INGOT_OPS_SYNTAX_H_
