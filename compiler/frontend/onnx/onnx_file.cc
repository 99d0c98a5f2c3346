#include "compiler/frontend/onnx/onnx_file.h"

#include <filesystem>
#include <utility>

#include "base/text/join.h"
#include "compiler/frontend/builder/alternatives.h"
#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/onnx/file/declaration_reader.h"
#include "compiler/frontend/onnx/model_importer.h"
#include "compiler/frontend/onnx/op_libraries.h"
#include "compiler/frontend/onnx/training/module_record.h"
#include "compiler/frontend/onnx/training/pytorch_export.h"
#include "compiler/frontend/onnx/training/trainable_model.h"

namespace ingot::frontend::onnx {
namespace {

StepGraph ImportForInference(const Model& model, const ImportOptions& options,
                             ImportContext& context) {
  const std::optional<ModuleRecord> record = ModuleRecord::Of(model);
  if (!record) return Import(model, options, {}, context);
  const Purpose purpose{.variables = FloatsOfState(model, *record)};
  return Import(model, OptionsFor(model, *record, options), purpose, context);
}

// What the graph's nodes, its subgraphs and its caller read.
void AddReadValues(const GraphDef& graph, std::set<std::string_view>& read) {
  read.insert(graph.outputs.begin(), graph.outputs.end());
  for (const NodeDef& node : graph.nodes) {
    read.insert(node.inputs.begin(), node.inputs.end());
    for (const Attribute& attribute : node.attributes) {
      if (const auto* body = std::get_if<Subgraph>(&attribute.value)) AddReadValues(**body, read);
    }
  }
}

InitializerRoles FindRoles(const Model& model, bool for_training) {
  const std::optional<ModuleRecord> record = ModuleRecord::Of(model);
  std::set<std::string_view> read;
  AddReadValues(model.graph, read);
  for (const auto& [name, algorithm] : model.algorithms) {
    if (for_training) AddReadValues(algorithm.graph, read);
  }
  std::set<std::string> state = record ? record->state : std::set<std::string>();
  for (const SignatureEntry& entry : ReadExportSignature(model)) {
    if (!record && entry.is_persistent && (entry.kind == "PARAMETER" || entry.kind == "BUFFER")) {
      state.emplace(entry.target);
    }
  }
  InitializerRoles roles{.aliases = record ? record->aliases : FindTiedNames(model)};
  for (const auto& [name, tensor] : model.graph.initializers) {
    if (!read.contains(name)) roles.unread.emplace(name);
    if (!state.empty() && !state.contains(std::string(name))) roles.internal.emplace(name);
  }
  return roles;
}

std::vector<ShardingAnnotation> FindAnnotations(const Model& model, int64_t devices) {
  const auto counts = llvm::make_second_range(model.configurations);
  if (!counts.empty() && !llvm::is_contained(counts, devices)) {
    Reject("the model's sharding annotations are for {} devices, not {}", Join(counts, " or "),
           devices);
  }
  const auto chosen =
      llvm::find_if(model.configurations, [&](const auto& each) { return each.second == devices; });
  std::vector<ShardingAnnotation> found;
  for (const NodeDef& node : model.graph.nodes) {
    const auto tensors =
        llvm::to_vector(llvm::concat<const std::string_view>(node.inputs, node.outputs));
    for (const auto& [configuration, tensor, slices] : node.slices) {
      if (!model.configurations.contains(configuration)) {
        Reject("node '{}' names the device configuration '{}', which the model lacks", node.name,
               configuration);
      }
      if (configuration != chosen->first) continue;
      const auto* place = llvm::find(tensors, tensor);
      if (place == tensors.end()) {
        Reject("node '{}' shards '{}', which is none of its tensors", node.name, tensor);
      }
      const int64_t past_inputs = place - tensors.begin() - std::ssize(node.inputs);
      const bool is_output = past_inputs >= 0;
      found.push_back({std::string(node.name), is_output,
                       is_output ? past_inputs : place - tensors.begin(), slices});
    }
  }
  return found;
}

class OnnxFile : public ModelFile {
 public:
  OnnxFile(const std::string& path, std::span<const std::string> op_libraries)
      : ModelFile(path), model_(ReadModel(path)) {
    AddOpLibraries(op_libraries, model_);
    for (const std::string& file : model_.data_files) AddWeightFile(file);
  }

  Result<ImportedModel> Import(const ImportOptions& options) override {
    return Complete(options, [&](ImportContext& context) {
      ImportedModel imported = ImportWithAlternatives(options, [&](const ImportOptions& one) {
        return ImportForInference(model_, one, context);
      });
      imported.initializers = InitializersOf(model_, options);
      // A dump of the graph finds its weights by this.
      const std::string source = std::filesystem::absolute(path());
      kSourceAttribute.Set(*imported.inference.module,
                           mlir::StringAttr::get(&context.mlir, source));
      return imported;
    });
  }

  Result<ImportedModel> ImportForTraining(const ImportOptions& options,
                                          const Freezing& freezing) override {
    return Complete(options, [&](ImportContext& context) {
      return ImportTrainable(model_, options, freezing, context);
    });
  }

  Result<std::vector<ShardingAnnotation>> Annotations(int64_t devices) const override {
    return CatchRejection(path(), [&] { return FindAnnotations(model_, devices); });
  }

  std::optional<Declaration> Declared() const override { return ReadDeclaration(model_); }

 private:
  Result<ImportedModel> Complete(const ImportOptions& options,
                                 llvm::function_ref<ImportedModel(ImportContext&)> import) {
    return CatchRejection(path(), [&] {
      ImportContext shared{context(), NodeMarks(options)};
      ImportedModel imported = import(shared);
      imported.roles = FindRoles(model_, imported.training.has_value());
      imported.nodes = shared.marks.nodes();
      imported.labels = shared.labels;
      return imported;
    });
  }

  Model model_;
};

}  // namespace

Result<std::unique_ptr<ModelFile>> OpenOnnx(const std::string& path,
                                            std::span<const std::string> op_libraries) {
  return CatchRejection(path, [&]() -> std::unique_ptr<ModelFile> {
    return std::make_unique<OnnxFile>(path, op_libraries);
  });
}

}  // namespace ingot::frontend::onnx
