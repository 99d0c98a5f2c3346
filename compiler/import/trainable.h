// ONNX does not say which initializers are learned. This decides it from their form and their use.

#ifndef INGOT_COMPILER_IMPORT_TRAINABLE_H_
#define INGOT_COMPILER_IMPORT_TRAINABLE_H_

#include <set>
#include <string>
#include <vector>

#include "compiler/import/import_options.h"
#include "compiler/import/onnx_model.h"

namespace ingot::onnx {

struct Trainable {
  std::set<std::string> weights;
  std::set<std::string> statistics;  // Of batch normalisation.
  // Signs that the choice, or the export, does not give the model that the user means.
  std::vector<std::string> warnings;
};

Trainable FindTrainable(const GraphDef& graph, const Freezing& freezing);

}  // namespace ingot::onnx

#endif  // INGOT_COMPILER_IMPORT_TRAINABLE_H_
