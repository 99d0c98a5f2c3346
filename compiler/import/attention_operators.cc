// ONNX's own attention and rotary position embeddings.

#include "compiler/import/attention.h"
#include "compiler/import/operators.h"

namespace ingot::onnx {
namespace {

// With three axes, an input has its heads side by side.
Value InputHeads(const Node& node, size_t position, std::string_view attribute, Builder& graph) {
  const Term x = node.InputOfRank(position, 3, 4);
  if (RankOf(x) == 4) return x;
  return SplitHeads(x, Positive(node.Get<int64_t>(attribute), attribute), graph);
}

// Lays the heads out as input 0 has them.
Value OutputHeads(const Node& node, Value heads, Builder& graph) {
  return RankOf(node.Input(0)) == 4 ? heads : JoinHeads(heads, graph);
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
  if (node.Flag("is_causal")) scores = ExcludeFuture(scores, past, graph);
  if (node.HasInput(6)) {
    const Term key(graph, graph.Coordinates(shape, 3));
    scores = Exclude(scores, key < graph.Along(graph.Conform(node.Indices(6), {shape[0]}), 0, 4));
  }
  return scores;
}

Outputs Attention(const Node& node, Builder& graph) {
  const Value queries = InputHeads(node, 0, "q_num_heads", graph);
  Value keys = InputHeads(node, 1, "kv_num_heads", graph);
  Value values = InputHeads(node, 2, "kv_num_heads", graph);
  Dim past = 0;
  if (node.HasInput(4)) {
    past = ShapeOf(node.InputOfRank(4, 4, 4))[2];
    keys = graph.Append({node.Input(4), keys}, 2);
    values = graph.Append({node.InputOfRank(5, 4, 4), values}, 2);
  }
  const Term scores = Scores(queries, keys, node.Find<double>("scale"), graph);
  const Term masked = ApplyMasks(node, scores, past, graph);
  Term capped = masked;
  if (const double cap = node.Float("softcap", 0); cap > 0) {
    capped = Select(Equal(masked, kMaskedOut), masked, Tanh(masked / cap) * cap);
  }
  const Value weights = graph.Softmax(capped);
  const ElementType type = ElementOf(node.Input(0));
  Values outputs = {OutputHeads(node, Mix(weights, values, graph).As(type), graph), keys, values};
  if (node.HasOutput(3)) {
    const Values stages = {scores, masked, capped, weights};
    const int64_t stage = node.Int("qk_matmul_output_mode", 0);
    if (stage < 0 || stage >= std::ssize(stages)) Reject("qk_matmul_output_mode is {}", stage);
    outputs.push_back(graph.Cast(stages[stage], type));
  }
  return outputs;
}

Outputs RotaryEmbedding(const Node& node, Builder& graph) {
  const Value x = InputHeads(node, 0, "num_heads", graph);
  const int64_t given = node.Int("rotary_embedding_dim", 0);
  const Dim rotated = given == 0 ? ShapeOf(x)[3] : Positive(given, "rotary_embedding_dim");
  const Dim pairs = FloorDiv(rotated, 2);
  graph.Unify(pairs * 2, rotated);
  const auto table = [&](size_t position) -> Value {
    const Value rows = node.Input(position);
    return node.HasInput(3) ? graph.Gather(rows, {node.Indices(3)}, 0) : rows;
  };
  const Value cos = table(1);
  return OutputHeads(node, Rotate(x, cos, table(2), pairs, node.Flag("interleaved"), graph), graph);
}

}  // namespace

OperatorTable AttentionOperators() {
  return {{"Attention", Attention}, {"RotaryEmbedding", RotaryEmbedding}};
}

}  // namespace ingot::onnx
