// Finds the momentum of each running statistic, by following it through the training graph.
//
// Batch norm takes its running mean s to 0.9 * s + 0.1 * mean(x), so s has the momentum 0.9. If the
// layer is called twice the momentum is 0.81, and a count of batches, s + 1, has the momentum 1.
// Parameter servers need these numbers to combine the updates of batches that ran side by side.

#ifndef INGOT_COMPILER_TRAINING_MOMENTUM_H_
#define INGOT_COMPILER_TRAINING_MOMENTUM_H_

#include <map>
#include <set>
#include <string>

#include "ops/model.h"

namespace ingot {

// `function` reads the `statistics` as weights, and `next` has their next values, in order. The
// result has those that are proved to go from s to momentum * s + b, where b depends on no
// statistic, and on which none of the values in `loss` depends.
std::map<std::string, double> FindMomenta(mlir::func::FuncOp function,
                                          const std::set<std::string>& statistics,
                                          llvm::ArrayRef<mlir::Value> next,
                                          llvm::ArrayRef<mlir::Value> loss);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_MOMENTUM_H_
