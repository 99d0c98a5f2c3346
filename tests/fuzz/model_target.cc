// Models, as ONNX or as text: the importer, every pass, and the preparation of small weights.

#include "compiler/driver/load_graph.h"
#include "compiler/driver/weights/preparation.h"
#include "compiler/passes/passes.h"
#include "mlir/IR/Verifier.h"
#include "ops/evaluator/evaluator.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/target.h"

namespace ingot::fuzz {
namespace {

using mlir::MLIRContext;

constexpr size_t kSeedsForEachText = 12;
// Larger weights are within the limits, and only slow.
constexpr double kMostEvaluatedSteps = 1e5;

Result<Graph> Load(std::string_view input, MLIRContext& context) {
  return LoadGraph(Save(input.starts_with("module") ? "model.mlir" : "model.onnx", input), {},
                   context);
}

void RequireValid(mlir::ModuleOp module, std::string_view stage) {
  Require(mlir::succeeded(mlir::verify(module)), std::format("the graph is valid after {}", stage));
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
    MLIRContext context(MLIRContext::Threading::DISABLED);
    Result<Graph> graph = Load(seeds[i], context);
    if (!graph.ok()) continue;
    (*graph->module)->removeAttr(kSourceAttribute);
    llvm::raw_string_ostream text(seeds.emplace_back());
    graph->module->print(text);
  }
  return seeds;
}

bool Accepts(std::string_view input) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  const Result<Graph> graph = Load(input, context);
  if (!Accepted(graph.status())) return false;
  RequireValid(*graph->module, "loading");
  // The input's length stands in for the flags.
  const PassOptions options{.optimize = input.size() % 8 != 0,
                            .precision = input.size() % 5 == 0 ? Precision::kBF16 : Precision::kF32,
                            .for_cuda = input.size() % 3 == 0};
  for (const Pass& pass : Pipeline()) {
    if (pass.is_optimization && !options.optimize) continue;
    for (const auto function : RunningFunctions(*graph->module)) pass.Run(function, options);
    RequireValid(*graph->module, pass.name);
  }
  return Prepares(*graph);
}

}  // namespace ingot::fuzz
