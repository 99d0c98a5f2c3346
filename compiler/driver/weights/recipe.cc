#include "compiler/driver/weights/recipe.h"

#include "base/files/file.h"
#include "base/hash.h"
#include "base/text/join.h"
#include "compiler/driver/weights/kept_parts.h"
#include "compiler/passes/rewrite.h"
#include "llvm/ADT/BitVector.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "ops/model.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;

constexpr size_t kMostTableBytes = 16 << 10;

// Leaves the results that depend on a weight for which `is_source` holds, and what they need. Gives
// all that depends on one.
llvm::DenseSet<mlir::Value> KeepDependents(FuncOp prepare,
                                           llvm::function_ref<bool(std::string_view)> is_source) {
  llvm::DenseSet<mlir::Value> dependents;
  const auto depends = [&](mlir::Value value) { return dependents.contains(value); };
  for (mlir::Operation& op : prepare.front()) {
    auto weight = mlir::dyn_cast<WeightOp>(op);
    if (weight ? is_source(weight.getName()) : llvm::any_of(op.getOperands(), depends)) {
      dependents.insert_range(op.getResults());
    }
  }
  mlir::Operation* results = prepare.front().getTerminator();
  llvm::BitVector others;
  for (const mlir::Value result : results->getOperands()) others.push_back(!depends(result));
  results->eraseOperands(others);
  std::ignore = prepare.eraseResults(others);
  RemoveUnused(prepare);
  return dependents;
}

// NonZero and its like find positions by a running count, whose total is compiled into shapes.
std::set<std::string, std::less<>> CountedWeights(FuncOp prepare) {
  std::set<std::string, std::less<>> names;
  llvm::DenseSet<mlir::Value> counted;
  for (mlir::Operation& op : llvm::reverse(prepare.front().without_terminator())) {
    const mlir::Value result = op.getNumResults() == 1 ? op.getResult(0) : mlir::Value();
    const bool counts = mlir::isa<ScanOp>(op) && ElementOf(result) == ElementType::kI64;
    if (!counts && !(result && counted.contains(result))) continue;
    counted.insert_range(op.getOperands());
    if (auto weight = mlir::dyn_cast<WeightOp>(op)) names.insert(weight.getName().str());
  }
  return names;
}

}  // namespace

Status RecipeWriter::Write(const Graph& graph, manifest::EntryPoint& entry, BundleWriter& bundle) {
  mlir::ModuleOp whole = *graph.module;
  const auto counted = CountedWeights(whole.lookupSymbol<FuncOp>(kPrepareFunction));
  // Shape arithmetic is in i64, and may have folded such a tensor into the code as well.
  const auto may_change = [&](std::string_view name) {
    const auto found = initializers_.find(name);
    return found != initializers_.end() && found->second.type() != ElementType::kI64 &&
           !counted.contains(name) && !IsCompiledIn(whole, name);
  };
  mlir::OwningOpRef<mlir::ModuleOp> recipe = mlir::ModuleOp::create(whole.getLoc());
  FuncOp prepare = whole.lookupSymbol<FuncOp>(kPrepareFunction).clone();
  recipe->push_back(prepare);
  KeepDependents(prepare, may_change);
  if (prepare.getNumResults() == 0) return {};

  mlir::Builder builder(prepare);
  mlir::NamedAttrList tables;
  for (WeightOp weight : prepare.getOps<WeightOp>()) {
    const std::string name = weight.getName().str();
    const std::string_view data = AsText(graph.weights.at(name).bytes());
    if (may_change(name)) {
      used_.insert(name);
    } else if (data.size() <= kMostTableBytes) {
      tables.set(name, builder.getStringAttr(data));
    }
  }
  kTablesAttribute.Set(*recipe, tables.getDictionary(builder.getContext()));
  if (const mlir::ArrayAttr derived = kDerivedAttribute.Of(whole)) {
    kDerivedAttribute.Set(*recipe, derived);
  }
  std::string text;
  llvm::raw_string_ostream stream(text);
  recipe->print(stream, mlir::OpPrintingFlags().assumeVerified());
  INGOT_ASSIGN_OR_RETURN(entry.recipe.emplace_back(), bundle.AddSection(AsBytes(text)));
  return {};
}

std::vector<manifest::Initializer> RecipeWriter::Describe(
    const std::optional<manifest::Training>& training, const InitializerRoles& roles) const {
  std::set<std::string> variable = used_;
  std::set<std::string> internal = roles.internal;
  if (training) {
    for (const manifest::Parameter& parameter : training->parameters) {
      if (parameter.role != manifest::Parameter::Role::kConstant) variable.insert(parameter.name);
      // What an exporter has folded from parameters is trained in their place.
      if (parameter.role == manifest::Parameter::Role::kWeight) internal.erase(parameter.name);
    }
  }
  std::vector<manifest::Initializer> described;
  for (const auto& [name, tensor] : initializers_) {
    const std::string digest = Hash(tensor.bytes()).Hex();
    const bool may_change = variable.contains(name) || roles.unread.contains(name);
    described.push_back({name, tensor.type(), tensor.sizes(), may_change ? "" : digest, digest});
    if (roles.aliases.contains(name)) described.back().aliases = roles.aliases.at(name);
    described.back().is_internal = internal.contains(name);
  }
  return described;
}

Result<Graph> ReadRecipe(std::string_view text, const Weights& given, mlir::MLIRContext& context) {
  LoadGraphDialects(context);
  const mlir::ScopedDiagnosticHandler silence(&context, [](mlir::Diagnostic&) {});
  // The parser reads up to a null.
  Graph graph{mlir::parseSourceString<mlir::ModuleOp>(std::string(text), &context), given};
  FuncOp prepare = graph.module ? graph.module->lookupSymbol<FuncOp>(kPrepareFunction) : FuncOp();
  const auto tables = prepare ? kTablesAttribute.Of(*graph.module) : nullptr;
  if (!tables) return BadInput("the bundle is from another release of Ingot; compile it again");

  SetAsideKeptParts(prepare, KeepDependents(prepare, [&](std::string_view name) {
                      return given.contains(name);
                    }));
  RemoveUnused(prepare);
  std::vector<std::string> missing;
  for (WeightOp weight : prepare.getOps<WeightOp>()) {
    const std::string name = weight.getName().str();
    if (graph.weights.contains(name) || IsKeptPart(weight)) continue;
    const auto data = tables.getAs<mlir::StringAttr>(name);
    if (!data) {
      missing.push_back(name);
      continue;
    }
    Sizes sizes;
    for (const Dim& size : ShapeOf(weight)) sizes.push_back(size.constant());
    const auto copy = std::make_shared<const std::string>(data.str());
    graph.weights.emplace(name, HostTensor(ElementOf(weight), sizes, AsBytes(*copy).data(), copy));
  }
  if (missing.empty()) return graph;
  return BadInput("the compiler has folded some of them with {}, which must then be given too",
                  QuoteFirstFew(missing));
}

}  // namespace ingot
