// Inputs for a model whose user brings none.

#ifndef INGOT_TOOLS_COMMAND_SAMPLE_INPUTS_H_
#define INGOT_TOOLS_COMMAND_SAMPLE_INPUTS_H_

#include <cstdint>
#include <span>
#include <vector>

#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "formats/tensors/tensor.h"

namespace ingot {

// The same for each `seed`: floats uniform in [-1, 1), and integers 0 or 1, which suit token ids
// and masks alike. `symbols` has a size for each symbol.
Result<std::vector<Tensor>> MakeSampleInputs(const manifest::EntryPoint& entry,
                                             std::span<const int64_t> symbols, uint32_t seed = 0);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_SAMPLE_INPUTS_H_
