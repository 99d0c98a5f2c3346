#include "compiler/frontend/text/text_file.h"

#include <filesystem>

#include "base/files/file.h"
#include "base/option.h"
#include "base/text/printable.h"
#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/builder/state_pairs.h"
#include "compiler/frontend/text/graph_checks.h"
#include "compiler/frontend/text/text_nodes.h"
#include "compiler/frontend/text/text_training.h"
#include "formats/tensors/safetensors.h"
#include "llvm/Support/SourceMgr.h"
#include "mlir/Parser/Parser.h"
#include "ops/evaluator/evaluator.h"
#include "ops/evaluator/preparation.h"

namespace ingot::frontend {
namespace {

namespace fs = std::filesystem;
using mlir::func::FuncOp;

Result<Graph> ParseText(const std::string& path, mlir::MLIRContext& context) {
  INGOT_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, path), {});
  const mlir::SourceMgrDiagnosticHandler handler(sources, &context, stream);
  // An error quotes its line, and MLIR can crash on printing an operation that is not valid.
  context.printOpOnDiagnostic(false);
  Graph graph{mlir::parseSourceFile<mlir::ModuleOp>(sources, &context)};
  if (!graph.module) {
    return BadInput("the graph is not valid:{}", Indented(errors));
  }
  return graph;
}

Result<Weights> ReadSafetensors(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(const SharedBytes file, SharedBytes::Map(path));
  const Result<Safetensors> parsed = ParseSafetensors(file);
  INGOT_RETURN_IF_ERROR(parsed.status().At(path));
  Weights weights;
  for (const auto& [name, type, shape, data] : parsed->tensors) {
    weights.emplace(name, HostTensor(type, shape, data.bytes.data(), data.owner));
  }
  return weights;
}

// A graph that was dumped late reads its weights from @prepare.
Status RunPrepare(FuncOp prepare, Weights& weights) {
  if (prepare.getNumArguments() != 0) return BadInput("@prepare must have no arguments");
  INGOT_RETURN_IF_ERROR(CheckFunction(prepare).status());
  if (llvm::any_of(prepare.front(), [](mlir::Operation& op) { return MayBindSymbols(&op); })) {
    return BadInput("@prepare must have no control flow");
  }
  INGOT_RETURN_IF_ERROR(CheckWeights(prepare, weights));
  INGOT_RETURN_IF_ERROR(CheckPreparation(prepare));
  Weights prepared;
  for (const auto [i, value] : llvm::enumerate(prepare.front().getTerminator()->getOperands())) {
    INGOT_ASSIGN_OR_RETURN(HostTensor tensor, Evaluator(weights).Evaluate(value));
    prepared.emplace(ResultName(prepare, i), std::move(tensor));
  }
  weights = std::move(prepared);
  prepare.erase();
  return {};
}

// A weight has one gradient only if it is one value.
void MergeWeights(FuncOp function) {
  std::map<llvm::StringRef, WeightOp> first;
  for (WeightOp weight : llvm::make_early_inc_range(function.getOps<WeightOp>())) {
    if (!weight->use_empty()) {
      const auto [known, is_new] = first.emplace(weight.getName(), weight);
      if (is_new) continue;
      weight.replaceAllUsesWith(known->second.getResult());
    }
    weight.erase();
  }
}

class TextFile : public ModelFile {
 public:
  explicit TextFile(const std::string& path) : ModelFile(path) {}

  Status Read(const std::optional<std::string>& weights, OpenOriginal open_original) {
    INGOT_ASSIGN_OR_RETURN(graph_, ParseText(path(), context()));
    if (!graph_.predict()) return BadInput("{}: there is no function @predict", path());
    const Result<llvm::SetVector<FuncOp>> reached = CheckFunction(graph_.predict());
    INGOT_RETURN_IF_ERROR(reached.status().At(path()));
    for (FuncOp function : RunningFunctions(*graph_.module)) {
      if (!reached->contains(function)) function.erase();
    }

    const mlir::StringAttr named = kSourceAttribute.Of(*graph_.module);
    if (!named && !weights) return {};
    const bool is_dump = named && !named.getValue().ends_with(".safetensors");
    const std::string source =
        weights.value_or(named ? (fs::path(path()).parent_path() / named.str()).string() : "");
    AddWeightFile(source);
    if (!is_dump) {
      kSourceAttribute.Set(*graph_.module,
                           mlir::StringAttr::get(&context(), fs::absolute(source).string()));
      INGOT_ASSIGN_OR_RETURN(graph_.weights, ReadSafetensors(source));
      return {};
    }
    if (weights) {
      return BadInput(
          "{}: {} takes its weights from '{}', and some of those may be in its code; remove its "
          "ingot.source if that is meant",
          Option("weights"), path(), named.str());
    }
    INGOT_ASSIGN_OR_RETURN(original_, open_original(source));
    for (const std::string& file : original_->weight_files()) AddWeightFile(file);
    return {};
  }

  Result<ImportedModel> Import(const ImportOptions& options) override {
    if (!options.dims.empty() || !options.shapes.empty()) {
      return BadInput("{} and {} apply to ONNX files; {} has its shapes in its types",
                      Option("dim"), Option("shape"), path());
    }
    if (!options.fed.empty()) return BadInput("{} applies to ONNX files", Option("feed"));
    ImportedModel model{graph_.Clone()};
    Graph& graph = model.inference;
    INGOT_RETURN_IF_ERROR(original_ ? TakeFromOriginal(options, model)
                                    : ApplyOptions(options, graph));
    if (auto prepare = graph.module->lookupSymbol<FuncOp>(kPrepareFunction)) {
      INGOT_RETURN_IF_ERROR(RunPrepare(prepare, graph.weights).At(path()));
    } else if (!original_) {
      model.initializers = graph.weights;
    }
    for (const auto& [name, tensor] : model.initializers) model.roles.unread.insert(name);
    for (FuncOp function : RunningFunctions(*graph.module)) {
      INGOT_RETURN_IF_ERROR(CheckWeights(function, graph.weights).At(path()));
      MergeWeights(function);
      for (WeightOp weight : function.getOps<WeightOp>())
        model.roles.unread.erase(weight.getName().str());
    }
    NodeMarks marks(options);
    MarkNodes(graph, marks);
    model.nodes = marks.nodes();
    return model;
  }

  Result<ImportedModel> ImportForTraining(const ImportOptions& options,
                                          const Freezing& freezing) override {
    // Such a graph has lost dropout, and takes batch norm's statistics for weights.
    if (original_ || graph_.module->lookupSymbol<FuncOp>(kPrepareFunction)) {
      return BadInput("{}: {} was compiled for inference; train the model that it was dumped from",
                      Option("loss"), path());
    }
    INGOT_ASSIGN_OR_RETURN(ImportedModel model, Import(options));
    INGOT_ASSIGN_OR_RETURN(model.training, DescribeTraining(model, freezing));
    return model;
  }

  Result<std::vector<ShardingAnnotation>> Annotations(int64_t) const override {
    return std::vector<ShardingAnnotation>();
  }

 private:
  Status TakeFromOriginal(const ImportOptions& options, ImportedModel& model) {
    INGOT_ASSIGN_OR_RETURN(ImportedModel original,
                           original_->Import({.bound = options.bound, .states = options.states}));
    model.inference.weights = std::move(original.inference.weights);
    model.labels = std::move(original.labels);
    return {};
  }

  Status ApplyOptions(const ImportOptions& options, const Graph& graph) const {
    if (!options.bound.empty()) {
      return BadInput("{} applies to ONNX files; make the input a weight in {}", Option("bind"),
                      path());
    }
    return CatchRejection(path(),
                          [&] {
                            PairStates(graph.predict(), options.states);
                            return true;
                          })
        .status();
  }

  Graph graph_;
  std::unique_ptr<ModelFile> original_;
};

}  // namespace

Result<std::unique_ptr<ModelFile>> OpenText(const std::string& path,
                                            const std::optional<std::string>& weights,
                                            OpenOriginal open_original) {
  auto file = std::make_unique<TextFile>(path);
  INGOT_RETURN_IF_ERROR(file->Read(weights, open_original));
  return std::unique_ptr<ModelFile>(std::move(file));
}

}  // namespace ingot::frontend
