// A bundle with other values for its weights.
//
// Kernels read weights that were folded, packed and cut by the compiler's evaluator. So the program
// ingot-reweight does this work, and MLIR stays out of the caller's process.

#ifndef INGOT_RUNTIME_OTHER_WEIGHTS_H_
#define INGOT_RUNTIME_OTHER_WEIGHTS_H_

#include <string>
#include <vector>

#include "base/status.h"

namespace ingot {

// `weights` is a tensor file, a checkpoint or a directory of checkpoints. `notes` gains what the
// user should know of which values were taken.
Status WriteWithWeights(const std::string& bundle, const std::string& weights,
                        const std::string& output, std::vector<std::string>& notes);

}  // namespace ingot

#endif  // INGOT_RUNTIME_OTHER_WEIGHTS_H_
