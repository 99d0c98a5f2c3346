// What is decided about dividing a model among ranks. Propagation works out the rest.

#ifndef INGOT_COMPILER_PASSES_SHARDING_STRATEGY_H_
#define INGOT_COMPILER_PASSES_SHARDING_STRATEGY_H_

#include <map>
#include <set>
#include <string>
#include <utility>

#include "compiler/passes/sharding/layout.h"

namespace ingot::sharding {

struct Strategy {
  // A node's name, and the position of one of its tensors, as in a `mark`.
  using Place = std::pair<std::string, int64_t>;

  Mesh mesh;
  // These layouts are exact: a sub-axis that one does not use repeats the tensor. Axes are the
  // model's.
  std::map<Place, Layout> marks;
  std::map<std::string, Layout> inputs;
  std::map<unsigned, Layout> parameters;
  // The sub-axes that split the batch wherever the layouts above leave them free.
  SubAxisSet batch_sub_axes = 0;
  // Whether all sub-axes split the layers of a generation bundle, for tensor parallelism.
  bool splits_layers = false;
  // The parameters that only the optimiser reads, and whether those sub-axes split them too.
  std::set<unsigned> optimizer_state;
  bool splits_optimizer_state = false;
};

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_STRATEGY_H_
