// Decides which initializers are learned: by the module's record, or else, since ONNX does not say,
// from their form and their use.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TRAINING_TRAINABLE_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TRAINING_TRAINABLE_H_

#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/import_options.h"
#include "compiler/frontend/onnx/file/onnx_model.h"
#include "compiler/frontend/onnx/training/module_record.h"

namespace ingot::frontend::onnx {

struct Trainable {
  std::set<std::string> weights;
  std::set<std::string> named;       // Those of the weights that --train asks for.
  std::set<std::string> statistics;  // What the model itself updates.
  // Signs that the choice does not give the model that the user means.
  std::vector<std::string> warnings;
};

Trainable FindTrainable(const Model& model, const Freezing& freezing);
Trainable FindTrainable(const Model& model, const ModuleRecord& record, const Freezing& freezing);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TRAINING_TRAINABLE_H_
