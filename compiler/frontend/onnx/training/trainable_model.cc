#include "compiler/frontend/onnx/training/trainable_model.h"

#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/onnx/model_importer.h"
#include "compiler/frontend/onnx/training/lossy_exports.h"
#include "compiler/frontend/onnx/training/module_record.h"
#include "compiler/frontend/onnx/training/pytorch_export.h"
#include "compiler/frontend/onnx/training/skeleton.h"
#include "compiler/frontend/onnx/training/trainable.h"

namespace ingot::frontend::onnx {
namespace {

using enum Behaviour::Mode;

// Has all but the graphs.
ImportedModel Describe(const Model& model, const ImportOptions& options, Trainable trainable) {
  for (const auto& [name, tensor] : options.bound) {
    trainable.weights.erase(name);
    trainable.statistics.erase(name);
  }
  const Weights initializers = InitializersOf(model, options);
  TrainableModel result{.weights = trainable.weights,
                        .named_weights = trainable.named,
                        .statistics = trainable.statistics,
                        .warnings = trainable.warnings};
  Skeleton skeleton = MakeSkeleton(model, initializers, options.bound);
  result.skeleton = std::move(skeleton.file);
  result.remainder = std::move(skeleton.remainder);
  result.step_graphs = std::move(skeleton.step_graphs);
  return {.initializers = initializers, .training = std::move(result)};
}

Purpose PurposeFor(const Model& model, const TrainableModel& trainable) {
  Purpose purpose{.has_unbiased_variance = IsFromPyTorch(model) || model.producer == "MindSpore",
                  .variables = trainable.weights};
  purpose.variables.insert(trainable.statistics.begin(), trainable.statistics.end());
  return purpose;
}

// The file has one graph, in which batch norm and dropout are switched between their two modes.
ImportedModel ImportOneGraph(const Model& model, const ImportOptions& options,
                             const Freezing& freezing, ImportContext& context) {
  if (!freezing.as_exported) RejectLossyExport(model, freezing);
  ImportedModel imported = Describe(model, options, FindTrainable(model, freezing));
  TrainableModel& result = *imported.training;
  if (IsFromPyTorch(model) && !freezing.as_exported) {
    result.note =
        "a plain export does not record requires_grad, no_grad, or dropout that it has switched "
        "off; ingot.export keeps those";
  }
  Purpose purpose = PurposeFor(model, result);
  purpose.mode = kInference;
  imported.inference = Import(model, options, purpose, context).graph;
  purpose.has_loss = true;
  result.evaluation = Import(model, options, purpose, context);

  Model training = model;
  RestoreStoppedGradients(training.graph);
  purpose.mode = kTraining;
  purpose.statistics = result.statistics;
  result.training = Import(training, options, purpose, context);
  return imported;
}

// The outputs lose the prefix of their names, and the statistics' next values come last.
StepGraph ImportAlgorithm(const Model& file, std::string_view name, const ModuleRecord& record,
                          const ImportOptions& options, const Purpose& purpose,
                          const std::set<std::string>& statistics, ImportContext& context) {
  Model model = WithAlgorithm(file, name);
  const auto& updates = file.algorithms.at(name).updates;
  Names& outputs = model.graph.outputs;
  for (const auto& [statistic, next] : updates) std::erase(outputs, next);
  for (const std::string& statistic : statistics) outputs.push_back(updates.at(statistic));
  StepGraph result = Import(model, OptionsFor(model, record, options), purpose, context);

  auto function = result.graph.module->lookupSymbol<mlir::func::FuncOp>(kPredictFunction);
  if (function.getNumResults() != outputs.size()) {
    Reject("the outputs of the graph '{}' must be distinct tensors", name);
  }
  for (const auto [position, output] : llvm::enumerate(outputs)) {
    const std::string_view plain = output.substr(output.find('/') + 1);
    kNameAttribute.SetOnResult(function, position, mlir::StringAttr::get(&context.mlir, plain));
  }
  return result;
}

// The file has a graph for each mode, whose nodes do as they say.
ImportedModel ImportModule(const Model& model, const ModuleRecord& record,
                           const ImportOptions& options, const Freezing& freezing,
                           ImportContext& context) {
  if (!model.algorithms.contains(kTrainingGraph)) {
    Reject("the file has lost its graph for training; write it again with ingot.export");
  }
  ImportedModel imported = Describe(model, options, FindTrainable(model, record, freezing));
  TrainableModel& result = *imported.training;
  result.reads_batch_size = record.reads_batch_size;
  for (const std::string& name : result.statistics) {
    if (!record.averages.contains(name)) result.free_statistic = name;
  }
  Purpose purpose = PurposeFor(model, result);
  purpose.variables.merge(FloatsOfState(model, record));
  const ImportOptions main_options = OptionsFor(model, record, options);
  imported.inference = Import(model, main_options, purpose, context).graph;
  purpose.has_loss = true;
  result.evaluation =
      model.algorithms.contains(kEvaluationGraph)
          ? ImportAlgorithm(model, kEvaluationGraph, record, options, purpose, {}, context)
          : Import(model, main_options, purpose, context);
  result.training =
      ImportAlgorithm(model, kTrainingGraph, record, options, purpose, result.statistics, context);
  return imported;
}

}  // namespace

ImportedModel ImportTrainable(const Model& model, const ImportOptions& options,
                              const Freezing& freezing, ImportContext& context) {
  const std::optional<ModuleRecord> record = ModuleRecord::Of(model);
  ImportedModel imported = record ? ImportModule(model, *record, options, freezing, context)
                                  : ImportOneGraph(model, options, freezing, context);
  imported.sizes = imported.training->evaluation.sizes;
  imported.warnings = imported.sizes.pins;
  return imported;
}

}  // namespace ingot::frontend::onnx
