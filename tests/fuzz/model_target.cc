// Models, as ONNX or as text: the importer, every pass, and the preparation of small weights.

#include "compiler/frontend/open_model.h"
#include "compiler/passes/pipeline.h"
#include "mlir/IR/Verifier.h"
#include "ops/evaluator/evaluator.h"
#include "ops/evaluator/preparation.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/target.h"

namespace ingot::fuzz {
namespace {

constexpr size_t kSeedsForEachText = 12;
// Larger weights are within the limits, and only slow.
constexpr double kMostEvaluatedSteps = 1e5;

struct Loaded {
  std::unique_ptr<ModelFile> file;
  Graph graph;
};

Result<Loaded> Load(std::string_view input) {
  INGOT_ASSIGN_OR_RETURN(
      auto file, OpenModel(Save(input.starts_with("module") ? "model.mlir" : "model.onnx", input)));
  INGOT_ASSIGN_OR_RETURN(ImportedModel model, file->Import({}));
  return Loaded{std::move(file), std::move(model.inference)};
}

bool Prepares(const Graph& graph) {
  auto prepare = mlir::ModuleOp(*graph.module).lookupSymbol<mlir::func::FuncOp>(kPrepareFunction);
  if (!Accepted(CheckPreparation(prepare))) return false;
  const auto is_slow = [](GraphOp op) { return CountSteps(op) > kMostEvaluatedSteps; };
  if (llvm::any_of(prepare.getOps<GraphOp>(), is_slow)) return true;
  return llvm::all_of(prepare.front().getTerminator()->getOperands(), [&](mlir::Value weight) {
    return Accepted(Evaluator(graph.weights).Evaluate(weight).status());
  });
}

}  // namespace

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds = GeneratedSeeds("model");
  for (size_t i = 0, models = seeds.size(); i < models; i += kSeedsForEachText) {
    const Result<Loaded> loaded = Load(seeds[i]);
    if (!loaded.ok()) continue;
    mlir::ModuleOp module = *loaded->graph.module;
    module->removeAttr(kSourceAttribute.name);
    llvm::raw_string_ostream text(seeds.emplace_back());
    module.print(text);
  }
  return seeds;
}

bool Accepts(std::string_view input) {
  const Result<Loaded> loaded = Load(input);
  if (!Accepted(loaded.status())) return false;
  const Graph& graph = loaded->graph;
  Require(mlir::succeeded(mlir::verify(*graph.module)), "the graph is valid as it is imported");
  // The input's length stands in for the flags.
  const PipelineOptions options{
      .target = input.size() % 3 == 0 ? *TargetDescription::Named("cuda:sm_90") : DefaultTarget(),
      .optimize = input.size() % 8 != 0,
      .precision = input.size() % 5 == 0 ? Precision::kBF16 : Precision::kF32};
  return Accepted(RunPipeline(*graph.module, options)) && Prepares(graph);
}

}  // namespace ingot::fuzz
