// The one algorithm that carries cuts from where they are known to the rest of a graph.

#ifndef INGOT_COMPILER_PASSES_SHARDING_PROPAGATION_H_
#define INGOT_COMPILER_PASSES_SHARDING_PROPAGATION_H_

#include <span>
#include <vector>

#include "compiler/passes/sharding/plan.h"
#include "compiler/passes/sharding/strategy.h"

namespace ingot::sharding {

// Passes the cuts that `seeds` have by `digit` on to every node that can take them.
void Spread(Plan& plan, std::span<const Plan::NodeId> seeds, DigitId digit);

// Cut the inputs' samples, and the optimiser's state but not the weights, and spread that.
void CutBatch(Plan& plan, DigitId digit);
void CutOptimizerState(Plan& plan, const Strategy& strategy, DigitId digit);

// Gives all nodes of a fresh plan their cuts.
void Propagate(Plan& plan, const Strategy& strategy);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_PROPAGATION_H_
