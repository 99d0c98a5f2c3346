// Between a user's request and a strategy, on a graph as it is imported.

#ifndef INGOT_COMPILER_STRATEGY_RESOLUTION_H_
#define INGOT_COMPILER_STRATEGY_RESOLUTION_H_

#include <map>
#include <set>
#include <string>

#include "compiler/passes/sharding/strategy.h"
#include "compiler/strategy/request.h"
#include "ops/model.h"

namespace ingot::sharding {

// An input or a parameter, which a request may name.
struct NamedTensor {
  Shape shape;
  std::optional<unsigned> parameter;
};

struct Subject {
  mlir::ModuleOp module;        // Has marks on the nodes that the request speaks of.
  std::set<std::string> nodes;  // All of the model's.
  std::map<std::string, NamedTensor> tensors;
};

// Adds the layouts that `request` asks for, and says what is asked for in vain.
Status Resolve(const Request& request, const Subject& subject, Strategy& strategy,
               std::vector<std::string>& warnings);

// A request that resolves to `strategy`.
Request Describe(const Strategy& strategy, const Subject& subject);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_STRATEGY_RESOLUTION_H_
