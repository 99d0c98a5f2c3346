#include "compiler/driver/load_graph.h"

#include "base/files/file.h"
#include "base/text/printable.h"
#include "compiler/driver/weights/preparation.h"
#include "compiler/frontend/onnx/file/data_files.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/SourceMgr.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "ops/evaluator/evaluator.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;

Status CheckForm(FuncOp function) {
  const auto is_tensor = [](mlir::Type type) { return mlir::isa<TensorType>(type); };
  const auto is_ours = [](mlir::Operation& op) { return mlir::isa<IngotDialect>(op.getDialect()); };
  if (!function.getBody().hasOneBlock() || !llvm::all_of(function.getArgumentTypes(), is_tensor) ||
      !llvm::all_of(function.getResultTypes(), is_tensor) ||
      !llvm::all_of(function.front().without_terminator(), is_ours)) {
    return BadInput("@{} must be one block of graph operations on tensors",
                    function.getName().str());
  }
  for (const unsigned argument : llvm::seq(function.getNumArguments())) {
    if (NextOf(function, argument) >= function.getNumResults()) {
      return BadInput("@{} has no result to follow argument {}", function.getName().str(),
                      argument);
    }
    if (ParameterOf(function, argument)) {
      return BadInput(
          "this is one entry point of a training bundle; compile the ONNX file instead");
    }
  }
  if (function->hasAttr(kLayoutsAttribute) || !function.getOps<CollectiveOp>().empty()) {
    return BadInput("this is one rank's program; compile a graph from before the pass `shard`");
  }
  for (GradientOp request : function.getOps<GradientOp>())
    INGOT_RETURN_IF_ERROR(request.CheckPath());
  return {};
}

// Adds `function` and all that it calls to `reached`.
Status CheckCalls(FuncOp function, llvm::SetVector<FuncOp>& reached) {
  if (!reached.insert(function)) return BadInput("@{} is called twice", function.getName().str());
  INGOT_RETURN_IF_ERROR(CheckForm(function));
  for (mlir::Operation& op : function.front()) {
    for (FuncOp callee : CalleesOf(&op)) {
      INGOT_RETURN_IF_ERROR(CheckCalls(callee, reached));
      const unsigned carried = mlir::isa<WhileOp>(op) ? op.getNumResults() : 0;
      for (const unsigned argument : llvm::seq(callee.getNumArguments())) {
        callee.removeArgAttr(argument, kNextAttribute);
        if (argument < carried) SetNext(callee, argument, argument);
      }
    }
  }
  return {};
}

// What the importer guarantees, and text may lack. Gives the functions that a call may run.
Result<llvm::SetVector<FuncOp>> CheckFunction(FuncOp function) {
  llvm::SetVector<FuncOp> reached;
  INGOT_RETURN_IF_ERROR(CheckCalls(function, reached));
  std::vector<Dim> bound = InnerSymbols(function);
  for (const mlir::Value input : function.getArguments()) llvm::append_range(bound, ShapeOf(input));
  for (const FuncOp part : reached) {
    for (const Dim& symbol : SymbolsIn(part)) {
      // A body may know tighter bounds.
      const auto binds = [&](const Dim& other) {
        return part == function
                   ? other == symbol
                   : other.AsSymbol() && other.AsSymbol()->name == symbol.AsSymbol()->name;
      };
      if (llvm::none_of(bound, binds)) {
        return BadInput("no input has the dimension {}", symbol.ToString(/*with_bounds=*/true));
      }
    }
  }
  return reached;
}

// A graph that was dumped late reads its weights from @prepare.
Status RunPrepare(FuncOp prepare, Weights& weights) {
  if (prepare.getNumArguments() != 0) return BadInput("@prepare must have no arguments");
  INGOT_RETURN_IF_ERROR(CheckFunction(prepare).status());
  if (llvm::any_of(prepare.front(), [](mlir::Operation& op) { return MayBindSymbols(&op); })) {
    return BadInput("@prepare must have no control flow");
  }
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

// The ONNX file that holds the weights of a graph in text.
std::optional<std::string> SourceOf(const Graph& graph) {
  const auto source = graph.module.get()->getAttrOfType<mlir::StringAttr>(kSourceAttribute);
  return source ? std::optional(source.str()) : std::nullopt;
}

Result<Graph> LoadText(const std::string& path, const ImportOptions& options,
                       mlir::MLIRContext& context) {
  INGOT_ASSIGN_OR_RETURN(Graph graph, ParseText(path, context));
  auto predict = graph.module->lookupSymbol<FuncOp>(kPredictFunction);
  if (!predict) return BadInput("{}: there is no function @predict", path);
  const Result<llvm::SetVector<FuncOp>> reached = CheckFunction(predict);
  INGOT_RETURN_IF_ERROR(reached.status().At(path));
  for (FuncOp function : RunningFunctions(*graph.module)) {
    if (!reached->contains(function)) function.erase();
  }
  if (!options.dims.empty() || !options.shapes.empty()) {
    return BadInput("--dim and --shape apply to ONNX files; {} has its shapes in its types", path);
  }
  if (const std::optional<std::string> source = SourceOf(graph)) {
    INGOT_ASSIGN_OR_RETURN(Graph original, ImportOnnx(*source, options, context));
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

std::vector<std::string> FilesOfWeights(const std::string& path) {
  if (!path.ends_with(".mlir")) return ExternalDataFiles(path);
  mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
  LoadGraphDialects(context);
  const Result<Graph> graph = ParseText(path, context);
  const std::optional<std::string> source = graph.ok() ? SourceOf(*graph) : std::nullopt;
  if (!source) return {};
  std::vector<std::string> files = ExternalDataFiles(*source);
  files.push_back(*source);
  return files;
}

}  // namespace ingot
