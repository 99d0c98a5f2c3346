#include "compiler/frontend/onnx/training/module_record.h"

#include <nlohmann/json.hpp>

#include "base/option.h"
#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/onnx/training/initializer_uses.h"

namespace ingot::frontend::onnx {
namespace {

constexpr std::string_view kRecordKey = "ingot.module";
constexpr int kRecordVersion = 1;

// Of the inputs and of their dynamic dimensions.
std::set<std::string_view> NamesIn(const GraphDef& graph) {
  std::set<std::string_view> names;
  for (const InputDef& input : graph.inputs) {
    names.insert(input.name);
    if (!input.shape) continue;
    for (const DeclaredDim& dim : *input.shape) names.insert(dim.label);
  }
  return names;
}

}  // namespace

std::optional<ModuleRecord> ModuleRecord::Of(const Model& model) try {
  if (!model.metadata.contains(kRecordKey)) return std::nullopt;
  const auto json = nlohmann::json::parse(model.metadata.at(kRecordKey));
  if (const int version = json.at("version"); version != kRecordVersion) {
    Reject("the model's '{}' has version {}, and this Ingot reads version {}", kRecordKey, version,
           kRecordVersion);
  }
  ModuleRecord record{json.at("state"), json.at("parameters"), json.at("trained"),
                      json.at("averages"), json.at("aliases")};
  for (const auto& [name, bounds] : json.at("dims").items()) {
    record.dims[name] = {bounds.at(0), bounds.at(1)};
  }
  record.reads_batch_size = json.value("reads_batch_size", false);
  return record;
} catch (const nlohmann::json::exception&) {
  Reject("the model's metadata '{}' is damaged; export it again", kRecordKey);
}

std::set<std::string> FloatsOfState(const Model& model, const ModuleRecord& record) {
  std::set<std::string> names;
  for (const auto& [name, tensor] : model.graph.initializers) {
    if (HoldsFloats(tensor) && record.state.contains(std::string(name))) names.emplace(name);
  }
  return names;
}

Model WithAlgorithm(const Model& model, std::string_view name) {
  Model result = model;
  GraphDef& graph = result.graph = model.algorithms.at(name).graph;
  graph.inputs.insert(graph.inputs.begin(), model.graph.inputs.begin(), model.graph.inputs.end());
  graph.initializers.insert(model.graph.initializers.begin(), model.graph.initializers.end());
  return result;
}

ImportOptions OptionsFor(const Model& model, const ModuleRecord& record, ImportOptions options) {
  const std::set<std::string_view> own = NamesIn(model.graph);
  for (const auto& [name, algorithm] : model.algorithms) {
    for (const std::string_view other : NamesIn(algorithm.graph)) {
      if (own.contains(other)) continue;
      options.dims.erase(std::string(other));
      options.shapes.erase(std::string(other));
      options.bound.erase(std::string(other));
    }
  }
  for (const auto& [name, bounds] : record.dims) {
    if (!own.contains(name)) continue;
    const auto [min, max] = options.dims.try_emplace(name, bounds).first->second;
    if (min > bounds.max || max < bounds.min) {
      Reject("{}: the module was exported for '{}' from {} to {}", Option("dim"), name, bounds.min,
             bounds.max);
    }
    options.dims[name] = {std::max(min, bounds.min), std::min(max, bounds.max)};
  }
  return options;
}

}  // namespace ingot::frontend::onnx
