// Runs a whole function on the reference evaluator, with its branches and loops.

#ifndef INGOT_OPS_EVALUATOR_INTERPRETER_H_
#define INGOT_OPS_EVALUATOR_INTERPRETER_H_

#include <vector>

#include "ops/model.h"

namespace ingot {

using HostTensors = std::vector<HostTensor>;

// The arguments must suit the function's types; their shapes bind its symbols.
Result<HostTensors> Interpret(mlir::func::FuncOp function, const HostTensors& arguments,
                              const Weights& weights);

}  // namespace ingot

#endif  // INGOT_OPS_EVALUATOR_INTERPRETER_H_
