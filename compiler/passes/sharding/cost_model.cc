// Time is arithmetic, the reading of weights, and traffic. Element-wise work counts for little,
// since it is fused into matmuls. Memory is what stays resident and the peak of the results that
// fusion is likely to leave in memory.

#include "compiler/passes/sharding/cost_model.h"

#include <cmath>

#include "compiler/passes/sharding/route.h"
#include "ops/evaluator/evaluator.h"
#include "ops/reads.h"

namespace ingot::sharding {
namespace {

bool IsAlias(mlir::Operation* op) { return IsView(op) || mlir::isa_and_present<MarkOp>(op); }

bool IsProduct(mlir::Operation* op) { return mlir::isa_and_present<DotOp, ConvOp>(op); }

std::vector<Layout> LayoutsWanted(const Plan& plan, const Plan::Node& node, const Layout& given) {
  std::vector<Layout> wanted;
  if (node.is_output) wanted.push_back(given);
  for (const Plan::Edge& edge : node.out) {
    if (Layout layout = plan.Wanted(edge); !llvm::is_contained(wanted, layout)) {
      wanted.push_back(std::move(layout));
    }
  }
  return wanted;
}

}  // namespace

int64_t Workload::SizeForMemory(const std::string& symbol, Dim::Range range) const {
  // A symbol that is at most 1 says whether something optional is there.
  const int64_t least = range.max > 1 ? 1 : 0;
  return std::clamp(sizes.contains(symbol) ? sizes.at(symbol) : least, range.min, range.max);
}

CostModel::CostModel(const Plan& plan, const Workload& workload)
    : plan_(plan), workload_(workload), entries_(plan.ids().size()) {
  for (const Plan::NodeId id : llvm::reverse(plan.ids())) {
    const Plan::Node& node = plan[id];
    Entry& entry = entries_[id];
    if (node.result) entry.result_bytes = Measure(BytesOf(node.result));
    entry.whole_seconds = Work(node) / workload.device.flops;
    entry.last_reader = node.is_output ? plan.ids().size() - 1 : id;
    for (const Plan::Edge& edge : node.out) {
      const bool is_alias = IsAlias(plan[edge.to].op);
      entry.last_reader =
          std::max(entry.last_reader, is_alias ? entries_[edge.to].last_reader : edge.to);
    }
    const bool is_fused = node.out.size() == 1 && !node.is_output &&
                          mlir::isa_and_present<MapOp>(plan[node.out.front().to].op);
    entry.is_stored = node.op != nullptr && !IsAlias(node.op) && !is_fused;
  }
  for (const Plan::NodeId id : plan.ids()) Update(id);
}

Cost CostModel::Estimate() {
  std::vector<bool> is_stale(entries_.size());
  for (const Plan::NodeId id : plan_.ids()) {
    if (entries_[id].factors == plan_[id].division.factors) continue;
    is_stale[id] = true;
    for (const Plan::Edge& edge : plan_[id].in) is_stale[edge.from] = true;
  }
  Cost cost;
  std::vector<double> freed(entries_.size());
  double alive = 0;
  double peak = 0;
  for (const Plan::NodeId id : plan_.ids()) {
    if (is_stale[id]) Update(id);
    const Entry& entry = entries_[id];
    cost.seconds += entry.seconds;
    cost.bytes += entry.resident_bytes;
    freed[entry.last_reader] += entry.stored_bytes;
    peak = std::max(peak, alive += entry.stored_bytes);
    alive -= freed[id];
  }
  cost.bytes += peak;
  return cost;
}

CostModel::Amount CostModel::Measure(const Dim& size) const {
  const auto at = [&](bool typical) {
    if (size.is_constant()) return static_cast<double>(size.constant());
    const Dim value = size.Substitute([&](const Dim::Atom& symbol) -> Dim {
      if (!typical || symbol.range.max == 1 || workload_.sizes.contains(symbol.name)) {
        return workload_.SizeForMemory(symbol.name, symbol.range);
      }
      // A job that is given many ranks has a batch for them.
      const Dim::Atom* batch = plan_.batch().AsSymbol();
      const bool is_batch = batch != nullptr && batch->name == symbol.name;
      return std::clamp<int64_t>(is_batch ? 8 * plan_.mesh().ranks() : 128, symbol.range.min,
                                 symbol.range.max);
    });
    return static_cast<double>(std::max<int64_t>(value.constant(), 0));
  };
  return {at(true), at(false)};
}

CostModel::Amount CostModel::Fraction(const Layout& layout) const {
  Amount fraction{1, 1};
  Amount rows;
  for (const Split& split : layout.splits()) {
    if (split.depth == 0) rows = Measure(split.extent);
    for (const auto part : {&Amount::typical, &Amount::least}) {
      const double before = std::max(rows.*part, 1.0);
      rows.*part = std::ceil(before / static_cast<double>(split.radix));
      fraction.*part *= rows.*part / before;
    }
  }
  return fraction;
}

double CostModel::Work(const Plan::Node& node) const {
  if (!mlir::isa_and_present<GraphOp>(node.op) || IsAlias(node.op)) return 0;
  const auto count = [&](Dims shape) { return Measure(Product(shape)).typical; };
  const double results = count(ShapeOf(node.result));
  if (auto dot = mlir::dyn_cast<DotOp>(node.op)) return 2 * results * count(dot.depth());
  if (auto attention = mlir::dyn_cast<AttentionOp>(node.op)) {
    return 4 * count(ShapeOf(attention.queries())) * Measure(attention.key_count()).typical;
  }
  if (auto conv = mlir::dyn_cast<ConvOp>(node.op)) {
    return 2 * results * count(Dims(ShapeOf(conv.getFilter())).first(RankOf(conv) - 1));
  }
  return IsPointwise(node.op) ? results : std::max(results, count(ShapeOf(node.op->getOperand(0))));
}

void CostModel::Update(Plan::NodeId id) {
  const Plan::Node& node = plan_[id];
  Entry& entry = entries_[id];
  entry.factors = node.division.factors;
  if (node.is_constant) return;
  const Layout given = node.division.LayoutOf(kResult);
  const std::vector<Layout> wanted = LayoutsWanted(plan_, node, given);
  const double shard = entry.result_bytes.least * Fraction(given).least;
  entry.stored_bytes = entry.is_stored ? shard : 0;
  // What is no slice of the rank's shard arrives as a copy.
  for (const Layout& layout : wanted) {
    if (llvm::all_of(given.splits(), [&](const Split& split) { return layout.Has(split); }))
      continue;
    entry.stored_bytes += entry.result_bytes.least * Fraction(layout).least;
  }
  entry.resident_bytes = node.op == nullptr ? shard : 0;
  entry.seconds = entry.whole_seconds * Fraction(entry.factors).typical +
                  Traffic(node, wanted, entry.result_bytes.typical);
  if (node.op == nullptr) return;
  for (const auto [position, operand] : llvm::enumerate(node.op->getOperands())) {
    const Plan::Node* source = plan_.Find(operand);
    if (SourceOf(operand) != operand || (source != nullptr && !source->is_constant) ||
        !IsStatic(ShapeOf(operand))) {
      continue;
    }
    const double bytes = Measure(BytesOf(operand)).least *
                         Fraction(node.division.LayoutOf(static_cast<int64_t>(position))).least;
    entry.resident_bytes += bytes / static_cast<double>(operand.getNumUses());
    if (IsProduct(node.op)) entry.seconds += bytes / workload_.device.memory_bandwidth;
  }
}

double CostModel::Traffic(const Plan::Node& node, std::span<const Layout> wanted,
                          double bytes) const {
  const Layout given = node.division.LayoutOf(kResult);
  SubAxisSet summed = node.division.SubAxesWith(Division::Role::kSummed);
  double seconds = wanted.size() > 1 ? Travel(given, std::exchange(summed, 0), given, bytes) : 0;
  for (const Layout& layout : wanted) seconds += Travel(given, summed, layout, bytes);
  // Rank 0 collects the outputs.
  if (node.is_output) seconds += Travel(given, 0, Layout(), bytes);
  if (const SubAxisSet combined = node.division.SubAxesWith(Division::Role::kCombined)) {
    seconds += 2 * Travel(Layout(), combined, Layout(), 0);
  }
  return seconds;
}

double CostModel::Travel(const Layout& from, SubAxisSet summed, const Layout& to,
                         double bytes) const {
  if (summed == 0 && from == to) return 0;
  double seconds = 0;
  for (const Move& move : Route(from, summed, to)) {
    if (!move.kind) continue;
    const auto group = static_cast<double>(plan_.mesh().GroupSize(move.sub_axes));
    const double source = bytes * Fraction(move.before).typical;
    const double result = bytes * Fraction(move.after).typical;
    const double rounds = move.kind == Exchange::kAllReduce ? 2 : 1;
    const double sent = rounds * std::max(source, result) * (group - 1) / group;
    seconds += workload_.device.latency * std::log2(group) +
               sent / workload_.device.link_bandwidth +
               (source + result) / workload_.device.memory_bandwidth;
  }
  return seconds;
}

}  // namespace ingot::sharding
