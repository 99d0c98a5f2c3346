// The attention operators of ONNX Runtime, which differ in how their inputs are packed, masked and
// cached.

#include "compiler/frontend/builder/attention.h"
#include "compiler/frontend/onnx/operators/helpers/delegation.h"

namespace ingot::frontend::onnx {
namespace {

struct Heads {
  Value queries;
  Value keys;
  Value values;
};

Dim HeadCount(const Node& node, std::string_view attribute = "num_heads") {
  return Positive(node.Get<int64_t>(attribute), attribute);
}

// A scale of 0 stands for the default.
Term ScaledScores(const Node& node, const Heads& heads, Builder& graph) {
  const double scale = node.Float("scale", 0);
  return Scores(heads.queries, heads.keys, scale != 0 ? std::optional(scale) : std::nullopt, graph);
}

Term AddBias(Term scores, Value bias, Builder& graph) {
  return bias ? scores + graph.Stretch(graph.Cast(bias, ElementOf(scores)), ShapeOf(scores))
              : scores;
}

void RejectInputsFrom(const Node& node, size_t first, std::string_view purpose) {
  for (size_t i = first; i < node.input_count(); ++i) {
    if (node.HasInput(i)) Reject("input {}, for {}, is not supported", i, purpose);
  }
}

// The mask is [batch, keys] or [batch, queries, keys]. As a vector it holds where each sequence
// ends, and then perhaps where each starts.
Term AllowedKeys(Value mask, const Shape& scores, Builder& graph) {
  if (RankOf(mask) < 1 || RankOf(mask) > 3) Reject("the mask must have from 1 to 3 axes");
  if (RankOf(mask) > 1) {
    while (RankOf(mask) < 4) mask = graph.InsertAxis(mask, 1);
    return Term(graph, graph.Stretch(mask, scores)) > 0.0;
  }
  const Dim& batch = scores[0];
  const Shape parts(ShapeOf(mask)[0] == batch * 2 ? 2 : 1, batch);
  const Values bounds = graph.Cut(graph.Cast(mask, ElementType::kI64), 0, parts);
  const Term key(graph, graph.Coordinates(scores, 3));
  const Term before_end = key < graph.Along(bounds[0], 0, 4);
  return bounds.size() == 1 ? before_end : before_end & (key >= graph.Along(bounds[1], 0, 4));
}

// The keys and values include `past` earlier positions. The mask and the bias may be null.
Value Attend(const Node& node, const Heads& heads, const Dim& past, Value mask, Value bias,
             Builder& graph) {
  Term scores = AddBias(ScaledScores(node, heads, graph), bias, graph);
  const double penalty = node.Float("mask_filter_value", -10000);
  if (mask) scores = Exclude(scores, AllowedKeys(mask, ShapeOf(scores), graph), penalty);
  if (node.Flag("unidirectional")) scores = ExcludeFuture(scores, past, graph);
  const Term mixed = Mix(graph.Softmax(scores), heads.values, graph);
  return JoinHeads(mixed.As(ElementOf(heads.queries)), graph);
}

// `projected` has queries, keys and values side by side. The cache stacks keys on values.
Outputs SelfAttention(const Node& node, Value projected, Value mask, size_t cache, Value bias,
                      Builder& graph) {
  for (const std::string_view flag : {"do_rotary", "past_present_share_buffer"}) {
    if (node.Flag(flag)) Reject("{} is not supported", flag);
  }
  node.IgnoreAttributes({"rotary_embedding_dim"});  // It serves only do_rotary.
  Shape widths(3, FloorDiv(ShapeOf(projected)[2], 3));
  if (const std::optional<Sizes> given = node.Find<Sizes>("qkv_hidden_sizes")) {
    if (given->size() != 3) Reject("qkv_hidden_sizes has {} entries, not 3", given->size());
    for (size_t i = 0; i < 3; ++i) widths[i] = Positive((*given)[i], "qkv_hidden_sizes");
  }
  Values parts = graph.Cut(projected, 2, widths);
  for (Value& part : parts) part = SplitHeads(part, HeadCount(node), graph);
  Heads heads{parts[0], parts[1], parts[2]};
  Value present;
  Dim past = 0;
  if (node.HasInput(cache) || node.HasOutput(1)) {
    present = graph.Append({graph.InsertAxis(parts[1], 0), graph.InsertAxis(parts[2], 0)}, 0);
  }
  if (node.HasInput(cache)) {
    past = ShapeOf(node.InputOfRank(cache, 5, 5))[3];
    present = graph.Append({node.Input(cache), present}, 3);
    heads = {parts[0], graph.Row(present, 0), graph.Row(present, 1)};
  }
  const Value y = Attend(node, heads, past, mask, bias, graph);
  return present ? Values{y, present} : Values{y};
}

Outputs Attention(const Node& node, Builder& graph) {
  const Values factors = {node.InputOfRank(0, 3, 3), node.InputOfRank(1, 2, 2)};
  const Term projected =
      AddBias(Delegate("MatMul", node, factors, graph), node.InputIfGiven(2), graph);
  return SelfAttention(node, projected, node.InputIfGiven(3), 4, node.InputIfGiven(5), graph);
}

Outputs QAttention(const Node& node, Builder& graph) {
  const Values inputs = {
      node.InputOfRank(0, 3, 3), node.InputOfRank(1, 2, 2), node.Input(3), node.Input(4),
      node.InputIfGiven(6),      node.InputIfGiven(7),      node.Input(2)};
  const Term projected = Delegate("com.microsoft.MatMulIntegerToFloat", node, inputs, graph);
  return SelfAttention(node, projected, node.InputIfGiven(5), 8, nullptr, graph);
}

// Five axes are [batch, positions, heads, tensors, head size]. Keys and values of four are split
// into heads already, and have had their bias.
Heads SeparateHeads(const Node& node, Builder& graph) {
  Values parts;
  for (size_t position = 0; parts.size() < 3; ++position) {
    const Value x = node.InputOfRank(position, 3, 5);
    if (RankOf(x) < 5) {
      parts.push_back(x);
      continue;
    }
    for (const Value part : graph.Cut(x, 3, Shape(3 - position, 1))) {
      parts.push_back(graph.MergeAxesFrom(part, 2));
    }
  }
  Shape widths;
  for (const Value part : parts) {
    const Shape& shape = ShapeOf(part);
    widths.push_back(shape.size() == 3 ? shape[2] : shape[1] * shape[3]);
  }
  const Values biases =
      node.HasInput(3) ? graph.Cut(node.InputOfRank(3, 1, 1), 0, widths) : Values(3);
  const Dim heads = HeadCount(node);
  for (auto [part, bias] : llvm::zip(parts, biases)) {
    if (RankOf(part) == 3) part = SplitHeads(AddBias({graph, part}, bias, graph), heads, graph);
  }
  return {parts[0], parts[1], parts[2]};
}

Outputs MultiHeadAttention(const Node& node, Builder& graph) {
  RejectInputsFrom(node, 8, "a cache of fixed length");
  Heads heads = SeparateHeads(node, graph);
  Dim past = 0;
  if (node.HasInput(6)) {
    past = ShapeOf(node.InputOfRank(6, 4, 4))[2];
    heads.keys = graph.Append({node.Input(6), heads.keys}, 2);
    heads.values = graph.Append({node.InputOfRank(7, 4, 4), heads.values}, 2);
  }
  const Value y = Attend(node, heads, past, node.InputIfGiven(4), node.InputIfGiven(5), graph);
  return Values{y, heads.keys, heads.values};
}

// By the rows of the tables at `cos` and after it.
Value RotateTo(const Node& node, Value x, Value positions, size_t cos, bool interleaved,
               Builder& graph) {
  const auto rows = [&](size_t table) {
    const Value all = node.InputOfRank(table, 2, 2);
    return graph.Gather(all, {graph.WithoutWrapping(positions, ShapeOf(all)[0])}, 0);
  };
  const Value cosines = rows(cos);
  return Rotate(x, cosines, rows(cos + 1), ShapeOf(cosines).back(), interleaved, graph);
}

// A single position is that of the first token.
Outputs RotaryEmbedding(const Node& node, Builder& graph) {
  if (node.Flag("is_packed_batching")) Reject("is_packed_batching is not supported");
  const Value input = node.InputOfRank(0, 3, 4);
  if (node.Float("scale", 1) != 1) Reject("a scale is not supported");
  const Dim rotated = ShapeOf(node.InputOfRank(2, 2, 2))[1] * 2;
  if (const int64_t declared = node.Int("rotary_embedding_dim", 0)) graph.Unify(rotated, declared);
  const Dim heads =
      node.Flag("num_heads") ? HeadCount(node) : FloorDiv(ShapeOf(input)[2], Max(rotated, 1));
  const Value x = RankOf(input) == 3 ? SplitHeads(input, heads, graph) : input;
  Term positions = node.Indices(1);
  if (RankOf(positions) < 2) {
    positions = Term(graph, graph.Regroup(positions, {})) + graph.Iota(ShapeOf(x)[2]);
  }
  const Value y = RotateTo(node, x, positions, 2, node.Flag("interleaved"), graph);
  return RankOf(input) == 3 ? JoinHeads(y, graph) : y;
}

Heads GroupedHeads(const Node& node, Builder& graph) {
  const Dim heads = HeadCount(node);
  const Dim shared = HeadCount(node, "kv_num_heads");
  const Value first = node.InputOfRank(0, 3, 3);
  const Dim size = FloorDiv(ShapeOf(first)[2], heads + shared * 2);
  const Values parts = node.HasInput(1)
                           ? Values{first, node.InputOfRank(1, 3, 3), node.InputOfRank(2, 3, 3)}
                           : graph.Cut(first, 2, {heads * size, shared * size, shared * size});
  return {SplitHeads(parts[0], heads, graph), SplitHeads(parts[1], shared, graph),
          SplitHeads(parts[2], shared, graph)};
}

bool GrowsInPlace(const Node& node, Builder& graph) {
  return node.HasInput(3) && graph.IsState(node.Input(3)) &&
         !ShapeOf(node.InputOfRank(3, 4, 4))[2].is_constant();
}

// [batch, queries]: where each new token goes. Each sequence has a length of its own, and a first
// prompt may be padded at its end.
Term TokenPositions(const Node& node, const Shape& queries, Builder& graph) {
  const Term last(graph, graph.Regroup(node.Indices(5), {queries[0], 1}));
  Term first = Max(last + (1 - queries[2]), 0.0);
  if (GrowsInPlace(node, graph)) {
    // Such a cache has one length for all sequences, so this lookup fails for any other.
    const Dim past = ShapeOf(node.Input(3))[2];
    first = Term(graph, graph.Gather(graph.Iota(1), {Abs(first - past)}, 0)) + past;
  }
  return first + graph.Iota(queries[2]);
}

// The cache at `position`, with `fresh` written at `places`. It may have room for them already.
Value Remember(const Node& node, size_t position, Value fresh, Value places, const Dim& total,
               Builder& graph) {
  const Shape& shape = ShapeOf(fresh);
  const Value past = node.InputOfRank(position, 4, 4);
  if (GrowsInPlace(node, graph)) return graph.Append({past, fresh}, 2);
  const Dim length = ShapeOf(past)[2];
  const Value roomy =
      graph.Pad(graph.Conform(past, {shape[0], shape[1], length, shape[3]}),
                graph.Scalar(ElementOf(past), 0), Shape(4), {0, 0, total - length, 0});
  const Shape rows = {shape[0], shape[1], shape[2]};
  const Values indices = {graph.Coordinates(rows, 0), graph.Coordinates(rows, 1),
                          graph.Stretch(graph.InsertAxis(places, 1), rows)};
  return graph.Scatter(std::nullopt, roomy, indices, fresh, 0);
}

// A sink is one more score in each row, which takes its share of the softmax and has no value.
Value SoftmaxWithSinks(const Node& node, Term scores, Builder& graph) {
  if (node.Int("smooth_softmax", 0) != 1 && !node.HasInput(11)) return graph.Softmax(scores);
  const Shape& shape = ShapeOf(scores);
  const Value sinks = node.HasInput(11) ? graph.Along(node.Input(11).As(ElementOf(scores)), 1, 4)
                                        : scores.Lift(0.0);
  const Value column = graph.Stretch(sinks, {shape[0], shape[1], shape[2], 1});
  return graph.SliceAxis(graph.Softmax(graph.Concat({scores, column}, 3)), 3, 0, shape[3]);
}

void RejectOtherForms(const Node& node) {
  RejectInputsFrom(node, 12, "a quantized cache, normalized heads or padded chunks");
  if (node.Flag("sliding_window_cache")) Reject("sliding_window_cache is not supported");
  if (!node.Flag("causal", true)) Reject("only causal attention is supported");
  for (const std::string_view name : {"k_quant_type", "v_quant_type"}) node.Choice(name, {"NONE"});
  // These serve only those forms, and the output of the scores.
  node.IgnoreAttributes(
      {"kv_cache_bit_width", "qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon", "qk_output"});
}

Outputs GroupQueryAttention(const Node& node, Builder& graph) {
  RejectOtherForms(node);
  Heads heads = GroupedHeads(node, graph);
  const Term places = TokenPositions(node, ShapeOf(heads.queries), graph);
  const bool interleaved = node.Flag("rotary_interleaved");
  // The total length follows from the others. The rest serve only do_rotary.
  for (const size_t position : {6, 7, 8, 9}) node.IgnoreInput(position);
  if (node.Flag("do_rotary")) {
    const Value positions = node.HasInput(9) ? node.Indices(9) : places;
    for (Value* x : {&heads.queries, &heads.keys}) {
      *x = RotateTo(node, *x, positions, 7, interleaved, graph);
    }
  }
  if (node.HasInput(3)) {
    Dim total = ShapeOf(node.InputOfRank(3, 4, 4))[2];
    if (!graph.IsState(node.Input(3))) total = Max(total, graph.SizeOf(node.Indices(6)));
    heads.keys = Remember(node, 3, heads.keys, places, total, graph);
    heads.values = Remember(node, 4, heads.values, places, total, graph);
  }

  Term scores = ScaledScores(node, heads, graph);
  if (const double cap = node.Float("softcap", 0); cap > 0) scores = Tanh(scores / cap) * cap;
  scores = AddBias(scores, node.InputIfGiven(10), graph);
  const Term query(graph, graph.InsertAxis(graph.InsertAxis(places, 1), 3));
  const Term key(graph, graph.Coordinates(ShapeOf(scores), 3));
  scores = Exclude(scores, key <= query);
  if (const int64_t window = node.Int("local_window_size", -1); window > 0) {
    scores = Exclude(scores, key > query - Dim(window));
  }
  const Term mixed = Mix(SoftmaxWithSinks(node, scores, graph), heads.values, graph);
  return Values{JoinHeads(mixed.As(ElementOf(heads.queries)), graph), heads.keys, heads.values};
}

}  // namespace

OperatorTable VendorAttentionOperators() {
  return {
      {"com.microsoft.Attention", Attention},
      {"com.microsoft.GroupQueryAttention", GroupQueryAttention},
      {"com.microsoft.MultiHeadAttention", MultiHeadAttention},
      {"com.microsoft.QAttention", QAttention},
      {"com.microsoft.RotaryEmbedding", RotaryEmbedding},
  };
}

}  // namespace ingot::frontend::onnx
