// Finds the inputs and outputs that `--state` names.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_STATE_PAIRS_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_STATE_PAIRS_H_

#include "compiler/frontend/import_options.h"
#include "ops/model.h"

namespace ingot::frontend {

// Gives each input that a pattern matches its kNextAttribute. Rejects what cannot be paired.
void PairStates(mlir::func::FuncOp function, const std::vector<StatePattern>& patterns);

bool NamesState(std::string_view input, const std::vector<StatePattern>& patterns);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_STATE_PAIRS_H_
