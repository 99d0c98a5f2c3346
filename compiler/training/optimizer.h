// The optimisers, by PyTorch's formulas. Their hyper-parameters are inputs of the entry point.

#ifndef INGOT_COMPILER_TRAINING_OPTIMIZER_H_
#define INGOT_COMPILER_TRAINING_OPTIMIZER_H_

#include <functional>
#include <string_view>

#include "compiler/training/entry_builder.h"

namespace ingot {

// Gives a weight, and its state in the optimiser, their next values.
using Optimizer = std::function<void(const manifest::Parameter& weight, Term gradient)>;

// Builds what all weights share, at once, so that no update has to wait for it.
Result<Optimizer> AddOptimizer(std::string_view name, EntryBuilder& graph);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_OPTIMIZER_H_
