// What `ingot.export` writes into an ONNX file beyond the model for inference.
// docs/training-models.md describes the format.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_TRAINING_MODULE_RECORD_H_
#define INGOT_COMPILER_FRONTEND_ONNX_TRAINING_MODULE_RECORD_H_

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "compiler/frontend/import_options.h"
#include "compiler/frontend/onnx/file/onnx_model.h"

namespace ingot::frontend::onnx {

// The names of the graphs in `training_info`. Their values' names start with that and a slash.
inline constexpr std::string_view kTrainingGraph = "training";
inline constexpr std::string_view kEvaluationGraph = "evaluation";

// The sets hold names of initializers.
struct ModuleRecord {
  // Nothing if the file has none.
  static std::optional<ModuleRecord> Of(const Model& model);

  std::set<std::string> state;  // What the module's state_dict has.
  std::set<std::string> parameters;
  std::set<std::string> trained;   // Those that require a gradient.
  std::set<std::string> averages;  // Batch norm's running statistics, and its count of batches.
  std::map<std::string, std::vector<std::string>> aliases;
  std::map<std::string, Dim::Range> dims;  // Beyond these the module takes another path.
  bool reads_batch_size = false;           // Whether its code has fixed or bounded that.
};

// The floats of the module's state. Each must be able to take another value, even a single number
// such as the slope of a PReLU.
std::set<std::string> FloatsOfState(const Model& model, const ModuleRecord& record);

// The model with one of its graphs for training in the place of its main graph.
Model WithAlgorithm(const Model& model, std::string_view name);

// The options for one of a model's graphs: with the record's bounds, and without what concerns only
// its other graphs.
ImportOptions OptionsFor(const Model& model, const ModuleRecord& record, ImportOptions options);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_TRAINING_MODULE_RECORD_H_
