#include "compiler/driver/weights/kept_parts.h"

#include "compiler/passes/rewrite.h"
#include "ops/evaluator/evaluator.h"

namespace ingot {
namespace {

using mlir::Value;

constexpr AttributeKey<mlir::UnitAttr> kKeptAttribute{"kept"};

bool IsOnlyMoved(Value value) {
  return llvm::all_of(value.getUsers(), [](mlir::Operation* user) {
    return mlir::isa<mlir::func::ReturnOp>(user) ||
           (mlir::isa<IndexMapOp>(user) && IsOnlyMoved(user->getResult(0)));
  });
}

void CollectKeptParts(Value value, std::vector<Value>& parts) {
  mlir::Operation* op = value.getDefiningOp();
  if (kKeptAttribute.Of(op)) parts.push_back(value);
  if (!mlir::isa<IndexMapOp>(op)) return;
  for (const Value operand : op->getOperands()) CollectKeptParts(operand, parts);
}

// The bytes that come from kept parts are those that change with what those are filled with.
Result<std::vector<std::byte>> Blend(Value weight, std::span<const Value> parts,
                                     Evaluator evaluator, std::span<const std::byte> old) {
  std::vector<HostTensor> versions;
  for (const std::byte filler : {std::byte{0}, std::byte{0xff}}) {
    for (const Value part : parts) {
      Sizes sizes;
      for (const Dim& size : ShapeOf(part)) sizes.push_back(size.constant());
      HostTensor filled(ElementOf(part), sizes);
      if (!filled.allocated()) return BadInput("a weight does not fit in memory");
      std::fill_n(filled.mutable_data(), filled.bytes().size(), filler);
      evaluator.Bind(part, filled);
    }
    INGOT_ASSIGN_OR_RETURN(const HostTensor version, evaluator.Evaluate(weight));
    versions.push_back(version);
  }
  if (versions[0].bytes().size() != old.size())
    return BadInput("a weight of the bundle has the wrong size");
  std::vector<std::byte> blended(old.begin(), old.end());
  for (auto [byte, first, second] : llvm::zip(blended, versions[0].bytes(), versions[1].bytes())) {
    if (first == second) byte = first;
  }
  return blended;
}

}  // namespace

void SetAsideKeptParts(mlir::func::FuncOp prepare, const llvm::DenseSet<Value>& dependents) {
  for (ConcatOp concat : prepare.getOps<ConcatOp>()) {
    if (!IsStatic(ShapeOf(concat)) || !IsOnlyMoved(concat)) continue;
    GraphBuilder graph(concat);
    for (mlir::OpOperand& part : concat->getOpOperands()) {
      if (dependents.contains(part.get())) continue;
      part.set(graph.Weight("", ElementOf(part.get()), ShapeOf(part.get())));
      kKeptAttribute.Set(part.get().getDefiningOp(), graph.getUnitAttr());
    }
  }
}

bool IsKeptPart(WeightOp weight) { return static_cast<bool>(kKeptAttribute.Of(weight)); }

Result<WeightSections> WriteAroundKeptParts(const Graph& graph, const manifest::EntryPoint& entry,
                                            const Bundle& old, BundleWriter& bundle) {
  mlir::ModuleOp module = *graph.module;
  auto prepare = module.lookupSymbol<mlir::func::FuncOp>(kPrepareFunction);
  mlir::Operation* results = prepare.front().getTerminator();
  WeightSections sections;
  llvm::BitVector written;
  for (const auto [position, weight] : llvm::enumerate(results->getOperands())) {
    std::vector<Value> parts;
    CollectKeptParts(weight, parts);
    written.push_back(!parts.empty());
    const auto buffer = std::ranges::find(entry.buffers, ResultName(prepare, position),
                                          &manifest::Buffer::prepared);
    if (parts.empty() || buffer == entry.buffers.end()) continue;
    for (int64_t rank = 0; rank < old.mesh().ranks(); ++rank) {
      INGOT_ASSIGN_OR_RETURN(
          const SharedBytes before,
          old.ReadSection(buffer->shards.empty() ? buffer->source : buffer->shards[rank]));
      INGOT_ASSIGN_OR_RETURN(
          const auto blended,
          Blend(weight, parts, Evaluator(graph.weights, SymbolsOfRank(module, rank)),
                before.bytes));
      INGOT_ASSIGN_OR_RETURN(sections[buffer->prepared].emplace_back(), bundle.AddSection(blended));
    }
  }
  results->eraseOperands(written);
  std::ignore = prepare.eraseResults(written);
  RemoveUnused(prepare);
  return sections;
}

}  // namespace ingot
