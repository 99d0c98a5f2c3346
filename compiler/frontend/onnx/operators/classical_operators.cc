// Operators of machine learning without networks: features, n-grams and decision trees.

#include <algorithm>
#include <cmath>
#include <limits>

#include "compiler/frontend/builder/control_flow.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

template <typename T>
Term Table(const Node& node, ElementType type, const std::vector<T>& entries, Builder& graph) {
  return {graph, graph.Stored(node.name() + "/table", ListTensor(type, entries))};
}

Outputs ArrayFeatureExtractor(const Node& node, Builder& graph) {
  Value x = node.InputOfRank(0, 1, kMostAxes);
  if (RankOf(x) == 1) x = graph.InsertAxis(x, 0);
  const Value indices = graph.MergeAxesFrom(node.Indices(1), 0);
  return graph.Gather(x, {graph.WithoutWrapping(indices, ShapeOf(x).back())}, RankOf(x) - 1);
}

Outputs Binarizer(const Node& node, Builder&) {
  const Term x = node.Input(0);
  return (x.As(ElementType::kF64) > node.Float("threshold", 0)).As(ElementOf(x));
}

// How often each row of `grams` occurs in each row of `tokens`, with its items evenly spaced and up
// to `most_skipped` others between them.
Value CountGrams(Value tokens, Value grams, int64_t most_skipped, Builder& graph) {
  const Dim length = ShapeOf(tokens)[1];
  const Dim items = ShapeOf(grams)[1];
  const auto counting = [&](const Dim& size, int64_t axis) {
    return Term(graph, graph.Along(graph.Iota(size), axis, 4));
  };
  // These are [spacings, starts, grams, items].
  const Term spacing = counting(items == 1 ? 1 : Min(length, most_skipped + 1), 0) + 1.0;
  const Term position = counting(length, 1) + spacing * counting(items, 3);
  const Term found(graph, graph.Gather(tokens, {Min(position, length - 1)}, 1));
  const Term matches(graph, graph.Reduce(Fn::kMin, Equal(found, grams) & (position < length), {4}));
  return graph.Reduce(Fn::kAdd, matches.As(ElementType::kF32), {1, 2});
}

Outputs TfIdfVectorizer(const Node& node, Builder& graph) {
  const bool has_rows = RankOf(node.InputOfRank(0, 1, 2)) == 2;
  const Value tokens = has_rows ? node.Indices(0) : graph.InsertAxis(node.Indices(0), 0);
  const Value pool = Table(node, ElementType::kI64, node.Get<Sizes>("pool_int64s"), graph);
  Sizes starts = node.Get<Sizes>("ngram_counts");
  starts.push_back(ShapeOf(pool)[0].constant());
  if (starts.size() < 2 || starts[0] < 0 || !llvm::is_sorted(starts)) {
    Reject("ngram_counts must ascend within the pool");
  }
  const int64_t most_skipped =
      std::clamp<int64_t>(node.Get<int64_t>("max_skip_count"), 0, kDefaultDimBound);
  const auto shortest = node.Get<int64_t>("min_gram_length");
  const auto longest = node.Get<int64_t>("max_gram_length");
  Values counts;
  for (int64_t items = 1; items < std::ssize(starts); ++items) {
    const int64_t size = starts[items] - starts[items - 1];
    const Value grams =
        graph.Regroup(graph.SliceAxis(pool, 0, starts[items - 1], size), {size / items, items});
    const bool wanted = items >= shortest && items <= longest;
    const Value found = CountGrams(tokens, grams, most_skipped, graph);
    counts.push_back(wanted ? found : graph.Splat(found, 0));
  }
  Term score(graph, graph.Append(counts, 1));
  const Shape grams = {ShapeOf(score)[1]};
  const std::string_view mode = node.Choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") score = Min(score, 1.0);
  if (const auto weights = node.Find<std::vector<double>>("weights"); weights && mode != "TF") {
    score = score * graph.Conform(Table(node, ElementType::kF32, *weights, graph), grams);
  }
  const auto places = node.Get<Sizes>("ngram_indexes");
  if (places.empty()) Reject("ngram_indexes is empty");
  const Shape shape = graph.AsShape(Shape{ShapeOf(score)[0], Dim(std::ranges::max(places)) + 1});
  const Value y = graph.Scatter(
      Fn::kAdd, graph.Broadcast(score.Lift(0.0), shape),
      {graph.Conform(Table(node, ElementType::kI64, places, graph), grams)}, score, 1);
  return has_rows ? y : graph.RemoveAxis(y, 0);
}

std::vector<double> TensorAttribute(const Node& node, std::string_view name) {
  const HostTensor tensor = ValueOrReject(node.Get<StoredTensor>(name));
  std::vector<double> elements(tensor.count());
  for (int64_t i = 0; i < tensor.count(); ++i) elements[i] = tensor.Get<double>(i);
  return elements;
}

// The comparisons of a tree's nodes, as ONNX numbers them.
enum class Split : uint8_t { kAtMost, kLess, kAtLeast, kGreater, kEqual, kUnequal, kMember };

// For each node, the values with which it compares a feature, filled up with NaN.
Value Thresholds(const Node& node, const std::vector<double>& modes, Builder& graph) {
  const std::vector<double> splits = TensorAttribute(node, "nodes_splits");
  if (splits.size() != modes.size()) {
    Reject("has {} splits for {} nodes", splits.size(), modes.size());
  }
  const bool has_sets = llvm::is_contained(modes, static_cast<double>(Split::kMember));
  const std::vector<double> members = has_sets || node.Find<StoredTensor>("membership_values")
                                          ? TensorAttribute(node, "membership_values")
                                          : std::vector<double>();
  std::vector<llvm::ArrayRef<double>> sets;
  llvm::ArrayRef<double> rest = members;
  size_t width = 1;
  for (const auto [mode, split] : llvm::zip(modes, splits)) {
    if (mode == static_cast<double>(Split::kMember)) {
      sets.push_back(rest.take_until([](double member) { return std::isnan(member); }));
      rest = rest.drop_front(std::min(rest.size(), sets.back().size() + 1));
    } else {
      sets.emplace_back(split);
    }
    width = std::max(width, sets.back().size());
  }
  if (sets.size() * width > kMostFoldedElements) Reject("the sets of members are too large");
  std::vector<double> table(sets.size() * width, std::numeric_limits<double>::quiet_NaN());
  for (const auto [row, set] : llvm::enumerate(sets)) llvm::copy(set, &table[row * width]);
  return graph.Reshape(Table(node, ElementType::kF64, table, graph),
                       {std::ssize(sets), static_cast<int64_t>(width)});
}

// Whether each of [rows, trees] takes its node's true branch.
Term Decide(Term feature, Term mode, Value thresholds, Builder& graph) {
  const Term threshold(graph, graph.RemoveAxis(graph.SliceAxis(thresholds, 2, 0, 1), 2));
  const Term equal(
      graph,
      graph.Reduce(Fn::kMax, Equal(Term(graph, graph.InsertAxis(feature, 2)), thresholds), {2}));
  const std::pair<Split, Term> others[] = {{Split::kAtMost, feature <= threshold},
                                           {Split::kLess, feature < threshold},
                                           {Split::kAtLeast, feature >= threshold},
                                           {Split::kGreater, feature > threshold},
                                           {Split::kUnequal, ~equal}};
  Term holds = equal;
  for (const auto& [split, test] : others) {
    holds = Select(Equal(mode, static_cast<double>(split)), test, holds);
  }
  return holds;
}

// The leaf that each of [rows, trees] reaches. All descend together, a level in each iteration. A
// place is the number of a node, or -1 minus that of a leaf.
Value FindLeaves(const Node& node, Value x, Builder& graph) {
  const std::vector<double> modes = TensorAttribute(node, "nodes_modes");
  const Shape nodes = {std::ssize(modes)};
  const auto column = [&](std::string_view name) {
    return Term(graph,
                graph.Conform(Table(node, ElementType::kI64, node.Get<Sizes>(name), graph), nodes));
  };
  const auto branch = [&](std::string_view targets, std::string_view is_leaf) {
    const Term target = column(targets);
    return Select(Equal(column(is_leaf), 0.0), target, -1.0 - target);
  };
  const Term if_true = branch("nodes_truenodeids", "nodes_trueleafs");
  const Term if_false = branch("nodes_falsenodeids", "nodes_falseleafs");
  constexpr std::string_view kTracksTrue = "nodes_missing_value_tracks_true";
  const Term if_missing = node.Find<Sizes>(kTracksTrue)
                              ? Select(Equal(column(kTracksTrue), 0.0), if_false, if_true)
                              : if_false;
  const Value features = column("nodes_featureids");
  const Value comparisons = Table(node, ElementType::kI64, modes, graph);
  const Value thresholds = Thresholds(node, modes, graph);
  const Value roots = Table(node, ElementType::kI64, node.Get<Sizes>("tree_roots"), graph);

  const auto descend = [&](Body& body, const Dim&, const Values& carried) {
    const Term place(body, carried[0]);
    const Term inner = Max(place, 0.0);
    const auto look_up = [&](Value table) {
      return Term(body, body.Gather(body.Capture(table), {inner}, 0));
    };
    const Values indices = body.IndicesAlong(look_up(features), 1);
    const Term feature = Term(body, body.Gather(body.Capture(x), indices, 0)).As(ElementType::kF64);
    const Term mode = look_up(comparisons);
    const Term holds = Decide(feature, mode, look_up(thresholds), body);
    const Term yes = look_up(if_true);
    const Term chosen = Select(holds, yes, look_up(if_false));
    const Term next =
        Select(place < 0.0, place, Select(~IsNan(feature), chosen, look_up(if_missing)));
    return Iteration{.carried = {next}, .proceed = body.Reduce(Fn::kMax, next >= 0.0, {0, 1})};
  };
  const Value start = graph.Broadcast(roots, {ShapeOf(x)[0], ShapeOf(roots)[0]});
  return -1.0 - Term(graph, Repeat(graph, {.limit = nodes[0], .initial = {start}}, descend)[0]);
}

Value PostTransform(int64_t kind, Term scores, Builder& graph) {
  constexpr int64_t kNone = 0;
  constexpr int64_t kSoftmax = 1;
  constexpr int64_t kLogistic = 2;
  if (kind == kSoftmax) return graph.Softmax(scores);
  if (kind == kLogistic) return scores.Apply(Fn::kSigmoid);
  if (kind != kNone) Reject("post_transform {} is not supported, only 0, 1 and 2", kind);
  return scores;
}

Outputs TreeEnsemble(const Node& node, Builder& graph) {
  // By `aggregate_function`. The first is the mean.
  constexpr Fn kAggregates[] = {Fn::kAdd, Fn::kAdd, Fn::kMin, Fn::kMax};
  const int64_t aggregate = node.Int("aggregate_function", 1);
  if (aggregate < 0 || aggregate >= std::ssize(kAggregates)) {
    Reject("aggregate_function {} is unknown", aggregate);
  }
  const Term x = node.InputOfRank(0, 2, 2).Widened();
  node.IgnoreAttributes({"nodes_hitrates"});  // A hint for speed.
  const Value leaves = FindLeaves(node, x, graph);
  const Value targets = Table(node, ElementType::kI64, node.Get<Sizes>("leaf_targetids"), graph);
  const Value weights = Table(node, ElementOf(x), TensorAttribute(node, "leaf_weights"), graph);
  const Fn fn = kAggregates[aggregate];
  const Value identity = graph.Constant(IdentityOf(fn, ElementOf(x)));
  const Shape shape = {ShapeOf(x)[0], Positive(node.Get<int64_t>("n_targets"), "n_targets")};
  const Values places = graph.IndicesAlong(graph.Gather(targets, {leaves}, 0), 1);
  Term scores(graph, graph.Scatter(fn, graph.Broadcast(identity, shape), places,
                                   graph.Gather(weights, {leaves}, 0), 0));
  // A target that no leaf is for scores 0.
  scores = Select(~Equal(scores, identity), scores, 0.0);
  if (aggregate == 0) scores = scores / ShapeOf(leaves)[1];
  return graph.Cast(PostTransform(node.Int("post_transform", 0), scores, graph),
                    ElementOf(node.Input(0)));
}

}  // namespace

OperatorTable ClassicalOperators() {
  return {
      {"TfIdfVectorizer", TfIdfVectorizer},
      {"ai.onnx.ml.ArrayFeatureExtractor", ArrayFeatureExtractor},
      {"ai.onnx.ml.Binarizer", Binarizer},
      {"ai.onnx.ml.TreeEnsemble", TreeEnsemble},
  };
}

}  // namespace ingot::frontend::onnx
