// The one algorithm that carries splits from where they are known to the rest of a graph.

#ifndef INGOT_COMPILER_PASSES_SHARDING_PROPAGATION_H_
#define INGOT_COMPILER_PASSES_SHARDING_PROPAGATION_H_

#include <span>
#include <vector>

#include "compiler/passes/sharding/plan.h"
#include "compiler/passes/sharding/strategy.h"

namespace ingot::sharding {

// Passes the splits that `seeds` have by `sub_axis` on to every node that can take them.
void Spread(Plan& plan, std::span<const Plan::NodeId> seeds, SubAxisId sub_axis);

// Split the inputs' samples, and the optimiser's state but not the weights, and spread that.
void SplitBatch(Plan& plan, SubAxisId sub_axis);
void SplitOptimizerState(Plan& plan, const Strategy& strategy, SubAxisId sub_axis);

// Gives all nodes of a fresh plan their splits.
void Propagate(Plan& plan, const Strategy& strategy);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_PROPAGATION_H_
