// Other weights for only some of the matrices that the compiler has put side by side.
//
// The bundle has no copy of the remaining ones but the prepared tensor itself. Since nothing but
// moves follows such a `concat`, each byte of that tensor is either new or as it was.

#ifndef INGOT_COMPILER_DRIVER_WEIGHTS_KEPT_PARTS_H_
#define INGOT_COMPILER_DRIVER_WEIGHTS_KEPT_PARTS_H_

#include "compiler/driver/weights/weight_sections.h"
#include "formats/bundle/bundle.h"

namespace ingot {

// Makes placeholders of the operands of those concats that depend on none of `dependents`.
void SetAsideKeptParts(mlir::func::FuncOp prepare, const llvm::DenseSet<mlir::Value>& dependents);
bool IsKeptPart(WeightOp weight);

// Writes the results of the graph's @prepare that have kept parts, and takes them out of it.
// `entry` names their sections in `old`.
Result<WeightSections> WriteAroundKeptParts(const Graph& graph, const manifest::EntryPoint& entry,
                                            const Bundle& old, BundleWriter& bundle);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_WEIGHTS_KEPT_PARTS_H_
