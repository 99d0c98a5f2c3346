// Limits on @prepare. A model of a few bytes can ask for constants of any size, and it is better
// refused at once than when the memory or the disk has filled.

#ifndef INGOT_OPS_EVALUATOR_PREPARATION_H_
#define INGOT_OPS_EVALUATOR_PREPARATION_H_

#include "base/status.h"
#include "ops/model.h"

namespace ingot {

// Looks only at shapes. The error names the node that asks for too much.
Status CheckPreparation(mlir::func::FuncOp prepare);

}  // namespace ingot

#endif  // INGOT_OPS_EVALUATOR_PREPARATION_H_
