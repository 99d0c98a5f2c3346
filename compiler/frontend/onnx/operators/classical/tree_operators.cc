// Ensembles of decision trees.

#include <cmath>

#include "compiler/frontend/builder/forest.h"
#include "compiler/frontend/onnx/operators/helpers/classical.h"

namespace ingot::frontend::onnx {
namespace {

using Test = Forest::Test;

// In the order of TreeEnsemble's numbers.
constexpr std::string_view kModes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE",   "BRANCH_GT",
                                       "BRANCH_EQ",  "BRANCH_NEQ", "BRANCH_MEMBER"};
constexpr Test kTests[] = {Test::kAtMost, Test::kLess,     Test::kAtLeast, Test::kGreater,
                           Test::kAmong,  Test::kNotAmong, Test::kAmong};
constexpr int64_t kMemberMode = 6;

enum class Aggregate : uint8_t { kAverage, kSum, kMin, kMax };

// Reads the attributes that are the columns of one table.
class Columns {
 public:
  Columns(const Node& node, std::string_view prefix, std::string_view first)
      : node_(node), prefix_(prefix), rows_(node.Get<Sizes>(Named(first)).size()) {}

  size_t rows() const { return rows_; }
  Sizes Ints(std::string_view name) const { return Checked(name, node_.Get<Sizes>(Named(name))); }
  Names Texts(std::string_view name) const { return Checked(name, node_.Get<Names>(Named(name))); }
  Floats Numbers(std::string_view name) const {
    return Checked(name, InAnyForm(node_, Named(name)));
  }
  // Zeros if the node has none.
  Sizes Flags(std::string_view name) const {
    return node_.Find<Sizes>(Named(name)).value_or(Sizes()).empty() ? Sizes(rows_) : Ints(name);
  }

  // Doubles are in a second attribute.
  static Floats InAnyForm(const Node& node, const std::string& name) {
    const Floats floats = NumbersOf(node, name);
    const Floats doubles = NumbersOf(node, name + "_as_tensor");
    if (!floats.empty() && !doubles.empty()) Reject("has both {0} and {0}_as_tensor", name);
    return floats.empty() ? doubles : floats;
  }

 private:
  std::string Named(std::string_view name) const { return std::format("{}_{}", prefix_, name); }

  template <typename List>
  List Checked(std::string_view name, List list) const {
    if (list.size() != rows_) Reject("{} has {} entries, not {}", Named(name), list.size(), rows_);
    return list;
  }

  const Node& node_;
  std::string_view prefix_;
  size_t rows_;
};

// The older operators know splits and leaves alike by a tree's id and a node's.
class NodeIds {
 public:
  void Add(int64_t tree, int64_t node, Forest::Place place) {
    if (!places_.try_emplace(Key(tree, node), place).second) {
      Reject("tree {} has two nodes with the id {}", tree, node);
    }
  }

  Forest::Place Find(int64_t tree, int64_t node) const {
    const auto found = places_.find(Key(tree, node));
    if (found == places_.end()) Reject("tree {} has no node {}", tree, node);
    return found->second;
  }

 private:
  // A DenseMap keeps the greatest values for itself.
  static std::pair<int64_t, int64_t> Key(int64_t tree, int64_t node) {
    if (tree < 0 || tree > kMostElements) Reject("{} is not the id of a tree", tree);
    return {tree, node};
  }

  llvm::DenseMap<std::pair<int64_t, int64_t>, Forest::Place> places_;
};

// Of a TreeEnsembleClassifier or a TreeEnsembleRegressor. The attributes of its votes start with
// `votes`. A tree's first node is its root.
Forest ReadForestByIds(const Node& node, std::string_view votes, int64_t targets) {
  node.IgnoreAttributes({"nodes_hitrates", "nodes_hitrates_as_tensor"});  // Hints for speed.
  const Columns nodes(node, "nodes", "treeids");
  const Sizes trees = nodes.Ints("treeids");
  const Names modes = nodes.Texts("modes");
  Forest forest{.targets = targets};
  NodeIds ids;
  std::set<int64_t> seen;
  for (const auto [tree, id, mode] : llvm::zip(trees, nodes.Ints("nodeids"), modes)) {
    const auto leaves = std::ssize(forest.leaves);
    const Forest::Place place = mode == "LEAF" ? ~leaves : std::ssize(forest.splits);
    forest.leaves.resize(place < 0 ? leaves + 1 : leaves);
    if (place >= 0) forest.splits.emplace_back();
    ids.Add(tree, id, place);
    if (seen.insert(tree).second) forest.roots.push_back(place);
  }

  auto split = forest.splits.begin();
  for (const auto [tree, mode, feature, value, if_true, if_false, tracks_true] :
       llvm::zip(trees, modes, nodes.Ints("featureids"), nodes.Numbers("values"),
                 nodes.Ints("truenodeids"), nodes.Ints("falsenodeids"),
                 nodes.Flags("missing_value_tracks_true"))) {
    if (mode == "LEAF") continue;
    const int64_t number = llvm::find(kModes, mode) - std::begin(kModes);
    if (number >= kMemberMode) Reject("the mode '{}' is not supported", mode);
    *split++ = {
        feature,         kTests[number], {value}, ids.Find(tree, if_true), ids.Find(tree, if_false),
        tracks_true != 0};
  }

  const Columns weights(node, votes, "treeids");
  for (const auto [tree, id, target, weight] :
       llvm::zip(weights.Ints("treeids"), weights.Ints("nodeids"), weights.Ints("ids"),
                 weights.Numbers("weights"))) {
    // Some converters give splits a weight too, which no row collects.
    const Forest::Place place = ids.Find(tree, id);
    if (place < 0) forest.leaves[~place].push_back({target, weight});
  }
  return forest;
}

// Of a TreeEnsemble.
Forest ReadForestByPositions(const Node& node) {
  node.IgnoreAttributes({"nodes_hitrates"});  // A hint for speed.
  const auto place = [](int64_t position, int64_t is_leaf) {
    if (position < 0) Reject("a tree leads to the position {}", position);
    return is_leaf != 0 ? ~position : position;
  };
  Forest forest{.targets = Positive(node.Get<int64_t>("n_targets"), "n_targets")};
  for (const int64_t root : node.Get<Sizes>("tree_roots")) forest.roots.push_back(place(root, 0));

  const Columns nodes(node, "nodes", "featureids");
  const Floats members = NumbersOf(node, "membership_values");
  llvm::ArrayRef<double> sets = members;  // NaN ends each.
  for (const auto [mode, feature, value, yes, is_yes_leaf, no, is_no_leaf, tracks_true] :
       llvm::zip(nodes.Numbers("modes"), nodes.Ints("featureids"), nodes.Numbers("splits"),
                 nodes.Ints("truenodeids"), nodes.Ints("trueleafs"), nodes.Ints("falsenodeids"),
                 nodes.Ints("falseleafs"), nodes.Flags("missing_value_tracks_true"))) {
    if (!(mode >= 0 && mode <= kMemberMode)) Reject("the mode {} is not supported", mode);
    forest.splits.push_back({feature,
                             kTests[static_cast<int>(mode)],
                             {value},
                             place(yes, is_yes_leaf),
                             place(no, is_no_leaf),
                             tracks_true != 0});
    if (mode != kMemberMode) continue;
    if (sets.empty()) Reject("membership_values has too few sets");
    const auto set = sets.take_until([](double member) { return std::isnan(member); });
    forest.splits.back().operands.assign(set.begin(), set.end());
    sets = sets.drop_front(std::min(sets.size(), set.size() + 1));
  }

  const Columns leaves(node, "leaf", "targetids");
  for (const auto [target, weight] :
       llvm::zip(leaves.Ints("targetids"), leaves.Numbers("weights"))) {
    forest.leaves.push_back({{target, weight}});
  }
  return forest;
}

// A target that has no vote scores 0.
Term Aggregated(const Forest& forest, Aggregate aggregate, const Node& node, Builder& graph) {
  constexpr Fn kFns[] = {Fn::kAdd, Fn::kAdd, Fn::kMin, Fn::kMax};
  const Fn fn = kFns[static_cast<int>(aggregate)];
  const Term scores = AddForest(forest, fn, FeatureRows(node, graph), node.name(), graph);
  if (aggregate == Aggregate::kSum) return scores;
  if (aggregate == Aggregate::kAverage) return scores / static_cast<double>(forest.roots.size());
  return Select(~Equal(scores, ForestOp::Identity(fn)), scores, 0.0);
}

Term PlusBase(Term scores, const Floats& base, const Node& node, Builder& graph) {
  if (base.empty()) return scores;
  if (ShapeOf(scores)[1] != std::ssize(base)) {
    Reject("has {} base_values for {} targets", base.size(), ShapeOf(scores)[1].ToString());
  }
  return scores + Table(node, ElementOf(scores), base, graph);
}

Outputs TreeEnsemble(const Node& node, Builder& graph) {
  const int64_t aggregate = node.Int("aggregate_function", 1);
  const int64_t transform = node.Int("post_transform", 0);
  if (aggregate < 0 || aggregate > static_cast<int>(Aggregate::kMax)) {
    Reject("aggregate_function {} is unknown", aggregate);
  }
  if (transform < 0 || transform > static_cast<int>(Transform::kProbit)) {
    Reject("post_transform {} is unknown", transform);
  }
  const Term scores =
      Aggregated(ReadForestByPositions(node), static_cast<Aggregate>(aggregate), node, graph);
  return Transformed(scores, static_cast<Transform>(transform), graph).As(ElementOf(node.Input(0)));
}

Outputs TreeEnsembleRegressor(const Node& node, Builder& graph) {
  static const std::map<std::string_view, Aggregate> kAggregates = {
      {"AVERAGE", Aggregate::kAverage},
      {"SUM", Aggregate::kSum},
      {"MIN", Aggregate::kMin},
      {"MAX", Aggregate::kMax}};
  const Aggregate aggregate =
      kAggregates.at(node.Choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  const Forest forest =
      ReadForestByIds(node, "target", Positive(node.Get<int64_t>("n_targets"), "n_targets"));
  const Term scores = PlusBase(Aggregated(forest, aggregate, node, graph),
                               Columns::InAnyForm(node, "base_values"), node, graph);
  return TransformedIfSeveral(scores, TransformOf(node), graph).As(ElementType::kF32);
}

struct Verdict {
  Term position;  // Among the labels.
  Term scores;
};

Verdict AmongMany(const Forest& forest, const Floats& base, const Node& node, Builder& graph) {
  const Term scores = PlusBase(Aggregated(forest, Aggregate::kSum, node, graph), base, node, graph);
  // A class that has no vote and no base value cannot win. Only such a one scores -0.
  const Term has_none = Equal(1.0 / scores, -HUGE_VAL) & Equal(scores, 0.0);
  const Term ranked = base.empty() ? Select(~has_none, scores, -HUGE_VAL) : scores;
  return {BestColumn(ranked, graph), TransformedIfSeveral(scores, TransformOf(node), graph)};
}

// The score of the second class decides. Converters mostly write that one alone, as class 0: as a
// probability if no weight is negative, and otherwise as a margin.
Verdict BetweenTwo(Forest forest, Floats base, const Node& node, Builder& graph) {
  const Sizes ids = node.Get<Sizes>("class_ids");
  const bool is_probability =
      llvm::all_equal(ids) && llvm::all_of(Columns::InAnyForm(node, "class_weights"),
                                           [](double weight) { return weight >= 0; });
  const bool has_second = llvm::is_contained(ids, 1);
  if (base.size() > 2) Reject("has {} base_values for two classes", base.size());
  if (!has_second) forest.targets = 1;
  const Term sums = Aggregated(forest, Aggregate::kSum, node, graph);
  const auto column = [&](int64_t i) { return Term(graph, graph.SliceAxis(sums, 1, i, 1)); };
  const auto verdict = [&](Term score, Term scores) {
    const Term position = (score > (is_probability ? 0.5 : 0.0)).As(ElementType::kI64);
    return Verdict{{graph, graph.RemoveAxis(position, 1)}, scores};
  };
  const auto pair = [&](Term first, Term second) {
    return Transformed({graph, graph.Append({first, second}, 1)}, TransformOf(node), graph);
  };

  const bool has_first = llvm::is_contained(ids, 0);
  const Term first = base.empty() || !has_first ? column(0) : column(0) + base[0];
  if (!has_second && base.size() < 2) {
    return verdict(first, BothClasses(first, is_probability, TransformOf(node), graph));
  }
  if (!has_second) return verdict(first, pair(first, {graph, graph.Splat(first, 0)}));
  if (base.size() < 2) return verdict(column(1), pair(first, column(1)));
  const Term margin = column(0) + base[1];
  return verdict(margin, pair(has_first ? -margin : first, margin));
}

Outputs TreeEnsembleClassifier(const Node& node, Builder& graph) {
  const Labels labels = ClassLabels(node, "classlabels_int64s");
  Forest forest = ReadForestByIds(node, "class", labels.size());
  const Floats base = Columns::InAnyForm(node, "base_values");
  const Verdict verdict = labels.size() == 2 ? BetweenTwo(std::move(forest), base, node, graph)
                                             : AmongMany(forest, base, node, graph);
  return Operands{LabelsAt(verdict.position, labels, node, graph),
                  Value(verdict.scores.As(ElementType::kF32))};
}

}  // namespace

OperatorTable TreeOperators() {
  return {
      {"ai.onnx.ml.TreeEnsemble", TreeEnsemble},
      {"ai.onnx.ml.TreeEnsembleClassifier", TreeEnsembleClassifier},
      {"ai.onnx.ml.TreeEnsembleRegressor", TreeEnsembleRegressor},
  };
}

}  // namespace ingot::frontend::onnx
