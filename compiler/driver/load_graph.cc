#include "compiler/driver/load_graph.h"

#include <set>

#include "base/file.h"
#include "llvm/Support/SourceMgr.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "ops/evaluator.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;

// What the importer guarantees, and text may lack.
Status CheckFunction(FuncOp function) {
  const auto is_tensor = [](mlir::Type type) { return mlir::isa<TensorType>(type); };
  if (!function.getBody().hasOneBlock() || !llvm::all_of(function.getArgumentTypes(), is_tensor) ||
      !llvm::all_of(function.getResultTypes(), is_tensor) ||
      !llvm::all_of(function.front().without_terminator(),
                    [](auto& op) { return mlir::isa<GraphOp, RequireOp>(op); })) {
    return BadInput("@{} must be one block of graph operations on tensors",
                    function.getName().str());
  }
  std::set<Dim> bound;
  for (const mlir::Value input : function.getArguments()) {
    bound.insert(ShapeOf(input).begin(), ShapeOf(input).end());
  }
  for (const Dim& symbol : SymbolsIn(function)) {
    if (!bound.contains(symbol)) {
      return BadInput("no input has the dimension {}", symbol.ToString(/*with_bounds=*/true));
    }
  }
  return {};
}

// A graph that was dumped late reads its weights from @prepare.
Status RunPrepare(FuncOp prepare, Weights& weights) {
  if (prepare.getNumArguments() != 0) return BadInput("@prepare must have no arguments");
  INGOT_RETURN_IF_ERROR(CheckFunction(prepare));
  Weights prepared;
  for (const auto [i, value] : llvm::enumerate(prepare.front().getTerminator()->getOperands())) {
    INGOT_ASSIGN_OR_RETURN(HostTensor tensor, Evaluator(weights).Evaluate(value));
    prepared.emplace(ResultName(prepare, i), std::move(tensor));
  }
  weights = std::move(prepared);
  prepare.erase();
  return {};
}

Result<Graph> LoadText(const std::string& path, const ImportOptions& options,
                       mlir::MLIRContext& context) {
  INGOT_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  std::string errors;
  llvm::raw_string_ostream stream(errors);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBuffer(text, path), {});
  const mlir::SourceMgrDiagnosticHandler handler(sources, &context, stream);
  Graph graph{mlir::parseSourceFile<mlir::ModuleOp>(sources, &context)};
  if (!graph.module) {
    return BadInput("the graph is not valid:\n{}", llvm::StringRef(errors).rtrim().str());
  }

  auto predict = graph.module->lookupSymbol<FuncOp>(kPredictFunction);
  if (!predict) return BadInput("{}: there is no function @predict", path);
  INGOT_RETURN_IF_ERROR(CheckFunction(predict).At(path));
  if (!options.dims.empty() || !options.shapes.empty()) {
    return BadInput("--dim and --shape apply to ONNX files; {} has its shapes in its types", path);
  }
  if (const auto source = (*graph.module)->getAttrOfType<mlir::StringAttr>(kSourceAttribute)) {
    INGOT_ASSIGN_OR_RETURN(Graph original, ImportOnnx(source.str(), options, context));
    graph.weights = std::move(original.weights);
  }
  if (auto prepare = graph.module->lookupSymbol<FuncOp>(kPrepareFunction)) {
    INGOT_RETURN_IF_ERROR(RunPrepare(prepare, graph.weights).At(path));
  }
  return graph;
}

}  // namespace

Result<Graph> LoadGraph(const std::string& path, const ImportOptions& options,
                        mlir::MLIRContext& context) {
  LoadGraphDialects(context);
  return path.ends_with(".mlir") ? LoadText(path, options, context)
                                 : ImportOnnx(path, options, context);
}

}  // namespace ingot
