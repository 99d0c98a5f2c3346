// The flags of `compile` that make a training bundle.

#ifndef INGOT_TOOLS_COMPILER_TRAINING_FLAGS_H_
#define INGOT_TOOLS_COMPILER_TRAINING_FLAGS_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace ingot {

struct CompileOptions;

struct TrainingFlags {
  std::optional<std::string> loss;
  std::string optimizer = "sgd";
  std::optional<int64_t> class_axis;
  std::vector<std::string> frozen;
  std::vector<std::string> trained;
  bool as_exported = false;
  std::optional<std::string> class_weights;
  std::optional<std::string> label_smoothing;
  std::vector<std::string> rate_scales;
  std::vector<std::string> decay_scales;
};

void AddTrainingFlags(CLI::App& command, TrainingFlags& flags);

// Sets `options.training`, if the flags ask for it.
Status ParseTrainingFlags(const TrainingFlags& flags, CompileOptions& options);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_TRAINING_FLAGS_H_
