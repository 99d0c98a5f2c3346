// The cheapest way from one layout of a tensor to another.

#ifndef INGOT_COMPILER_PASSES_SHARDING_ROUTE_H_
#define INGOT_COMPILER_PASSES_SHARDING_ROUTE_H_

#include <optional>
#include <vector>

#include "compiler/passes/sharding/layout.h"
#include "ops/ops.h"

namespace ingot::sharding {

// One step of it. Its splits of either kind are all even, or all at one place.
struct Move {
  std::optional<Exchange> kind;  // Without one, each rank just drops part of its shard.
  std::vector<SubAxisId> sub_axes;
  Splits removed;
  Splits added;
  Layout before;
  Layout after;
};

// The tensor is the sum of what the ranks hold that differ in the sub-axes `summed`.
std::vector<Move> Route(const Layout& from, SubAxisSet summed, const Layout& to);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_ROUTE_H_
