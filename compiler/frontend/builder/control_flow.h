// Branches and loops, for the operators that expand into them. The code that builds a body takes
// each value from outside through Body::Capture, and each size through Body::Inside.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_CONTROL_FLOW_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_CONTROL_FLOW_H_

#include <optional>

#include "compiler/frontend/builder/body.h"

namespace ingot::frontend {

using BranchBuilder = llvm::function_ref<Values(Body& body, bool truth)>;

// The results of the branch that is taken, or nothing if the two differ in more than their sizes.
std::optional<Values> Branch(Builder& graph, const Dim& condition, BranchBuilder build);

// A loop needs a limit, or iterations that say whether to go on.
struct Loop {
  std::optional<Dim> limit;  // Not negative.
  Value proceed;             // A boolean scalar: whether to start. Null means yes.
  Values initial;
};

struct Iteration {
  Values carried;  // Their sizes may change, but not their ranks.
  Values scanned;  // These are stacked along a new first axis.
  Value proceed;
  Values joined;  // These are concatenated along their first axis.
};

using IterationBuilder =
    llvm::function_ref<Iteration(Body& body, const Dim& counter, const Values& carried)>;

// The last carried values, then those that are joined, and then the stacks.
Values Repeat(Builder& graph, const Loop& loop, IterationBuilder iterate);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_CONTROL_FLOW_H_
