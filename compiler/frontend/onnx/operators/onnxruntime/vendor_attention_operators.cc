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

Dim HeadCount(const Node& node) { return Positive(node.Get<int64_t>("num_heads"), "num_heads"); }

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

}  // namespace

OperatorTable VendorAttentionOperators() {
  return {
      {"com.microsoft.Attention", Attention},
      {"com.microsoft.MultiHeadAttention", MultiHeadAttention},
      {"com.microsoft.QAttention", QAttention},
  };
}

}  // namespace ingot::frontend::onnx
