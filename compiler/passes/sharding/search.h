// Finds strategies by their estimated cost.

#ifndef INGOT_COMPILER_PASSES_SHARDING_SEARCH_H_
#define INGOT_COMPILER_PASSES_SHARDING_SEARCH_H_

#include <optional>
#include <string_view>

#include "compiler/passes/sharding/cost_model.h"
#include "compiler/passes/sharding/strategy.h"

namespace ingot::sharding {

// The search speaks through the marks of the nodes of these types.
bool IsSearched(std::string_view node_type);

// Gives `strategy`, which says nothing so far, the layouts of the fastest plan whose estimated
// memory is within `budget`, or else of the smallest. Returns that estimate.
Cost Search(mlir::func::FuncOp function, const Workload& workload, std::optional<double> budget,
            Strategy& strategy);

// The digits that should cut the batch beside what `strategy` says: those that it does not use, and
// those for which that clearly pays.
DigitSet ChooseBatchDigits(mlir::func::FuncOp function, const Workload& workload,
                           const Strategy& strategy);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_SEARCH_H_
