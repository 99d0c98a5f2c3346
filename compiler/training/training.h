// Makes the entry points of a training bundle from a model. Each is an ordinary graph, in which the
// loss and the optimiser are operations like the model's own.

#ifndef INGOT_COMPILER_TRAINING_TRAINING_H_
#define INGOT_COMPILER_TRAINING_TRAINING_H_

#include <optional>
#include <string>
#include <vector>

#include "compiler/frontend/model_file.h"
#include "formats/manifest/manifest.h"

namespace ingot {

// A factor for the weights whose names match.
struct ScaleByGlob {
  std::string glob;
  double factor = 1;
};

struct TrainingOptions {
  std::string loss;  // See formats/manifest/training_abi.h.
  std::string optimizer = "sgd";
  // These three are for cross-entropy.
  std::optional<int64_t> class_axis;
  std::vector<double> class_weights;
  double label_smoothing = 0;
  // Of each list, the last that matches a weight counts.
  std::vector<ScaleByGlob> rate_scales;
  std::vector<ScaleByGlob> decay_scales;
  Freezing freezing;
};

struct TrainingGraphs {
  // Each module bears the name of its entry point. See formats/manifest/training_abi.h.
  std::vector<Graph> entry_points;
  manifest::Training description;  // Lacks only its sections.
};

Result<TrainingGraphs> BuildTraining(const ImportedModel& model, const TrainingOptions& options);

}  // namespace ingot

#endif  // INGOT_COMPILER_TRAINING_TRAINING_H_
