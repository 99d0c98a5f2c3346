// Turns a graph into the program that each rank runs.
//
// Propagation has given each operation its splits. The pass rebuilds each on the rank's shards, and
// reshards an operand that arrives in another layout than it needs. The terms of a sum are added up
// as late as linear operations allow, so that sums which meet travel once.
//
// The bodies of branches and loops run whole on every rank.

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "compiler/passes/sharding/layout_record.h"
#include "compiler/passes/sharding/propagation.h"
#include "compiler/passes/sharding/resharder.h"
#include "compiler/passes/sharding/strategy_options.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using mlir::func::FuncOp;
using namespace sharding;  // NOLINT(*-using-namespace)

// The rank's shard of a tensor, or of one term of it.
struct Shard {
  Value value;
  Layout layout;
  SubAxisSet summed = 0;
};

class LocalPart final : public Part {
 public:
  LocalPart(const Division& division, Resharder resharder, Shards& shards, GraphBuilder& graph)
      : division_(division), resharder_(std::move(resharder)), shards_(shards), graph_(graph) {}

  bool IsSplit(int64_t factor) override { return !division_.factors.Along(factor).empty(); }
  Dim SizeOf(int64_t factor) override { return shards_.ShapeOf(Whole(factor), Along(factor))[0]; }

  Value Places(int64_t factor) override {
    return resharder_.Surround(graph_.Iota(SizeOf(factor)), Whole(factor), Along(factor), -1);
  }

  Value Combine(Fn fn, Value mine) override {
    return resharder_.Combine(fn, mine,
                              SubAxesIn(division_.SubAxesWith(Division::Role::kCombined)));
  }

 private:
  // The factor as a vector.
  Dims Whole(int64_t factor) const { return {&division_.rule().factors[factor].size, 1}; }

  Layout Along(int64_t factor) const {
    Layout layout;
    for (Split split : division_.factors.Along(factor)) {
      split.axis = 0;
      layout.Add(split);
    }
    return layout;
  }

  const Division& division_;
  Resharder resharder_;
  Shards& shards_;
  GraphBuilder& graph_;
};

// What replaces an operation, in any layout, is built just before it. The old graph goes at the
// end.
class Partitioner {
 public:
  Partitioner(const Plan& plan, bool sends_halves)
      : plan_(plan),
        sends_halves_(sends_halves),
        function_(plan.function()),
        shards_(plan.mesh()),
        record_(function_, plan.mesh()),
        old_(llvm::map_to_vector(function_.front(), [](Operation& op) { return &op; })),
        start_(GraphBuilder(old_.front()).Iota(1).getDefiningOp()) {}

  void Run() {
    const unsigned arguments = function_.getNumArguments();
    for (const unsigned position : llvm::seq(arguments)) AddArgument(position);
    for (Operation* op : llvm::drop_end(old_)) {
      const Plan::Node* node = plan_.Find(op);
      if (node != nullptr && !node->is_constant) Visit(op, node->division);
    }
    Return(arguments);
    for (Operation* op : llvm::reverse(llvm::drop_end(old_))) op->erase();
    function_.front().eraseArguments(0, arguments);
    UpdateType(function_);
    record_.Finish();
    shards_.Declare(function_->getParentOfType<mlir::ModuleOp>());
  }

 private:
  void AddArgument(unsigned position) {
    const Value whole = function_.getArgument(position);
    const Layout layout = plan_.Find(whole)->division.LayoutOf(kResult);
    const Value shard = function_.front().addArgument(
        WithShape(whole, shards_.ShapeOf(ShapeOf(whole), layout)), whole.getLoc());
    known_[whole].push_back({shard, layout});
    record_.Argument(position, layout);
  }

  void Visit(Operation* op, const Division& division) {
    // Terms pass through only if all operands bring them, and no other reader needs their sum.
    SubAxisSet passed = division.rule().is_linear ? ~division.factors.sub_axes() : 0;
    for (const auto [position, operand] : llvm::enumerate(op->getOperands())) {
      const bool is_ready =
          operand.hasOneUse() && !IsRebuilt(operand) &&
          Computed(operand).layout == division.LayoutOf(static_cast<int64_t>(position));
      passed &= is_ready ? Computed(operand).summed : 0;
    }
    const auto results = Build(op, division, passed);
    const SubAxisSet summed = passed | division.SubAxesWith(Division::Role::kSummed);
    for (const auto [whole, shard] : llvm::zip(op->getResults(), results)) {
      known_[whole].push_back({shard, division.LayoutOf(kResult), summed});
    }
    record_.Operation(op, division.LayoutOf(kResult), summed);
  }

  llvm::SmallVector<Value> Build(Operation* op, const Division& division, SubAxisSet passed = 0) {
    GraphBuilder graph(op);
    const std::string cause = CauseOfCombining(op);
    LocalPart part(division, Resharder(graph, shards_, plan_.mesh(), sends_halves_, cause), shards_,
                   graph);
    for (const auto [position, operand] : llvm::enumerate(op->getOperands())) {
      const Layout layout = division.LayoutOf(static_cast<int64_t>(position));
      part.operands.push_back(Get(operand, layout, op, passed));
    }
    if (mlir::isa<MarkOp>(op)) return part.operands;
    auto shardable = mlir::dyn_cast<ShardableOp>(op);
    if (shardable) {
      part.shape = shards_.ShapeOf(ShapeOf(op->getResult(0)), division.LayoutOf(kResult));
      const Value own = division.factors.empty() ? Value() : shardable.Localize(graph, part);
      if (own) return {own};
    }
    Operation* copy = graph.clone(*op);
    copy->setOperands(part.operands);
    if (shardable) copy->getResult(0).setType(WithShape(op->getResult(0), part.shape));
    return llvm::to_vector_of<Value>(copy->getResults());
  }

  // Whether each reader gets its own copy: see Plan.
  bool IsRebuilt(Value value) const {
    return plan_.Find(value) == nullptr || plan_.Find(value)->is_constant;
  }

  const Shard& Computed(Value value) const { return known_.at(value).front(); }

  // The shard of `value` in `layout`, of which the terms of the sub-axes `passed` stay apart.
  Value Get(Value value, const Layout& layout, Operation* reader, SubAxisSet passed = 0) {
    for (const Shard& shard : known_[value]) {
      if (shard.layout == layout && shard.summed == passed) return shard.value;
    }
    Shard from = IsRebuilt(value) ? Rebuild(value, layout) : Computed(value);
    // Readers that differ share one sum.
    const auto differs = [&](const Plan::Edge& edge) { return plan_.Wanted(edge) != layout; };
    if (from.summed != passed && from.layout != layout &&
        llvm::any_of(plan_.Find(value)->out, differs)) {
      from = {Get(value, from.layout, reader), from.layout};
    }
    Operation* source = value.getDefiningOp();
    GraphBuilder graph(source != nullptr ? source : start_);
    graph.setLoc(value.getLoc());
    const std::vector<Move> route = Route(from.layout, from.summed & ~passed, layout);
    const bool travels =
        llvm::any_of(route, [](const Move& move) { return move.kind.has_value(); });
    Resharder resharder(
        graph, shards_, plan_.mesh(), sends_halves_,
        travels ? record_.Cause(value, from.layout, from.summed, reader, layout) : "");
    const Shard shard{resharder.Follow(route, from.value, ShapeOf(value)), layout, passed};
    known_[value].push_back(shard);
    if (auto weight = value.getDefiningOp<WeightOp>()) record_.Weight(weight, layout);
    return shard.value;
  }

  // In as much of `layout` as the operation can work in. The rest is a slice.
  Shard Rebuild(Value value, const Layout& layout) {
    Operation* op = value.getDefiningOp();
    Division division(op);
    if (!mlir::isa<SoftmaxOp, NormalizeOp>(op)) division.Follow(kResult, layout);
    return {Build(op, division).front(), division.LayoutOf(kResult)};
  }

  void Return(unsigned arguments) {
    Operation* end = old_.back();
    std::vector<std::optional<Layout>> layouts(end->getNumOperands());
    for (const unsigned position : llvm::seq(arguments)) {
      const std::optional<unsigned> next = NextOf(function_, position);
      if (next) layouts[*next] = Computed(function_.getArgument(position)).layout;
    }
    for (const auto [position, given] : llvm::enumerate(layouts)) {
      const Value whole = end->getOperand(position);
      const Layout layout = given ? *given : OutputLayout(whole);
      record_.Result(position, layout, /*is_output=*/!given);
      end->setOperand(position, Get(whole, layout, end));
    }
  }

  Layout OutputLayout(Value whole) const {
    Layout layout = IsRebuilt(SourceOf(whole)) ? Layout() : Computed(SourceOf(whole)).layout;
    for (const Split& split : Splits(layout.splits())) {
      if (!SuitsRuntime(split, ShapeOf(whole))) layout.Remove(split.sub_axis);
    }
    return layout;
  }

  const Plan& plan_;
  bool sends_halves_;
  FuncOp function_;
  Shards shards_;
  LayoutRecord record_;
  llvm::SmallVector<Operation*> old_;
  Operation* start_;  // Stands for the arguments in the order of the operations.
  // The first of each list is what its operation computes, unless it is rebuilt.
  llvm::DenseMap<Value, std::vector<Shard>> known_;
};

}  // namespace

#define GEN_PASS_DEF_SHARD
#include "compiler/passes/passes.h.inc"

struct ShardPass : impl::ShardBase<ShardPass> {
  using ShardBase::ShardBase;

  void Rewrite(FuncOp function) override {
    const bool is_main = function.getName() == kPredictFunction;
    if (is_main && strategy != nullptr) {
      Partition(function, *strategy);
    } else if (is_main && !mesh.empty()) {
      const Result<Strategy> given =
          StrategyOfOptions(function, {mesh, {inputs.begin(), inputs.end()}, search, target});
      if (!given.ok()) return Fail(given.status());
      Partition(function, *given);
    } else if (function.getOps<MarkOp>().empty()) {
      return;
    }
    RewriteInOrder(function, [](Operation* op, GraphBuilder&) {
      return mlir::isa<MarkOp>(op) ? op->getOperand(0) : Value();
    });
    MergeEqual(function);
  }

  void Partition(FuncOp function, const Strategy& strategy) const {
    Plan plan(function, strategy.mesh);
    Propagate(plan, strategy);
    Partitioner(plan, sends_halves).Run();
  }

  const Strategy* strategy = nullptr;
  bool sends_halves = false;
};

std::unique_ptr<mlir::Pass> CreateShard(const Strategy* strategy, const TargetDescription& target) {
  auto pass = std::make_unique<ShardPass>();
  pass->strategy = strategy;
  pass->sends_halves = target.sends_halves;
  return pass;
}

}  // namespace ingot
