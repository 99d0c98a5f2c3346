// The cheapest way from one layout of a tensor to another.

#ifndef INGOT_COMPILER_PASSES_SHARDING_ROUTE_H_
#define INGOT_COMPILER_PASSES_SHARDING_ROUTE_H_

#include <optional>
#include <vector>

#include "compiler/passes/sharding/layout.h"
#include "ops/ops.h"

namespace ingot::sharding {

// One step of it. Its cuts of either kind are all even, or all at one place.
struct Move {
  std::optional<Exchange> kind;  // Without one, each rank just drops part of its share.
  std::vector<DigitId> digits;
  Cuts removed;
  Cuts added;
  Layout before;
  Layout after;
};

// The tensor is the sum of what the ranks hold that differ in the digits `summed`.
std::vector<Move> Route(const Layout& from, DigitSet summed, const Layout& to);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_ROUTE_H_
