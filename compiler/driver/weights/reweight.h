// Writes a bundle again, with the same code and other values for the model's weights.

#ifndef INGOT_COMPILER_DRIVER_WEIGHTS_REWEIGHT_H_
#define INGOT_COMPILER_DRIVER_WEIGHTS_REWEIGHT_H_

#include <span>
#include <string>

#include "base/files/file_watch.h"
#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "formats/tensors/tensor.h"

namespace ingot {

// `weights` have the names, types and shapes of initializers. The others keep their values. The
// result is what compiling the model with these values gives, and a value that could not have that
// effect is refused. Nothing is written if one of the `sources` has changed meanwhile.
Status Reweight(Bundle bundle, std::span<const Tensor> weights, const FileWatch& sources,
                const std::string& output);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_WEIGHTS_REWEIGHT_H_
