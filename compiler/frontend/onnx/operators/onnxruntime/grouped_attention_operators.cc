// ONNX Runtime's attention for decoders, with its KV caches and its rotary position embeddings.

#include "compiler/frontend/builder/attention.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

Dim HeadCount(const Node& node, std::string_view attribute = "num_heads") {
  return Positive(node.Get<int64_t>(attribute), attribute);
}

Value TableRows(const Node& node, size_t table, Value positions, Builder& graph) {
  const Value all = node.InputOfRank(table, 2, 2);
  return graph.Gather(all, {graph.WithoutWrapping(positions, ShapeOf(all)[0])}, 0);
}

// `angles` gives the cosines or the sines from the table at a position, for so many tokens.
Value Embed(const Node& node, Builder& graph,
            llvm::function_ref<Value(size_t table, const Dim& tokens)> angles) {
  if (node.Flag("is_packed_batching")) Reject("is_packed_batching is not supported");
  const Value input = node.InputOfRank(0, 3, 4);
  if (node.Float("scale", 1) != 1) Reject("a scale is not supported");
  const Dim pairs = ShapeOf(node.InputOfRank(2, 2, 2))[1];
  if (const int64_t declared = node.Int("rotary_embedding_dim", 0))
    graph.Unify(pairs * 2, declared);
  const Dim heads =
      node.Flag("num_heads") ? HeadCount(node) : FloorDiv(ShapeOf(input)[2], Max(pairs * 2, 1));
  const Value x = RankOf(input) == 3 ? SplitHeads(input, heads, graph) : input;
  const Value cos = angles(2, ShapeOf(x)[2]);
  const Value y = Rotate(x, cos, angles(3, ShapeOf(x)[2]), pairs, node.Flag("interleaved"), graph);
  return RankOf(input) == 3 ? JoinHeads(y, graph) : y;
}

// A single position is that of the first token.
Outputs RotaryEmbedding(const Node& node, Builder& graph) {
  return Embed(node, graph, [&](size_t table, const Dim& tokens) {
    Term positions = node.Indices(1);
    if (RankOf(positions) < 2)
      positions = Term(graph, graph.Regroup(positions, {})) + graph.Iota(tokens);
    return TableRows(node, table, positions, graph);
  });
}

// A token has a position in time, height and width, and each angle follows one of the three.
Outputs MRotaryEmbedding(const Node& node, Builder& graph) {
  const auto sections = node.Get<Sizes>("mrope_section");
  if (sections.size() != 3 || std::ranges::min(sections) < 0 ||
      std::ranges::max(sections) > kDefaultDimBound) {
    Reject("mrope_section must be 3 sizes");
  }
  const Dim pairs =
      graph.Unify(ShapeOf(node.InputOfRank(2, 2, 2))[1], sections[0] + sections[1] + sections[2]);
  const Term angle(graph, graph.Iota(pairs));
  const auto follows = [&](int64_t stream) {
    if (!node.Flag("mrope_layout")) return angle >= Dim(sections[0] + (stream - 1) * sections[1]);
    return Equal(angle % 3.0, Dim(stream)) & (angle < Dim(3 * sections[stream]));
  };
  const Value positions = node.InputOfRank(1, 3, 3).As(ElementType::kI64);
  graph.Unify(ShapeOf(positions)[0], 3);
  return Embed(node, graph, [&](size_t table, const Dim&) {
    const auto rows = [&](int64_t stream) {
      return Term(graph, TableRows(node, table, graph.Row(positions, stream), graph));
    };
    return Select(follows(2), rows(2), Select(follows(1), rows(1), rows(0)));
  });
}

enum Input : uint8_t {
  kQuery,
  kKey,
  kValue,
  kPastKey,
  kPastValue,
  kLastPositions,
  kTotalLength,
  kCos,
  kSin,
  kPositionIds,
  kBias,
  kSinks,
  kQueryNorm = 14,
  kKeyNorm,
  kQueryLengths,
};

// Says which row of the KV cache holds which position. Each sequence has a length of its own.
class Cache {
 public:
  Cache(const Node& node, const Dim& batch, const Dim& tokens, Builder& graph)
      : node_(node),
        graph_(graph),
        tokens_(tokens),
        capacity_(node.HasInput(kPastKey) ? ShapeOf(node.InputOfRank(kPastKey, 4, 4))[2] : 0),
        grows_(!capacity_.is_constant() && graph.IsState(node.Input(kPastKey))),
        slides_(node.Flag("sliding_window_cache") && !grows_),
        end_(Term(graph, graph.Regroup(node.Indices(kLastPositions), {batch, 1})) + 1.0),
        // A first prompt may be padded at its end.
        start_(Max(end_ - tokens, 0.0)) {
    if (node.HasInput(kQueryLengths))
      start_ = end_ - graph.Regroup(node.Indices(kQueryLengths), {batch, 1});
    // A cache that grows in place has one length for all sequences, so this fails for any other.
    if (grows_)
      start_ = Term(graph, graph.Gather(graph.Iota(1), {Abs(start_ - capacity_)}, 0)) + capacity_;
    if (slides_) graph.RequireAtMost(window(), capacity_);
  }

  // Both are [batch, tokens], for the new tokens.
  Term Positions() const { return start_ + graph_.Iota(tokens_); }
  Term Rows() const { return Positions() - FirstPosition(); }
  // Both are [batch, 1]: the position in row 0, and the number of rows in use.
  Term FirstPosition() const { return Evicted(start_); }
  Term UsedRows() const { return end_ - FirstPosition(); }

  // The input at `position`, with `fresh` written at its rows. It may have room for them already.
  Value With(size_t position, Value fresh) const {
    if (!node_.HasInput(kPastKey)) return fresh;
    const Shape& shape = ShapeOf(fresh);
    const Value past =
        graph_.Conform(node_.Input(position), {shape[0], shape[1], capacity_, shape[3]});
    // A layer that shares an earlier one's cache adds nothing.
    if (shape[2] == 0) return past;
    if (grows_) return graph_.Append({past, fresh}, 2);
    const Value roomy =
        graph_.Pad(past, graph_.Scalar(ElementOf(past), 0), Shape(4), {0, 0, Growth(), 0});
    return graph_.Scatter(std::nullopt, roomy, Indices(Rows(), shape), fresh, 0);
  }

  // What the next call gets of that.
  Value Kept(Value all) const {
    if (!slides_) return all;
    const Term rows = Evicted(end_) - FirstPosition() + graph_.Iota(capacity_);
    Shape shape = ShapeOf(all);
    const Dim last = std::exchange(shape[2], capacity_) - 1;
    const Term is_used(graph_, graph_.Reshape(rows < UsedRows(), {shape[0], 1, capacity_, 1}));
    return Select(is_used, {graph_, graph_.Gather(all, Indices(Min(rows, last), shape), 0)}, 0.0);
  }

 private:
  Dim window() const { return Positive(node_.Int("local_window_size", -1), "local_window_size"); }

  // A sliding cache that is full drops its oldest rows, as many as leave a whole window.
  Term Evicted(Term length) const {
    if (!slides_) return {graph_, graph_.Splat(length, 0)};
    const Dim at_once = capacity_ - window() + 1;
    return (Max(length - capacity_, 0.0) + (at_once - 1)) / at_once * at_once;
  }

  Dim Growth() const {
    if (slides_) return tokens_;
    if (graph_.IsState(node_.Input(kPastKey))) return 0;
    if (!total_) total_ = graph_.SizeOf(node_.Indices(kTotalLength));
    return Max(capacity_, *total_) - capacity_;
  }

  Values Indices(Value rows, Dims heads) const {
    const Shape shape = Join({heads.first(3)});
    return {graph_.Coordinates(shape, 0), graph_.Coordinates(shape, 1),
            graph_.Stretch(graph_.InsertAxis(rows, 1), shape)};
  }

  const Node& node_;
  Builder& graph_;
  Dim tokens_;
  Dim capacity_;
  bool grows_;
  bool slides_;
  Term end_;  // The length of each sequence after the call, and before it.
  Term start_;
  mutable std::optional<Dim> total_;
};

// Queries, keys and values.
Values Heads(const Node& node, Builder& graph) {
  const Dim heads = HeadCount(node);
  const Dim shared = HeadCount(node, "kv_num_heads");
  const Value first = node.InputOfRank(kQuery, 3, 3);
  const Dim size = FloorDiv(ShapeOf(first)[2], heads + shared * 2);
  const Values parts =
      node.HasInput(kKey)
          ? Values{first, node.InputOfRank(kKey, 3, 3), node.InputOfRank(kValue, 3, 3)}
          : graph.Cut(first, 2, {heads * size, shared * size, shared * size});
  return {SplitHeads(parts[0], heads, graph), SplitHeads(parts[1], shared, graph),
          SplitHeads(parts[2], shared, graph)};
}

// Normalizes and rotates the queries or the keys, if the node asks for that.
Value Prepare(const Node& node, Value x, Input norm, const Cache& cache, Builder& graph) {
  const double epsilon = node.Float(norm == kQueryNorm ? "q_norm_epsilon" : "k_norm_epsilon",
                                    node.Float("qk_norm_epsilon", 1e-6F));
  if (node.HasInput(norm)) {
    const Term unit(graph, graph.Normalize(graph.Widen(x), epsilon, /*centered=*/false));
    x = (unit * graph.Conform(node.Input(norm).Widened(), {ShapeOf(x)[3]})).As(ElementOf(x));
  }
  const bool interleaved = node.Flag("rotary_interleaved");
  if (!node.Flag("do_rotary") || ShapeOf(x)[2] == 0) return x;
  const Value positions =
      node.HasInput(kPositionIds) ? node.Indices(kPositionIds) : cache.Positions();
  const Value cos = TableRows(node, kCos, positions, graph);
  return Rotate(x, cos, TableRows(node, kSin, positions, graph), ShapeOf(cos).back(), interleaved,
                graph);
}

// The bias has a column for each position, also for those that a sliding cache has dropped.
Value Bias(const Node& node, const Shape& scores, const Cache& cache, Builder& graph) {
  const Value given = node.InputOfRank(kBias, 4, 4);
  if (!node.Flag("sliding_window_cache")) return graph.Stretch(given, scores);
  const Dim columns = ShapeOf(given)[3];
  const Term first(graph, graph.Reshape(cache.FirstPosition(), {scores[0], 1, 1, 1}));
  const Term positions = Min(first + graph.Coordinates(scores, 3), columns - 1);
  return graph.Gather(graph.Stretch(given, {scores[0], scores[1], scores[2], columns}),
                      graph.IndicesAlong(positions, 3), 0);
}

Term Mask(const Node& node, Term scores, const Cache& cache, Builder& graph) {
  const auto per_query = [&](Value x) {
    return Term(graph, graph.InsertAxis(graph.InsertAxis(x, 1), 3));
  };
  const Term key(graph, graph.Coordinates(ShapeOf(scores), 3));
  const int64_t window = node.Int("local_window_size", -1);
  if (!node.Flag("causal", true)) {
    if (window > 0) Reject("local_window_size needs causal attention");
    return Exclude(scores, key < per_query(cache.UsedRows()));
  }
  const Term query = per_query(cache.Rows());
  scores = Exclude(scores, key <= query);
  return window > 0 ? Exclude(scores, key > query - Dim(window)) : scores;
}

// A sink is one more score in each row, which takes its share of the softmax and has no value.
Value SoftmaxWithSinks(const Node& node, Term scores, Builder& graph) {
  if (node.Int("smooth_softmax", 0) != 1 && !node.HasInput(kSinks)) return graph.Softmax(scores);
  const Shape& shape = ShapeOf(scores);
  const Value sinks = node.HasInput(kSinks)
                          ? graph.Along(node.Input(kSinks).As(ElementOf(scores)), 1, 4)
                          : scores.Lift(0.0);
  const Value column = graph.Stretch(sinks, {shape[0], shape[1], shape[2], 1});
  return graph.SliceAxis(graph.Softmax(graph.Concat({scores, column}, 3)), 3, 0, shape[3]);
}

Outputs GroupQueryAttention(const Node& node, Builder& graph) {
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) node.Choice(name, {"NONE"});
  // These serve only a quantized cache, and the output of the scores.
  node.IgnoreAttributes({"kv_cache_bit_width", "qk_output"});
  // The total length follows from the others. The rest serve only do_rotary.
  for (const Input position : {kTotalLength, kCos, kSin, kPositionIds}) node.IgnoreInput(position);

  const Values heads = Heads(node, graph);
  const Cache cache(node, ShapeOf(heads[0])[0], ShapeOf(heads[0])[2], graph);
  const Value queries = Prepare(node, heads[0], kQueryNorm, cache, graph);
  const Value keys = cache.With(kPastKey, Prepare(node, heads[1], kKeyNorm, cache, graph));
  const Value values = cache.With(kPastValue, heads[2]);

  const double scale = node.Float("scale", 0);
  Term scores = Scores(queries, keys, scale != 0 ? std::optional(scale) : std::nullopt, graph);
  if (const double cap = node.Float("softcap", 0); cap > 0) scores = Tanh(scores / cap) * cap;
  if (node.HasInput(kBias))
    scores = scores + graph.Cast(Bias(node, ShapeOf(scores), cache, graph), ElementOf(scores));
  const Term mixed =
      Mix(SoftmaxWithSinks(node, Mask(node, scores, cache, graph), graph), values, graph);
  return Values{JoinHeads(mixed.As(ElementOf(queries)), graph), cache.Kept(keys),
                cache.Kept(values)};
}

}  // namespace

OperatorTable GroupedAttentionOperators() {
  return {
      {"com.microsoft.GroupQueryAttention", GroupQueryAttention},
      {"com.microsoft.MRotaryEmbedding", MRotaryEmbedding},
      {"com.microsoft.RotaryEmbedding", RotaryEmbedding},
  };
}

}  // namespace ingot::frontend::onnx
