#include "compiler/driver/weights/weight_sections.h"

#include "formats/manifest/shard.h"
#include "ops/evaluator/evaluator.h"

namespace ingot {
namespace {

// What a weight's shard is computed from.
struct Dependencies {
  std::vector<Dim> symbols;
  llvm::SetVector<mlir::Value> common;  // The last values that are the same on all ranks.
};

Dependencies DependenciesOf(mlir::Value weight) {
  llvm::SetVector<mlir::Operation*> reached;
  reached.insert(weight.getDefiningOp());
  for (size_t i = 0; i < reached.size(); ++i) {
    for (const mlir::Value operand : reached[i]->getOperands())
      reached.insert(operand.getDefiningOp());
  }
  auto operations = reached.takeVector();
  llvm::sort(operations, std::mem_fn(&mlir::Operation::isBeforeInBlock));

  Dependencies dependencies;
  llvm::DenseSet<mlir::Value> varying;
  for (mlir::Operation* op : operations) {
    Shape dims = ShapeOf(op->getResult(0));
    op->getAttrDictionary().walk([&](DimsAttr more) { llvm::append_range(dims, more.dims()); });
    for (const Dim& dim : dims) dim.CollectSymbols(dependencies.symbols);
    const auto varies = [&](mlir::Value operand) { return varying.contains(operand); };
    if (IsStatic(dims) && llvm::none_of(op->getOperands(), varies)) continue;
    varying.insert(op->getResult(0));
    dependencies.common.insert_range(
        llvm::make_filter_range(op->getOperands(), std::not_fn(varies)));
  }
  return dependencies;
}

// Ranks on which a weight's symbols are equal have the same shard.
Result<std::vector<manifest::SectionId>> WriteShards(mlir::Value weight, const Weights& stored,
                                                     std::span<const SymbolValues> on_ranks,
                                                     BundleWriter& bundle) {
  const auto [own_symbols, common] = DependenciesOf(weight);
  std::vector<HostTensor> tensors;
  for (const mlir::Value value : common) {
    INGOT_ASSIGN_OR_RETURN(HostTensor tensor, Evaluator(stored).Evaluate(value));
    tensors.push_back(std::move(tensor));
  }
  std::map<SymbolValues, manifest::SectionId> written;
  std::vector<manifest::SectionId> sections;
  for (const SymbolValues& of_rank : on_ranks.first(own_symbols.empty() ? 1 : on_ranks.size())) {
    SymbolValues symbols;
    for (const Dim& symbol : own_symbols) {
      symbols[symbol.AsSymbol()->name] = of_rank.at(symbol.AsSymbol()->name);
    }
    if (!written.contains(symbols)) {
      Evaluator evaluator(stored, symbols);
      for (const auto [value, tensor] : llvm::zip(common, tensors)) evaluator.Bind(value, tensor);
      INGOT_ASSIGN_OR_RETURN(const HostTensor shard, evaluator.Evaluate(weight));
      INGOT_ASSIGN_OR_RETURN(written[symbols], bundle.AddSection(shard.bytes()));
    }
    sections.push_back(written.at(symbols));
  }
  return sections;
}

}  // namespace

Status WriteParameter(std::span<const std::byte> whole, const Mesh& mesh,
                      manifest::Parameter& parameter, BundleWriter& bundle) {
  if (parameter.splits.empty()) {
    INGOT_ASSIGN_OR_RETURN(parameter.initial, bundle.AddSection(whole));
    return {};
  }
  std::map<Sizes, manifest::SectionId> written;
  for (int64_t rank = 0; rank < mesh.ranks(); ++rank) {
    Sizes place;
    for (const manifest::Split& split : parameter.splits)
      place.push_back(mesh.Coordinate(rank, split.sub_axis));
    if (!written.contains(place)) {
      const Shard shard = Shard::Of(parameter, mesh, rank);
      std::vector<std::byte> bytes(shard.bytes());
      shard.Take(whole.data(), bytes.data());
      INGOT_ASSIGN_OR_RETURN(written[place], bundle.AddSection(bytes));
    }
    parameter.shards.push_back(written.at(place));
  }
  parameter.initial = parameter.shards.front();
  return {};
}

SymbolValues SymbolsOfRank(mlir::ModuleOp module, int64_t rank) {
  SymbolValues values;
  for (const auto& [name, expression] : DerivedSymbols(module)) {
    if (name.starts_with(kRankPrefix))
      values[name] = expression.Evaluate({{std::string(kRankSymbol), rank}});
  }
  return values;
}

Result<WeightSections> WeightWriter::Write(const Graph& graph) {
  mlir::ModuleOp module = *graph.module;
  auto prepare = module.lookupSymbol<mlir::func::FuncOp>(kPrepareFunction);
  const auto on_ranks = llvm::map_to_vector(
      llvm::seq(mesh_.ranks()), [&](int64_t rank) { return SymbolsOfRank(module, rank); });
  llvm::DenseMap<mlir::Value, std::vector<manifest::SectionId>*> places;
  for (mlir::Operation& op : prepare.front().without_terminator()) {
    const mlir::Value result = op.getResult(0);
    auto weight = mlir::dyn_cast<WeightOp>(op);
    const auto stored = weight ? graph.weights.find(weight.getName()) : graph.weights.end();
    Formula formula = {op.getName().getAsOpaquePointer(),
                       op.getAttrDictionary().getAsOpaquePointer(),
                       result.getType().getAsOpaquePointer()};
    if (stored != graph.weights.end()) formula.push_back(stored->second.bytes().data());
    // Each graph has its own meanings for the symbols of ranks, and a region is not compared.
    if (mesh_.ranks() > 1 || op.getNumRegions() > 0) formula.push_back(&op);
    for (const mlir::Value operand : op.getOperands()) formula.push_back(places.at(operand));
    places[result] = &written_[formula];
  }
  WeightSections sections;
  for (const auto [i, value] : llvm::enumerate(prepare.front().getTerminator()->getOperands())) {
    std::vector<manifest::SectionId>& written = *places.at(value);
    if (written.empty()) {
      INGOT_ASSIGN_OR_RETURN(written, WriteShards(value, graph.weights, on_ranks, bundle_));
    }
    sections[ResultName(prepare, i)] = written;
  }
  return sections;
}

Status WriteTraining(const ImportedModel& model, const Mesh& mesh, manifest::Training& description,
                     BundleWriter& bundle) {
  for (manifest::Parameter& parameter : description.parameters) {
    if (!parameter.in_model()) continue;
    INGOT_RETURN_IF_ERROR(
        WriteParameter(model.initializers.at(parameter.name).bytes(), mesh, parameter, bundle));
  }
  if (!model.training->skeleton) return {};
  INGOT_ASSIGN_OR_RETURN(description.onnx.emplace_back(),
                         bundle.AddSection(AsBytes(*model.training->skeleton)));
  return {};
}

}  // namespace ingot
