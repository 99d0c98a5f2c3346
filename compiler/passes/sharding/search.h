// Finds strategies by their estimated cost.

#ifndef INGOT_COMPILER_PASSES_SHARDING_SEARCH_H_
#define INGOT_COMPILER_PASSES_SHARDING_SEARCH_H_

#include <optional>

#include "compiler/passes/sharding/cost_model.h"
#include "compiler/passes/sharding/strategy.h"

namespace ingot::sharding {

// Gives `strategy`, which says nothing so far, the layouts at the marks and arguments of the
// fastest plan whose estimated memory is within `budget`, or else of the smallest. Returns that
// estimate.
Cost Search(mlir::func::FuncOp function, const Workload& workload, std::optional<double> budget,
            Strategy& strategy);

// The sub-axes that should split the batch beside what `strategy` says: those that it does not use,
// unless all or none are clearly better.
SubAxisSet ChooseBatchSubAxes(mlir::func::FuncOp function, const Workload& workload,
                              const Strategy& strategy);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_SEARCH_H_
