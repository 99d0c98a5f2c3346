// ONNX's own attention and rotary position embeddings.

#include <algorithm>

#include "compiler/frontend/builder/attention.h"
#include "compiler/frontend/onnx/operators/helpers/conversion.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

// With three axes, an input has its heads side by side.
Value InputHeads(const Node& node, size_t position, std::string_view attribute, Builder& graph) {
  const Term x = node.InputOfRank(position, 3, 4);
  if (RankOf(x) == 3)
    return SplitHeads(x, Positive(node.Get<int64_t>(attribute), attribute), graph);
  node.IgnoreAttributes({attribute});  // The shape has the number.
  return x;
}

// Lays the heads out as input 0 has them.
Value OutputHeads(const Node& node, Value heads, Builder& graph) {
  return RankOf(node.Input(0)) == 4 ? heads : JoinHeads(heads, graph);
}

// What is added to the scores: the given mask, and minus infinity for each key that is out of
// reach.
class Bias {
 public:
  Bias(const Node& node, Term scores, const Dim& past, Builder& graph)
      : graph_(graph),
        zero_(scores.Lift(0.0)),
        mask_(node.HasInput(3) ? ReadMask(node, ShapeOf(scores)[3]) : Value()),
        first_query_(graph, graph.DimValue(past)),
        left_(WindowSize(node, "left_window_size")),
        right_(WindowSize(node, "right_window_size")) {
    if (node.Flag("is_causal")) right_ = 0;
    if (!node.HasInput(6)) return;
    if (node.HasInput(4)) Reject("has both past_key and nonpad_kv_seqlen");
    lengths_ = graph.Along(graph.Conform(node.Indices(6), {ShapeOf(scores)[0]}), 0, 4);
    // The queries are the last of each sequence's positions.
    first_query_ = Term(graph, lengths_) - ShapeOf(scores)[2];
  }

  Term AddTo(Term scores) const {
    const Shape shape = ShapeOf(scores);
    if (mask_) {
      const Term whole(graph_, graph_.Stretch(mask_, shape));
      scores = ElementOf(whole) == ElementType::kBool ? Exclude(scores, whole) : scores + whole;
    }
    const auto key = [&] { return Term(graph_, graph_.Coordinates(shape, 3)); };
    const auto query = [&] { return Term(graph_, graph_.Coordinates(shape, 2)) + first_query_; };
    if (left_) scores = Exclude(scores, key() >= query() - Dim(*left_));
    if (right_) scores = Exclude(scores, key() <= query() + Dim(*right_));
    return lengths_ ? Exclude(scores, key() < lengths_) : scores;
  }

  // Whether each query has no key left, with a last axis of 1. Nothing if all have the first key.
  std::optional<Term> FullyMaskedRows(Shape scores) const {
    if (!mask_ && !lengths_ && !left_) return std::nullopt;
    if (!mask_) return HasEmptyWindow(scores);
    // Only a mask can tell the heads apart, and only it or the lengths the samples.
    const auto varies = [&](int64_t axis) { return mask_ && ShapeOf(mask_)[axis] != 1; };
    if (!varies(0) && !lengths_) scores[0] = 1;
    if (!varies(1)) scores[1] = 1;
    if (!varies(2) && !left_ && !right_) scores[2] = 1;
    const Term bias = AddTo({graph_, graph_.Broadcast(zero_, scores)});
    return Equal(Term(graph_, graph_.ReduceInPlace(Fn::kMax, bias, {3})), kMaskedOut);
  }

 private:
  Term HasEmptyWindow(const Shape& scores) const {
    const Term query = Term(graph_, graph_.Along(graph_.Iota(scores[2]), 2, 4)) + first_query_;
    Term end(graph_, graph_.Broadcast(graph_.DimValue(scores[3]), ShapeOf(query)));
    if (lengths_) end = Min(end, lengths_);
    if (right_) end = Min(end, query + Dim(*right_ + 1));
    return left_ ? end <= Max(query - Dim(*left_), 0.0) : end <= 0.0;
  }

  static std::optional<int64_t> WindowSize(const Node& node, std::string_view attribute) {
    const int64_t size = node.Int(attribute, -1);
    if (size < -1) Reject("{} must be -1 or more, not {}", attribute, size);
    return size >= 0 ? std::optional(std::min(size, kMostElements)) : std::nullopt;
  }

  // With four axes. A mask that is too short leaves out the last keys, except that in opset 23 a
  // length of 1 broadcasts.
  Value ReadMask(const Node& node, const Dim& keys) const {
    const Term given = node.InputOfRank(3, 1, 4);
    const bool boolean = ElementOf(given) == ElementType::kBool;
    Value mask = boolean ? given : given.As(ElementOf(zero_));
    while (RankOf(mask) < 4) mask = graph_.InsertAxis(mask, 0);
    const Dim length = ShapeOf(mask)[3];
    if (length == 1 ? node.opset() < 24 : !IsKnownAtMost(length + 1, keys)) return mask;
    graph_.RequireAtMost(length, keys);
    const Value fill = graph_.Scalar(ElementOf(mask), boolean ? 0 : kMaskedOut);
    return graph_.Pad(mask, fill, Shape(4), {0, 0, 0, keys - length});
  }

  Builder& graph_;
  Term zero_;
  Value mask_;
  Term first_query_;  // Its position among the keys.
  Value lengths_;
  std::optional<int64_t> left_;
  std::optional<int64_t> right_;
};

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
  const Term wide = Stashed(node, {graph, queries}, "softmax_precision");
  const Term scores = Scores(wide, keys, node.Find<double>("scale"), graph);
  const double cap = node.Float("softcap", 0);
  const Term capped = cap > 0 ? Tanh(scores / cap) * cap : scores;
  const Bias bias(node, scores, past, graph);
  const Term masked = bias.AddTo(capped);

  // A row without keys gives zeros, whatever the values hold.
  const std::optional<Term> is_empty = bias.FullyMaskedRows(ShapeOf(scores));
  const auto zero_if_empty = [&](Term x) {
    return is_empty ? Select(*is_empty, x.Lift(0.0), x) : x;
  };
  const Term weights = zero_if_empty({graph, graph.Softmax(masked)});
  const ElementType type = ElementOf(node.Input(0));
  const Term mixed = zero_if_empty(Mix(weights, values, graph)).As(type);
  Values outputs = {OutputHeads(node, mixed, graph), keys, values};

  const int64_t stage = node.Int("qk_matmul_output_mode", 0);
  if (node.HasOutput(3)) {
    const Values stages = {scores, capped, masked, weights};
    if (stage < 0 || stage >= std::ssize(stages)) Reject("qk_matmul_output_mode is {}", stage);
    outputs.push_back(graph.Cast(stages[stage], type));
  }
  return outputs;
}

// Applies the subgraph in `attribute`, if there is one.
Value Modified(const Node& node, std::string_view attribute, Value x, Builder& graph) {
  if (node.FindAttribute(attribute) == nullptr) return x;
  const Operands results = node.Run(attribute, graph, {x});
  const Value* y = results.size() == 1 ? std::get_if<Value>(results.data()) : nullptr;
  if (y == nullptr) Reject("{} must give one tensor", attribute);
  return graph.Conform(graph.Cast(*y, ElementOf(x)), ShapeOf(x));
}

Outputs FlexAttention(const Node& node, Builder& graph) {
  const Term queries = node.InputOfRank(0, 4, 4);
  const Term wide = Stashed(node, queries, "softmax_precision");
  const Term scores = Scores(wide, node.InputOfRank(1, 4, 4), node.Find<double>("scale"), graph);
  // The subgraphs are written for the declared type, even if that is narrower.
  const int64_t declared = node.Int("softmax_precision", 0);
  const Term given = declared != 0 ? scores.As(NumberType::Numbered(declared).carrier) : scores;
  const Value weights =
      Modified(node, "prob_mod", graph.Softmax(Modified(node, "score_mod", given, graph)), graph);
  return Mix(graph.Cast(weights, ElementOf(wide)), node.InputOfRank(2, 4, 4), graph)
      .As(ElementOf(queries));
}

Outputs RotaryEmbedding(const Node& node, Builder& graph) {
  const Value x = InputHeads(node, 0, "num_heads", graph);
  const int64_t given = node.Int("rotary_embedding_dim", 0);
  const Dim rotated = given == 0 ? ShapeOf(x)[3] : Positive(given, "rotary_embedding_dim");
  const Dim pairs = FloorDiv(rotated, 2);
  graph.Unify(pairs * 2, rotated);
  const auto table = [&](size_t position) -> Value {
    const Value rows = node.Input(position);
    if (!node.HasInput(3)) return rows;
    const Dim count = ShapeOf(node.InputOfRank(position, 2, 2))[0];
    return graph.Gather(rows, {graph.WithoutWrapping(node.Indices(3), count)}, 0);
  };
  const Value cos = table(1);
  return OutputHeads(node, Rotate(x, cos, table(2), pairs, node.Flag("interleaved"), graph), graph);
}

}  // namespace

OperatorTable AttentionOperators() {
  return {
      {"Attention", Attention},
      {"RotaryEmbedding", RotaryEmbedding},
      {"ai.onnx.preview.FlexAttention", FlexAttention},
  };
}

}  // namespace ingot::frontend::onnx
