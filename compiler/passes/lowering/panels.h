// The panels in which a CPU reads the right-hand side of a matmul.
//
// Of narrow types, a lane may take a word of 32 bits from each side: two or four neighbours along
// the depth. The panels then hold each column's neighbours side by side.

#ifndef INGOT_COMPILER_PASSES_LOWERING_PANELS_H_
#define INGOT_COMPILER_PASSES_LOWERING_PANELS_H_

#include "compiler/passes/passes.h"
#include "ops/graph_builder.h"

namespace ingot {

// In columns.
int64_t PanelWidth(const Dim& columns, ElementType type, const TargetDescription& target);

// Whether `op` is a matmul of one matrix or filter, whose depth is whole words of `count`
// elements.
bool CanTakeWords(mlir::Operation* op, int64_t count);

// The same values as GraphBuilder::Packed gives, as a view of panels [..., depth / count,
// width * count].
mlir::Value PackWords(mlir::Value rhs, int64_t groups, int64_t width, int64_t count,
                      GraphBuilder& graph);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_LOWERING_PANELS_H_
