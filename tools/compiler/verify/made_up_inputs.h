// What a call gets that its user does not bring: seeded inputs, and fresh states.

#ifndef INGOT_TOOLS_COMPILER_VERIFY_MADE_UP_INPUTS_H_
#define INGOT_TOOLS_COMPILER_VERIFY_MADE_UP_INPUTS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"
#include "ops/model.h"
#include "runtime/execution/random_inputs.h"

namespace ingot {

// Inputs that suit `states`, which is empty before the first call. Their dynamic sizes are small,
// and if the model allows, not 1 and not alike, which would hide a wrong stride or broadcast.
Result<std::vector<Tensor>> SeededInputs(mlir::func::FuncOp predict,
                                         const manifest::EntryPoint& entry,
                                         std::span<const Tensor> states, uint32_t seed);

// Adds what a context would feed its random operators, so that the reference draws the same.
Result<std::vector<Tensor>> WithRandomInputs(std::vector<Tensor> inputs, RandomInputs& random);

// The states from which a context starts, if its first call has these inputs. They have the
// graph's layout, from which a bundle's may differ.
Result<std::vector<Tensor>> FreshStates(mlir::func::FuncOp predict, std::span<const Tensor> inputs);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_VERIFY_MADE_UP_INPUTS_H_
