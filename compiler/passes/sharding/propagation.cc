// Sub-axes spread one at a time. A node that has a cut offers it to its neighbours, and a node that
// has none by that sub-axis takes one of its offers. Where neighbours end up disagreeing, the
// tensor between them is resharded. So the order of the offers decides where traffic falls:
//
// 1. The operations of a node that the strategy names follow their operands, as it asks.
// 2. Operations that reduce nothing follow their operands, and then their readers. A change of
//    layout therefore comes as late as it can.
// 3. Matmuls and reductions choose last, when they have heard from all sides. They take the split
//    that the most bytes agree with.

#include "compiler/passes/sharding/propagation.h"

#include <set>
#include <tuple>

#include "ops/reads.h"

namespace ingot::sharding {
namespace {

using NodeId = Plan::NodeId;

// Splitting a smaller tensor of the optimiser's would cost more in collectives than it saves.
constexpr int64_t kLeastElementsToSplit = 4096;

enum class Turn : uint8_t { kNamed, kForward, kBackward, kReducing };

int64_t Elements(mlir::Value value) { return Typical(Product(ShapeOf(value))); }

std::optional<Split> Choose(const Plan& plan, NodeId id, SubAxisId sub_axis, bool hears_readers) {
  const Plan::Node& node = plan[id];
  std::vector<std::pair<Split, mlir::Value>> offers;
  const auto hear = [&](const Plan::Edge& edge, int64_t tensor, const std::optional<Split>& split) {
    const std::optional<Split> taken = split ? node.division.Offer(tensor, *split) : std::nullopt;
    if (taken) offers.emplace_back(*taken, edge.source);
  };
  for (const Plan::Edge& edge : node.in) {
    hear(edge, edge.operand, plan[edge.from].division.SplitOf(kResult, sub_axis));
  }
  for (const Plan::Edge& edge : node.out) {
    if (hears_readers && node.result) hear(edge, kResult, plan.Wanted(edge, sub_axis));
  }
  if (offers.empty()) return std::nullopt;
  const auto splits = llvm::make_first_range(offers);
  if (llvm::all_equal(splits)) return offers.front().first;
  return std::ranges::max(llvm::to_vector_of<Split, 2>(splits), {}, [&](const Split& split) {
    const bool sums = node.division.rule().factors[split.axis].role == Division::Role::kSummed;
    int64_t saved = sums ? -Elements(node.result) : 0;
    for (const auto& [other, tensor] : offers) saved += other == split ? Elements(tensor) : 0;
    return saved;
  });
}

void SpreadAll(Plan& plan, std::vector<NodeId> seeds) {
  // A split that divides what another leaves can only follow that one.
  int64_t deepest = 0;
  for (const NodeId seed : seeds) {
    for (const Split& split : plan[seed].division.factors.splits())
      deepest = std::max(deepest, split.depth);
  }
  for (int64_t depth = 0; depth <= deepest; ++depth) {
    for (const SubAxisId sub_axis : llvm::seq(plan.mesh().sub_axes().size())) {
      const auto is_due = [&](NodeId seed) {
        const Split* split = plan[seed].division.factors.By(sub_axis);
        return split != nullptr && split->depth == depth;
      };
      Spread(plan, llvm::filter_to_vector(seeds, is_due), sub_axis);
    }
  }
}

bool IsOptimizerState(const Plan::Node& node, const Strategy& strategy) {
  return node.parameter && strategy.optimizer_state.contains(*node.parameter);
}

template <typename Key>
std::optional<Layout> Find(const std::map<Key, Layout>& layouts, const Key& key) {
  const auto found = layouts.find(key);
  return found != layouts.end() ? std::optional(found->second) : std::nullopt;
}

std::optional<Layout> StatedLayout(const Plan& plan, NodeId id, const Strategy& strategy) {
  const Plan::Node& node = plan[id];
  if (node.parameter) return Find(strategy.parameters, *node.parameter);
  if (node.op == nullptr) return Find(strategy.inputs, ArgumentName(plan.function(), id));
  auto mark = mlir::dyn_cast<MarkOp>(node.op);
  const auto layout =
      mark ? Find(strategy.marks, {mark.getNode().str(), mark.getPosition()}) : std::nullopt;
  return layout ? std::optional(Permuted(*layout, mark.getAxes())) : std::nullopt;
}

// Does `work` with the weights fixed: they are where they are read, whatever the optimiser does.
void WithWeightsFixed(Plan& plan, const Strategy& strategy, llvm::function_ref<void()> work) {
  const auto open = llvm::filter_to_vector(plan.ids(), [&](NodeId id) {
    return plan[id].parameter && !plan[id].is_fixed && !IsOptimizerState(plan[id], strategy);
  });
  for (const NodeId id : open) plan[id].is_fixed = true;
  work();
  for (const NodeId id : open) plan[id].is_fixed = false;
}

void SplitAxis(Plan& plan, NodeId id, int64_t axis, SubAxisId sub_axis) {
  Division& division = plan[id].division;
  const Dim& size = ShapeOf(plan[id].result)[axis];
  if (division.factors.By(sub_axis) != nullptr || size == 1) return;
  const auto split = division.LayoutOf(kResult).NextSplit(axis, size, plan.mesh(), sub_axis);
  if (const auto taken = split ? division.Offer(kResult, *split) : std::nullopt) {
    division.factors.Add(*taken);
    Spread(plan, std::span(&id, 1), sub_axis);
  }
}

// Fixes all that lies between a pool and its attention, so that no KV cache ever travels.
void FixCache(Plan& plan, NodeId id) {
  if (plan[id].is_fixed || mlir::isa_and_present<AttentionOp>(plan[id].op)) return;
  plan[id].is_fixed = true;
  for (const Plan::Edge& edge : plan[id].out) FixCache(plan, edge.to);
}

// Tensor parallelism, as in Megatron-LM. Attention splits by heads, from the KV cache outwards.
// Then each matmul with a weight that has no split yet splits its columns, and the one that follows
// it takes that split along its depth. So a pair of matmuls costs one all-reduce.
void SplitLayers(Plan& plan) {
  const auto sub_axes = llvm::seq<SubAxisId>(plan.mesh().sub_axes().size());
  const auto pools = llvm::filter_to_vector(plan.ids(), [&](NodeId id) {
    return plan[id].op == nullptr && kPoolAttribute.OfArgument(plan.function(), id);
  });
  for (const SubAxisId sub_axis : sub_axes) {
    for (const NodeId pool : pools) SplitAxis(plan, pool, 1, sub_axis);
  }
  for (const NodeId pool : pools) FixCache(plan, pool);
  for (const SubAxisId sub_axis : sub_axes) {
    for (const NodeId id : plan.ids()) {
      auto dot = mlir::dyn_cast_or_null<DotOp>(plan[id].op);
      if (dot && plan.Find(SourceOf(dot.getRhs())) == nullptr) {
        SplitAxis(plan, id, RankOf(dot) - 1, sub_axis);
      }
    }
  }
}

}  // namespace

void Spread(Plan& plan, std::span<const NodeId> seeds, SubAxisId sub_axis) {
  std::set<std::tuple<Turn, NodeId, NodeId>> waiting;
  const auto invite = [&](NodeId id, Turn turn) {
    const Plan::Node& node = plan[id];
    if (node.is_fixed || node.division.factors.By(sub_axis) != nullptr) return;
    if (turn == Turn::kForward && (node.is_named || node.is_constant)) {
      turn = Turn::kNamed;
    } else if (node.division.Reduces()) {
      turn = Turn::kReducing;
    }
    waiting.emplace(turn, turn == Turn::kBackward ? -id : id, id);
  };
  const auto announce = [&](NodeId id) {
    for (const Plan::Edge& edge : plan[id].out) invite(edge.to, Turn::kForward);
    for (const Plan::Edge& edge : plan[id].in) invite(edge.from, Turn::kBackward);
  };
  llvm::for_each(seeds, announce);
  while (!waiting.empty()) {
    const auto [turn, order, id] = waiting.extract(waiting.begin()).value();
    if (const std::optional<Split> split = Choose(plan, id, sub_axis, turn != Turn::kNamed)) {
      plan[id].division.factors.Add(*split);
      announce(id);
    }
  }
}

void SplitBatch(Plan& plan, SubAxisId sub_axis) {
  std::vector<NodeId> seeds;
  for (const mlir::BlockArgument argument : plan.function().getArguments()) {
    Plan::Node& input = plan[static_cast<NodeId>(argument.getArgNumber())];
    const Shape& shape = ShapeOf(argument);
    if (input.is_fixed || input.parameter || shape.empty() || shape[0] != plan.batch()) continue;
    const auto split = input.division.factors.NextSplit(0, shape[0], plan.mesh(), sub_axis);
    if (!split || !input.division.Admits(*split)) continue;
    input.division.factors.Add(*split);
    seeds.push_back(static_cast<NodeId>(argument.getArgNumber()));
  }
  Spread(plan, seeds, sub_axis);
}

void SplitOptimizerState(Plan& plan, const Strategy& strategy, SubAxisId sub_axis) {
  std::vector<NodeId> seeds;
  for (const NodeId id : plan.ids()) {
    Plan::Node& state = plan[id];
    if (state.is_fixed || !IsOptimizerState(state, strategy) ||
        Elements(state.result) < kLeastElementsToSplit) {
      continue;
    }
    Splits splits;
    for (const auto [axis, size] : llvm::enumerate(ShapeOf(state.result))) {
      const auto split =
          state.division.factors.NextSplit(static_cast<int64_t>(axis), size, plan.mesh(), sub_axis);
      if (split && state.division.Admits(*split)) splits.push_back(*split);
    }
    if (splits.empty()) continue;
    // The outermost long axis keeps shards contiguous, and equal or nearly so.
    const auto is_fair = [](const Split& split) {
      return split.is_even() || split.extent.constant() > 32;
    };
    const auto fair = llvm::find_if(splits, is_fair);
    state.division.factors.Add(fair != splits.end() ? *fair : splits.front());
    seeds.push_back(id);
  }
  WithWeightsFixed(plan, strategy, [&] { Spread(plan, seeds, sub_axis); });
}

void Propagate(Plan& plan, const Strategy& strategy) {
  std::set<std::string> named;
  for (const auto& [place, layout] : strategy.marks) named.insert(place.first);
  std::vector<NodeId> seeds;
  std::vector<NodeId> optimizer_seeds;
  for (const NodeId id : plan.ids()) {
    Plan::Node& node = plan[id];
    node.is_named = node.op != nullptr && !named.empty() &&
                    llvm::any_of(NodeNames(node.op->getLoc()),
                                 [&](const std::string& name) { return named.contains(name); });
    if (const std::optional<Layout> layout = StatedLayout(plan, id, strategy)) {
      node.division.Follow(kResult, *layout);
      node.is_fixed = true;
      (IsOptimizerState(node, strategy) ? optimizer_seeds : seeds).push_back(id);
    }
  }

  SpreadAll(plan, seeds);
  for (const SubAxisId sub_axis : SubAxesIn(strategy.batch_sub_axes)) SplitBatch(plan, sub_axis);
  if (strategy.splits_layers) SplitLayers(plan);
  WithWeightsFixed(plan, strategy, [&] { SpreadAll(plan, optimizer_seeds); });
  for (const SubAxisId sub_axis :
       SubAxesIn(strategy.splits_optimizer_state ? strategy.batch_sub_axes : 0)) {
    SplitOptimizerState(plan, strategy, sub_axis);
  }

  // A state grows where it lies.
  for (const NodeId id : plan.ids()) {
    if (!mlir::isa_and_present<AppendOp>(plan[id].op)) continue;
    plan[id].division.factors = plan[plan[id].in.front().from].division.factors;
  }
}

}  // namespace ingot::sharding
