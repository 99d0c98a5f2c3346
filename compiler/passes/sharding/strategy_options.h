// The strategy that the options of the pass `shard` describe, for `ingot-opt` and for tests.

#ifndef INGOT_COMPILER_PASSES_SHARDING_STRATEGY_OPTIONS_H_
#define INGOT_COMPILER_PASSES_SHARDING_STRATEGY_OPTIONS_H_

#include "compiler/passes/passes.h"
#include "compiler/passes/sharding/strategy.h"

namespace ingot::sharding {

// The batch is split over the axes of the mesh that the options leave unused.
Result<Strategy> StrategyOfOptions(mlir::func::FuncOp function, const ShardOptions& options);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_STRATEGY_OPTIONS_H_
