// The search settles one sub-axis of the mesh after another.
//
// A split of one factor of a matmul implies splits all through a *region* of the graph: for the
// hidden units of a perceptron, both of its matmuls, their gradients and their weights; for the
// heads of attention, everything from the first projection to the last. Regions are few, and each
// is taken whole or not at all. For each sub-axis the search starts once from splitting the batch
// and once from splitting nothing, takes each region that lowers the cost, smallest first, and
// keeps the better end.
//
// Memory enters the cost at a price per byte. The search looks for the lowest price at which the
// plan fits.

#include "compiler/passes/sharding/search.h"

#include <cmath>

#include "compiler/passes/sharding/propagation.h"

namespace ingot::sharding {
namespace {

using NodeId = Plan::NodeId;

// Splitting the batch in the gaps that weights leave adds collectives, so it must gain this much.
constexpr double kClearGain = 0.05;
// Prices are in seconds per byte, as multiples of the ratio in the fastest plan.
constexpr double kLowestPrice = 1e-2;
constexpr double kHighestPrice = 1e4;
// Larger meshes get fewer tries, so that the time to plan hardly grows with them.
constexpr size_t kSubAxesTried = 24;
constexpr size_t kLeastTries = 4;

struct Member {
  NodeId node;
  Split split;  // Of one of its factors.
};

using Region = std::vector<Member>;

// The nodes that a split reaches, were the sub-axis free everywhere.
Region FindRegion(const Plan& plan, const Member& seed, bool reaches_readers = true) {
  Region region = {seed};
  llvm::DenseSet<NodeId> reached = {seed.node};
  const auto offer = [&](NodeId id, int64_t tensor, const std::optional<Split>& split) {
    const auto taken =
        split && !reached.contains(id) ? plan[id].division.Offer(tensor, *split) : std::nullopt;
    if (!taken) return;
    reached.insert(id);
    region.push_back({id, *taken});
  };
  for (size_t i = 0; i < region.size(); ++i) {  // NOLINT(modernize-loop-convert): it grows.
    const auto [id, split] = Member(region[i]);
    const Plan::Node& node = plan[id];
    const std::optional<Split> given = node.division.OnTensor(kResult, split);
    for (const Plan::Edge& edge : node.out) {
      if (i > 0 || reaches_readers) offer(edge.to, edge.operand, given);
    }
    for (const Plan::Edge& edge : node.in) {
      if (plan[edge.from].result)
        offer(edge.from, kResult, node.division.OnTensor(edge.operand, split));
    }
  }
  return region;
}

// Those that split some weight.
std::vector<Region> FindRegions(const Plan& plan, SubAxisId sub_axis) {
  std::vector<Region> regions;
  std::vector<Splits> covered(plan.ids().size());
  for (const NodeId id : plan.ids()) {
    if (!mlir::isa_and_present<DotOp, ConvOp, GatherOp>(plan[id].op)) continue;
    const Division& division = plan[id].division;
    for (const auto [factor, about] : llvm::enumerate(division.rule().factors)) {
      const auto split = division.factors.NextSplit(static_cast<int64_t>(factor), about.size,
                                                    plan.mesh(), sub_axis, plan.batch());
      if (!split || !division.Admits(*split)) continue;
      // A table's columns can be split by themselves, and the rows that were picked be gathered.
      if (mlir::isa<GatherOp>(plan[id].op) && division.OnTensor(0, *split)) {
        regions.push_back(FindRegion(plan, {id, *split}, /*reaches_readers=*/false));
      }
      if (llvm::is_contained(covered[id], *split)) continue;
      Region region = FindRegion(plan, {id, *split});
      for (const Member& member : region) covered[member.node].push_back(member.split);
      regions.push_back(std::move(region));
    }
  }
  std::erase_if(regions, [&](const Region& region) {
    return llvm::none_of(region, [&](const Member& member) {
      return plan[member.node].is_constant || plan[member.node].parameter;
    });
  });
  std::ranges::stable_sort(regions, {}, &Region::size);
  return regions;
}

class Searcher {
 public:
  Searcher(Plan& plan, const Workload& workload, const Strategy& strategy)
      : plan_(plan), strategy_(strategy), model_(plan, workload) {}

  Cost Settle(double price) {
    price_ = price;
    for (const NodeId id : plan_.ids()) plan_[id].division.factors = {};
    for (sub_axis_ = 0; sub_axis_ < plan_.mesh().sub_axes().size(); ++sub_axis_) SettleSubAxis();
    return model_.Estimate();
  }

 private:
  void SettleSubAxis() {
    const std::vector<Region> regions = FindRegions(plan_, sub_axis_);
    SplitBatch(plan_, sub_axis_);
    TakeRegions(regions);
    if (price_ > 0) Try([&] { SplitOptimizerState(plan_, strategy_, sub_axis_); });
    Try([&] {
      Restore({});
      TakeRegions(regions);
      Try([&] { SplitBatch(plan_, sub_axis_); }, kClearGain);
    });
  }

  void TakeRegions(const std::vector<Region>& regions) {
    double best = Score();
    for (const Region& region : regions) {
      std::vector<Layout> before;
      for (const auto& [id, split] : region) {
        Layout& factors = plan_[id].division.factors;
        before.push_back(factors);
        factors.Remove(sub_axis_);
        factors.Add(split);
      }
      if (const double score = Score(); score < best) {
        best = score;
        continue;
      }
      for (auto [member, factors] : llvm::zip(region, before)) {
        plan_[member.node].division.factors = std::move(factors);
      }
    }
  }

  // Keeps what `change` does if it lowers the cost by more than the fraction `gain`.
  void Try(llvm::function_ref<void()> change, double gain = 0) {
    const double before = Score();
    Region splits;
    for (const NodeId id : plan_.ids()) {
      if (const Split* split = plan_[id].division.factors.By(sub_axis_))
        splits.push_back({id, *split});
    }
    change();
    if (Score() >= before * (1 - gain)) Restore(splits);
  }

  void Restore(const Region& splits) {
    for (const NodeId id : plan_.ids()) plan_[id].division.factors.Remove(sub_axis_);
    for (const auto& [id, split] : splits) plan_[id].division.factors.Add(split);
  }

  double Score() {
    const Cost cost = model_.Estimate();
    return cost.seconds + price_ * cost.bytes;
  }

  Plan& plan_;
  const Strategy& strategy_;
  CostModel model_;
  double price_ = 0;
  SubAxisId sub_axis_ = 0;
};

// What the operation that does a node's work wants of one of the node's inputs.
Layout WantedOf(const Plan& plan, const Plan::Node& node) {
  if (node.out.empty()) return {};
  const Plan::Edge& edge = node.out.front();
  const Plan::Node& reader = plan[edge.to];
  if (!reader.is_constant && !IsView(reader.op)) return plan.Wanted(edge);
  Division view(reader.op);
  view.Follow(kResult, WantedOf(plan, reader));
  Division own = node.division;
  own.factors = {};
  own.Follow(kResult, view.LayoutOf(edge.operand));
  return own.LayoutOf(kResult);
}

// Every rank is given the whole of an input, so a split that no reader wants would only have to be
// gathered again. One is left over where a region has been replaced by a better one.
Layout UsedPartOf(const Plan& plan, const Plan::Node& input) {
  const Layout found = input.division.LayoutOf(kResult);
  Layout used = found;
  for (const Split& split : found.splits()) {
    const auto wants = [&](const Plan::Edge& edge) {
      return plan.Wanted(edge, split.sub_axis).has_value();
    };
    if (!input.out.empty() && llvm::none_of(input.out, wants) && used.By(split.sub_axis) != nullptr)
      used.Remove(split.sub_axis);
  }
  return used;
}

void Record(const Plan& plan, Strategy& strategy) {
  for (const NodeId id : plan.ids()) {
    const Plan::Node& node = plan[id];
    if (auto mark = mlir::dyn_cast_if_present<MarkOp>(node.op)) {
      strategy.marks[{mark.getNode().str(), mark.getPosition()}] =
          Permuted(WantedOf(plan, node), Invert(mark.getAxes()));
    } else if (node.parameter) {
      strategy.parameters[*node.parameter] = node.division.LayoutOf(kResult);
    } else if (node.op == nullptr && !NextOf(plan.function(), id) && RankOf(node.result) > 0) {
      strategy.inputs[ArgumentName(plan.function(), id)] = UsedPartOf(plan, node);
    }
  }
}

}  // namespace

Cost Search(mlir::func::FuncOp function, const Workload& workload, std::optional<double> budget,
            Strategy& strategy) {
  Plan plan(function, strategy.mesh);
  Searcher searcher(plan, workload, strategy);
  Cost best = searcher.Settle(0);
  Record(plan, strategy);
  if (!budget || best.bytes <= *budget || strategy.mesh.sub_axes().empty()) return best;

  double low = kLowestPrice * best.seconds / best.bytes;
  double high = kHighestPrice * best.seconds / best.bytes;
  const size_t tries = std::max(kSubAxesTried / strategy.mesh.sub_axes().size(), kLeastTries);
  for (size_t i = 0; i < tries; ++i) {
    const double price = std::sqrt(low * high);
    const Cost cost = searcher.Settle(price);
    const bool fits = cost.bytes <= *budget;
    (fits ? high : low) = price;
    if (best.bytes <= *budget ? fits && cost.seconds < best.seconds : cost.bytes < best.bytes) {
      best = cost;
      Record(plan, strategy);
    }
  }
  return best;
}

SubAxisSet ChooseBatchSubAxes(mlir::func::FuncOp function, const Workload& workload,
                              const Strategy& strategy) {
  SubAxisSet used = 0;
  for (const auto& [place, layout] : strategy.marks) used |= layout.sub_axes();
  for (const auto& [name, layout] : strategy.inputs) used |= layout.sub_axes();
  for (const auto& [position, layout] : strategy.parameters) {
    if (!strategy.optimizer_state.contains(position)) used |= layout.sub_axes();
  }
  Strategy trial = strategy;
  const auto seconds_with = [&](SubAxisSet sub_axes) {
    trial.batch_sub_axes = sub_axes;
    Plan plan(function, strategy.mesh);
    Propagate(plan, trial);
    return CostModel(plan, workload).Estimate().seconds;
  };
  const SubAxisSet all = (1U << strategy.mesh.sub_axes().size()) - 1;
  if (used == 0) return all;
  SubAxisSet best = all & ~used;
  double least = (1 - kClearGain) * seconds_with(best);
  for (const SubAxisSet sub_axes : {SubAxisSet(), all}) {
    if (const double seconds = seconds_with(sub_axes); seconds < least) {
      best = sub_axes;
      least = seconds;
    }
  }
  return best;
}

}  // namespace ingot::sharding
