// Counts of n-grams. The pool becomes a hash table, so the time does not depend on its size.

#include <algorithm>
#include <bit>

#include "compiler/frontend/onnx/operators/helpers/classical.h"

namespace ingot::frontend::onnx {
namespace {

constexpr ElementType kI64 = ElementType::kI64;
constexpr ElementType kU64 = ElementType::kU64;
// Fibonacci hashing: the top bits of the product choose the bucket.
constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;

// The n-grams of one length, one after another, and the column that counts each.
struct Pool {
  llvm::ArrayRef<int64_t> tokens;
  llvm::ArrayRef<int64_t> columns;
  int64_t items;

  llvm::ArrayRef<int64_t> Gram(size_t number) const { return tokens.slice(number * items, items); }
  int bits() const { return std::bit_width(columns.size()) + 1; }
};

// For each slot of a bucket, the number of the n-gram in it. A spare slot repeats the first n-gram.
std::vector<Sizes> FillBuckets(const Pool& pool) {
  Sizes used(size_t{1} << pool.bits());
  std::vector<Sizes> slots;
  for (size_t number = 0; number < pool.columns.size(); ++number) {
    uint64_t hash = 0;
    for (const int64_t token : pool.Gram(number)) hash = (hash + token) * kMultiplier;
    const uint64_t bucket = hash >> (64 - pool.bits());
    for (const Sizes& slot : llvm::ArrayRef(slots).take_front(used[bucket])) {
      if (pool.Gram(slot[bucket]) == pool.Gram(number)) Reject("the pool has an n-gram twice");
    }
    if (used[bucket] == std::ssize(slots)) slots.emplace_back(used.size());
    if (slots.size() * used.size() > kMostFoldedElements) Reject("the pool is too large");
    slots[used[bucket]++][bucket] = static_cast<int64_t>(number);
  }
  return slots;
}

// The column of the n-gram whose items these are, or `otherwise`.
Term ColumnOf(const std::vector<Term>& items, const Pool& pool, int64_t otherwise, const Node& node,
              Builder& graph) {
  const auto table = [&](llvm::ArrayRef<int64_t> entries) {
    return Table(node, kI64, entries.vec(), graph);
  };
  const Value multiplier = graph.Cast(graph.DimValue(static_cast<int64_t>(kMultiplier)), kU64);
  Term hash(graph, graph.Scalar(kU64, 0));
  for (const Term& item : items) hash = (hash + item.As(kU64)) * multiplier;
  const Value bucket = hash.Apply(Fn::kShiftRight, 64.0 - pool.bits()).As(kI64);

  const Value tokens = table(pool.tokens);
  const Value columns = table(pool.columns);
  Term column(graph, graph.DimValue(otherwise));
  for (const Sizes& slot : FillBuckets(pool)) {
    const Term number(graph, graph.Gather(table(slot), {bucket}, 0));
    Term matches(graph, graph.Scalar(ElementType::kBool, 1));
    for (int64_t i = 0; i < pool.items; ++i) {
      matches =
          matches & Equal(items[i], graph.Gather(tokens, {number * Dim(pool.items) + Dim(i)}, 0));
    }
    column = Select(matches, {graph, graph.Gather(columns, {number}, 0)}, column);
  }
  return column;
}

// Adds to `counts` the n-grams whose items are evenly spaced, with up to `most_skipped` between
// them. The last column takes those that the pool lacks.
Value Count(Value counts, Value tokens, const Pool& pool, int64_t most_skipped, const Node& node,
            Builder& graph) {
  const Dim length = ShapeOf(tokens)[1];
  const int64_t spare = ShapeOf(counts)[1].constant() - 1;
  const Dim spacings = pool.items == 1 ? 1 : Min(length, most_skipped + 1);
  const Term spacing = Term(graph, graph.InsertAxis(graph.Iota(spacings), 1)) + 1.0;
  const auto position = [&](int64_t item) { return spacing * Dim(item) + graph.Iota(length); };
  std::vector<Term> items;
  for (int64_t i = 0; i < pool.items; ++i) {
    items.emplace_back(graph, graph.Gather(tokens, {Min(position(i), length - 1)}, 1));
  }
  const Term column = Select(position(pool.items - 1) < length,
                             ColumnOf(items, pool, spare, node, graph), Dim(spare));
  return graph.Scatter(Fn::kAdd, counts, {graph.Coordinates(ShapeOf(column), 0), column},
                       graph.Broadcast(graph.Scalar(ElementType::kF32, 1), ShapeOf(column)), 0);
}

// As in ONNX's reference and in ONNX Runtime, the weights go by the columns of the result.
Outputs TfIdfVectorizer(const Node& node, Builder& graph) {
  constexpr int64_t kLongestGram = 64;
  const bool has_rows = RankOf(node.InputOfRank(0, 1, 2)) == 2;
  const Value tokens = has_rows ? node.Indices(0) : graph.InsertAxis(node.Indices(0), 0);
  const auto pool = node.Get<Sizes>("pool_int64s");
  const auto all_columns = node.Get<Sizes>("ngram_indexes");
  Sizes starts = node.Get<Sizes>("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts.size() < 2 || starts[0] < 0 || !llvm::is_sorted(starts)) {
    Reject("ngram_counts must ascend within the pool");
  }
  if (all_columns.empty() || std::ranges::min(all_columns) < 0)
    Reject("ngram_indexes must list columns");
  const Shape shape =
      graph.AsShape(Shape{ShapeOf(tokens)[0], Dim(std::ranges::max(all_columns)) + 1});
  const int64_t most_skipped =
      std::clamp<int64_t>(node.Get<int64_t>("max_skip_count"), 0, kDefaultDimBound);
  const auto shortest = node.Get<int64_t>("min_gram_length");
  const auto longest = node.Get<int64_t>("max_gram_length");

  Value counts = graph.Broadcast(graph.Scalar(ElementType::kF32, 0), {shape[0], shape[1] + 1});
  llvm::ArrayRef<int64_t> columns = all_columns;
  for (int64_t items = 1; items < std::ssize(starts); ++items) {
    const auto grams =
        llvm::ArrayRef(pool).slice(starts[items - 1], starts[items] - starts[items - 1]);
    const size_t count = grams.size() / items;
    if (grams.size() % items != 0 || count > columns.size()) {
      Reject("the pool's n-grams do not fit ngram_counts and ngram_indexes");
    }
    if (count > 0 && items >= shortest && items <= longest) {
      if (items > kLongestGram) Reject("an n-gram may have at most {} items", kLongestGram);
      counts = Count(counts, tokens, {grams, columns.take_front(count), items}, most_skipped, node,
                     graph);
    }
    columns = columns.drop_front(count);
  }
  Term score(graph, graph.SliceAxis(counts, 1, 0, shape[1]));
  const std::string_view mode = node.Choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") score = Min(score, 1.0);
  if (const auto weights = node.Find<std::vector<double>>("weights"); weights && mode != "TF") {
    score = score * graph.Conform(Table(node, ElementType::kF32, *weights, graph), {shape[1]});
  }
  return has_rows ? score : graph.RemoveAxis(score, 0);
}

}  // namespace

OperatorTable NgramOperators() { return {{"TfIdfVectorizer", TfIdfVectorizer}}; }

}  // namespace ingot::frontend::onnx
