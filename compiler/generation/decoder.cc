#include "compiler/generation/decoder.h"

#include "base/option.h"
#include "compiler/generation/ports.h"
#include "compiler/generation/settings.h"
#include "compiler/passes/pipeline.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;

// For a model that states no limit.
constexpr int64_t kUsualContext = 4096;

// The graph for one token, at any position below `context`.
struct OneToken {
  ImportedModel model;
  Dim past;
  int64_t context;
};

// Leaves the logits first, and then only the caches. These all get one symbol for their length,
// which is returned.
Dim Tidy(FuncOp function, const std::vector<std::string>& lengths) {
  mlir::Operation* results = function.front().getTerminator();
  llvm::SmallVector<mlir::Value> kept;
  for (const unsigned position : llvm::seq(function.getNumResults())) {
    if (ResultName(function, position) == kLogitsOutput) kept = {results->getOperand(position)};
  }
  for (const unsigned position : llvm::seq(function.getNumArguments())) {
    const std::optional<unsigned> next = NextOf(function, position);
    if (!next) continue;
    SetNext(function, position, kept.size());
    kept.push_back(results->getOperand(*next));
  }
  results->setOperands(kept);
  function.removeResAttrsAttr();
  UpdateType(function);

  Dim past;
  for (const Dim& symbol : SymbolsIn(function)) {
    if (llvm::is_contained(lengths, symbol.AsSymbol()->name)) past = symbol;
  }
  SubstituteSymbols(function->getParentOp(), [&](const Dim::Atom& symbol) {
    return llvm::is_contained(lengths, symbol.name) ? std::optional(past) : std::nullopt;
  });
  return past;
}

void AddPasses(mlir::PassManager& passes, const GenerationOptions& options) {
  passes.addPass(createRecognizeNormalization());
  passes.addPass(createRecognizeGelu());
  passes.addPass(createRecognizeAttention());
  passes.addPass(createFoldPositions());
  passes.addPass(createBatchTokens({options.cache_type}));
}

void Describe(FuncOp function, manifest::Generation& description) {
  description.vocabulary = ShapeOf(function.front().back().getOperand(0))[1].constant();
  description.block_tokens = kPageKeys;
  description.table_alignment = kPagesPerChunk;
  for (const mlir::BlockArgument pool : function.getArguments()) {
    if (!kPoolAttribute.OfArgument(function, pool.getArgNumber())) continue;
    if (description.block_bytes == 0) description.cache_type = ElementOf(pool);
    description.block_bytes += FloorDiv(BytesOf(pool), ShapeOf(pool)[0]).constant();
  }
}

// A decoder that cannot generate may still run call by call.
Status Refusal(const ModelFolder& folder, const Status& cause) {
  if (cause.code() != StatusCode::kBadInput) return cause;
  return BadInput(
      "{}: cannot generate with this decoder: {}. To run it call by call, compile its "
      ".onnx file with {}",
      folder.path, cause.message(), Option("state"));
}

// A graph may allow fewer than the settings say, as where it looks a position up in a table.
int64_t PositionsAllowedBy(FuncOp function, const Dim& past) {
  int64_t allowed = past.range().max + 1;
  for (GatherOp gather : function.getOps<GatherOp>()) {
    mlir::Value index = gather.getIndices().front();
    while (IsView(index.getDefiningOp())) index = index.getDefiningOp()->getOperand(0);
    auto position = index.getDefiningOp<DimOp>();
    if (!position) continue;
    const Dim rows = ShapeOf(gather.getInput())[gather.getAxis()] - (position.getValue()[0] - past);
    if (rows.is_constant()) allowed = std::min(allowed, rows.constant());
  }
  return allowed;
}

Result<OneToken> ImportOneToken(ModelFile& file, const ModelFolder& folder, ImportOptions options,
                                int64_t context) {
  const Result<std::vector<std::string>> lengths = FixOneToken(*file.Declared(), context, options);
  if (!lengths.ok()) return Refusal(folder, lengths.status());
  INGOT_ASSIGN_OR_RETURN(ImportedModel model, file.Import(options));
  model.warnings.clear();  // They speak of dynamic axes that the bundle will not have.
  const Dim past = Tidy(model.inference.predict(), *lengths);
  const auto fold = [](mlir::PassManager& passes) {
    passes.addPass(createSimplify());
    passes.addPass(createFoldPositions());
  };
  INGOT_RETURN_IF_ERROR(RunPasses(*model.inference.module, fold, /*verifies_each_pass=*/false));
  const int64_t allowed = PositionsAllowedBy(model.inference.predict(), past);
  return OneToken{std::move(model), past, allowed};
}

// The first position at which the graph takes another branch than at the start.
std::optional<int64_t> FirstSwitch(const OneToken& graph) {
  std::optional<int64_t> first;
  for (IfOp branch : graph.model.inference.predict().getOps<IfOp>()) {
    const auto holds = [&](int64_t position) {
      return branch.getCondition()[0].Substitute(graph.past, position) != 0;
    };
    for (int64_t position = 1; position < first.value_or(graph.context); ++position) {
      if (holds(position) != holds(0)) first = position;
    }
  }
  return first;
}

// Past a certain length, a model with LongRoPE computes all positions in another way, so that its
// cache is of no use. Its settings or a branch in its graph say so, and its context ends there.
Result<OneToken> ImportWithinContext(ModelFile& file, const ModelFolder& folder,
                                     const DecoderSettings& settings, std::optional<int64_t> asked,
                                     const ImportOptions& options) {
  const int64_t most =
      std::min(settings.context.value_or(asked.value_or(kUsualContext)), kDefaultDimBound);
  INGOT_ASSIGN_OR_RETURN(
      OneToken graph, ImportOneToken(file, folder, options, std::min(asked.value_or(most), most)));
  if (!settings.context && !asked && graph.context == kUsualContext) {
    graph.model.warnings.push_back(std::format(
        "no config.json gives the model's context, so it is {} tokens; set another with {}",
        kUsualContext, Option("context N")));
  }
  const int64_t unchanged = std::min(FirstSwitch(graph).value_or(graph.context),
                                     settings.rescaled_after.value_or(graph.context));
  const char* reason = "";
  if (unchanged < graph.context) {
    reason = ", after which it would compute the cached keys in another way";
    INGOT_ASSIGN_OR_RETURN(graph, ImportOneToken(file, folder, options, unchanged));
    graph.model.warnings.push_back(
        std::format("the model's context ends at {} tokens{}", unchanged, reason));
  }
  if (asked <= graph.context) return graph;
  return BadInput("{} is {}, and the model allows {} tokens{}", Option("context"), *asked,
                  graph.context, reason);
}

}  // namespace

bool HasKvCache(const ModelFile& file) {
  return !FindCachePairs(file.Declared().value_or(Declaration())).empty();
}

Result<ImportedModel> ImportDecoder(ModelFile& file, const ModelFolder& folder,
                                    const GenerationOptions& options, const ImportOptions& import,
                                    manifest::Generation& description) {
  const DecoderSettings settings = DecoderSettings::Of(folder);
  INGOT_ASSIGN_OR_RETURN(OneToken graph,
                         ImportWithinContext(file, folder, settings, options.context, import));
  ImportedModel& model = graph.model;
  description.context = graph.context;
  const auto add = [&](mlir::PassManager& passes) { AddPasses(passes, options); };
  const Status batched = RunPasses(*model.inference.module, add, /*verifies_each_pass=*/false);
  if (!batched.ok()) return Refusal(folder, batched);

  Describe(model.inference.predict(), description);
  std::ranges::copy_if(settings.end_tokens, std::back_inserter(description.end_tokens),
                       [&](int64_t token) { return token < description.vocabulary; });
  if (description.end_tokens.empty()) {
    model.warnings.push_back(
        "the folder names no end token, so only a limit or a stop ends a text");
  }
  if (!folder.files.contains("tokenizer.json")) {
    model.warnings.emplace_back("the folder has no tokenizer.json, so prompts must be token ids");
  }
  model.sizes = {};
  return std::move(model);
}

}  // namespace ingot
