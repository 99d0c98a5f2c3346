// Attention and rotary position embeddings. Attention expands to the products and the softmax that
// exporters write, so that one pass recognises all of them.

#include <limits>

#include "compiler/import/operators.h"

namespace ingot::onnx {
namespace {

constexpr double kMaskedOut = -std::numeric_limits<double>::infinity();

// An input as [batch, heads, positions, head size]. With three axes, it has its heads side by side.
Value SplitHeads(const Node& node, size_t position, std::string_view attribute, Builder& graph) {
  const Term x = node.InputOfRank(position, 3, 4);
  if (RankOf(x) == 4) return x;
  const Shape& shape = ShapeOf(x);
  const Dim heads = Positive(node.Get<int64_t>(attribute), attribute);
  return graph.Transpose(graph.Regroup(x, {shape[0], shape[1], heads, FloorDiv(shape[2], heads)}),
                         {0, 2, 1, 3});
}

// Lays the heads out as input 0 has them.
Value JoinHeads(const Node& node, Value heads, Builder& graph) {
  if (RankOf(node.Input(0)) == 4) return heads;
  return graph.MergeAxesFrom(graph.Transpose(heads, {0, 2, 1, 3}), 2);
}

// Gives each head of the queries its own copy of the keys or values that its group shares.
Value RepeatHeads(Value x, const Shape& target, Builder& graph) {
  const Dim heads = ShapeOf(x)[1];
  const Value shared =
      graph.InsertAxis(graph.Conform(x, {target[0], heads, target[2], target[3]}), 2);
  const Dim group = FloorDiv(target[1], heads);
  return graph.Regroup(graph.Broadcast(shared, {target[0], heads, group, target[2], target[3]}),
                       target);
}

Term Exclude(Term scores, Term allowed) {
  return scores + Select(allowed, scores.Lift(0.0), kMaskedOut);
}

Term ApplyMasks(const Node& node, Term scores, const Dim& past, Builder& graph) {
  const Shape shape = ShapeOf(scores);
  if (node.HasInput(3)) {
    const Term given = node.InputOfRank(3, 1, 4);
    const bool boolean = ElementOf(given) == ElementType::kBool;
    Value mask = boolean ? given : given.As(ElementOf(scores));
    // A mask that is too short leaves out the last keys.
    if (const Dim missing = shape[3] - ShapeOf(mask).back();
        ShapeOf(mask).back() != 1 && IsKnownAtMost(1, missing)) {
      Shape high(RankOf(mask));
      high.back() = missing;
      const Value fill = graph.Scalar(ElementOf(mask), boolean ? 0 : kMaskedOut);
      mask = graph.Pad(mask, fill, Shape(high.size()), high);
    }
    const Term whole(graph, graph.Stretch(mask, shape));
    scores = boolean ? Exclude(scores, whole) : scores + whole;
  }
  const Term key(graph, graph.Coordinates(shape, 3));
  if (node.Flag("is_causal")) {
    scores = Exclude(scores, key <= Term(graph, graph.Coordinates(shape, 2)) + past);
  }
  if (node.HasInput(6)) {
    scores = Exclude(scores, key < graph.Along(graph.Conform(node.Indices(6), {shape[0]}), 0, 4));
  }
  return scores;
}

Outputs Attention(const Node& node, Builder& graph) {
  const Value queries = graph.Widen(SplitHeads(node, 0, "q_num_heads", graph));
  Value keys = SplitHeads(node, 1, "kv_num_heads", graph);
  Value values = SplitHeads(node, 2, "kv_num_heads", graph);
  Dim past = 0;
  if (node.HasInput(4)) {
    past = ShapeOf(node.InputOfRank(4, 4, 4))[2];
    keys = graph.Append({node.Input(4), keys}, 2);
    values = graph.Append({node.InputOfRank(5, 4, 4), values}, 2);
  }
  const Shape& shape = ShapeOf(queries);
  const auto for_each_head = [&](Value x, const Dim& head_size) {
    return RepeatHeads(graph.Cast(x, ElementOf(queries)),
                       {shape[0], shape[1], ShapeOf(keys)[2], head_size}, graph);
  };

  const Term products(
      graph, graph.Dot(queries, graph.Transpose(for_each_head(keys, shape[3]), {0, 1, 3, 2})));
  const std::optional<double> scale = node.Find<double>("scale");
  const Term scores =
      products * (scale ? products.Lift(*scale) : 1.0 / Sqrt(products.Lift(shape[3])));
  const Term masked = ApplyMasks(node, scores, past, graph);
  Term capped = masked;
  if (const double cap = node.Float("softcap", 0); cap > 0) {
    capped = Select(Equal(masked, kMaskedOut), masked, Tanh(masked / cap) * cap);
  }
  const Value weights = graph.Softmax(capped);
  const Value mixed = graph.Dot(weights, for_each_head(values, ShapeOf(values)[3]));

  const ElementType type = ElementOf(node.Input(0));
  Values outputs = {JoinHeads(node, graph.Cast(mixed, type), graph), keys, values};
  if (node.HasOutput(3)) {
    const Values stages = {scores, masked, capped, weights};
    const int64_t stage = node.Int("qk_matmul_output_mode", 0);
    if (stage < 0 || stage >= std::ssize(stages)) Reject("qk_matmul_output_mode is {}", stage);
    outputs.push_back(graph.Cast(stages[stage], type));
  }
  return outputs;
}

Outputs RotaryEmbedding(const Node& node, Builder& graph) {
  const Value x = graph.Widen(SplitHeads(node, 0, "num_heads", graph));
  const Shape& shape = ShapeOf(x);
  const int64_t given = node.Int("rotary_embedding_dim", 0);
  const Dim rotated = given == 0 ? shape[3] : Positive(given, "rotary_embedding_dim");
  const Dim half = FloorDiv(rotated, 2);
  graph.Unify(half * 2, rotated);
  graph.RequireAtMost(rotated, shape[3]);

  const auto table = [&](size_t position) {
    Value rows = node.Input(position);
    if (node.HasInput(3)) rows = graph.Gather(rows, {node.Indices(3)}, 0);
    return graph.InsertAxis(graph.Stretch(graph.Widen(rows), {shape[0], shape[2], half}), 1);
  };
  const Value cos = table(1);
  const Value sin = table(2);
  const bool interleaved = node.Flag("interleaved");
  const int64_t step = interleaved ? 2 : 1;
  const Term real(graph, graph.SliceAxis(x, 3, 0, half, step));
  const Term imaginary(graph, graph.SliceAxis(x, 3, interleaved ? 1 : half, half, step));
  Values parts = {real * cos - imaginary * sin, real * sin + imaginary * cos};
  if (interleaved) {
    for (Value& part : parts) part = graph.InsertAxis(part, 4);
    parts = {graph.MergeAxesFrom(graph.Concat(parts, 4), 3)};
  }
  if (rotated != shape[3]) parts.push_back(graph.SliceAxis(x, 3, rotated, shape[3] - rotated));
  return JoinHeads(node, graph.Cast(graph.Concat(parts, 3), ElementOf(node.Input(0))), graph);
}

}  // namespace

OperatorTable AttentionOperators() {
  return {{"Attention", Attention}, {"RotaryEmbedding", RotaryEmbedding}};
}

}  // namespace ingot::onnx
