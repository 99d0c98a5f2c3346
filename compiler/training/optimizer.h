// The optimisers, by PyTorch's formulas. Their hyper-parameters are inputs of the entry point.

#ifndef INGOT_COMPILER_TRAINING_OPTIMIZER_H_
#define INGOT_COMPILER_TRAINING_OPTIMIZER_H_

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/training/entry_builder.h"
#include "compiler/training/training.h"

namespace ingot {

// Gives a weight, and its state in the optimiser, their next values.
using Optimizer = std::function<void(const manifest::Parameter& weight, Term gradient)>;

// For each trained weight, all the names that it has in the source module.
using WeightNames = std::map<std::string, std::vector<std::string>>;

// Builds what the weights share, at once, so that no update has to wait for it.
Result<Optimizer> AddOptimizer(const TrainingOptions& options, const WeightNames& weights,
                               EntryBuilder& graph);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_OPTIMIZER_H_
