// Makes the entry points of a training bundle from a model. Each is an ordinary graph, in which the
// loss and the optimiser are operations like the model's own.

#ifndef INGOT_COMPILER_TRAINING_TRAINING_H_
#define INGOT_COMPILER_TRAINING_TRAINING_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/import/onnx_importer.h"
#include "formats/manifest.h"

namespace ingot {

struct TrainingOptions {
  std::string loss;  // "softmax-cross-entropy", "mse" or "output:NAME"
  std::string optimizer = "sgd";
  // Of cross-entropy. By default the last axis that is longer than 1.
  std::optional<int64_t> class_axis;
  Freezing freezing;
};

struct TrainingGraphs {
  // Each module bears the name of its entry point. See formats/training_abi.h.
  std::vector<Graph> entry_points;
  // Lacks only its sections, which are to hold the next two.
  manifest::Training description;
  Weights initializers;
  std::optional<std::string> skeleton;
  std::vector<std::string> warnings;
};

Result<TrainingGraphs> BuildTraining(const std::string& path, const ImportOptions& import,
                                     const TrainingOptions& options, mlir::MLIRContext& context);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_TRAINING_H_
