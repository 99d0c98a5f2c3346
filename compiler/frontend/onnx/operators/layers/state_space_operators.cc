// Layers that carry a state of fixed size from token to token, in place of a KV cache: linear
// attention, and causal convolutions.

#include "compiler/frontend/onnx/operators/helpers/delegation.h"
#include "compiler/frontend/onnx/operators/helpers/linear_attention.h"
#include "compiler/frontend/onnx/operators/helpers/window_geometry.h"

namespace ingot::frontend::onnx {
namespace {

using enum ElementType;

void RejectStateWindow(const Node& node) {
  if (node.Flag("state_window")) Reject("state_window is not supported");
}

// From [batch, tokens, given * size] to [batch, heads, tokens, size], where neighbours share one.
Value SharedHeads(Value x, const Dim& given, const Dim& heads, Builder& graph) {
  const Shape& shape = ShapeOf(x);
  if (given == 0 || Mod(heads, given) != 0) {
    Reject("{} heads cannot share {} equally", heads.ToString(), given.ToString());
  }
  const Dim size = FloorDiv(shape[2], given);
  const Value split = graph.Regroup(graph.Cast(x, kF32), {shape[0], shape[1], given, 1, size});
  const Value all =
      graph.Broadcast(split, {shape[0], shape[1], given, FloorDiv(heads, given), size});
  return graph.MoveAxis(graph.Reshape(all, {shape[0], shape[1], heads, size}), 2, 1);
}

LinearAttentionInputs ReadHeads(const Node& node, Builder& graph) {
  const Dim query_heads = Positive(node.Get<int64_t>("q_num_heads"), "q_num_heads");
  const int64_t declared = Positive(node.Get<int64_t>("kv_num_heads"), "kv_num_heads");
  const Dim heads =
      node.Flag("v_num_heads") ? Positive(node.Int("v_num_heads", 0), "v_num_heads") : declared;
  const Shape shape = ShapeOf(node.InputOfRank(0, 3, 3));
  const auto input = [&](size_t position) {
    const Value x = node.InputOfRank(position, 3, 3);
    if (!ShapeOf(x)[2].is_constant()) Reject("the last size of input {} must be fixed", position);
    return graph.Conform(x, {shape[0], shape[1], ShapeOf(x)[2]});
  };
  const Dim size = FloorDiv(shape[2], query_heads);
  LinearAttentionInputs inputs;
  const Value queries = SharedHeads(input(0), Min(query_heads, heads), heads, graph);
  inputs.queries =
      graph.Regroup(queries, {shape[0], heads, shape[1], CeilDiv(query_heads, heads), size});
  const Value keys = SharedHeads(input(1), FloorDiv(ShapeOf(input(1))[2], size), heads, graph);
  inputs.keys = graph.Conform(keys, {shape[0], heads, shape[1], size});
  inputs.values = SharedHeads(input(2), heads, heads, graph);

  const std::string_view rule =
      node.Choice("update_rule", {"gated_delta", "linear", "gated", "delta"});
  if (rule.starts_with("gated")) {
    inputs.decays = SharedHeads(input(4), heads, heads, graph);
    if (ShapeOf(inputs.decays)[3] != 1)
      inputs.decays = graph.Conform(inputs.decays, ShapeOf(inputs.keys));
  }
  if (rule.ends_with("delta"))
    inputs.rates = SharedHeads(input(5), ShapeOf(input(5))[2], heads, graph);
  return inputs;
}

Outputs LinearAttention(const Node& node, Builder& graph) {
  RejectStateWindow(node);
  node.IgnoreAttributes({"chunk_size"});  // It is a hint for speed.
  const LinearAttentionInputs inputs = ReadHeads(node, graph);
  const Shape& keys = ShapeOf(inputs.keys);
  const Shape shape = {keys[0], keys[1], keys[3], ShapeOf(inputs.values)[3]};
  const Value past = node.HasInput(3) ? graph.Conform(node.Input(3).As(kF32), shape)
                                      : graph.Broadcast(graph.Scalar(kF32, 0), shape);
  const auto [outputs, state, history] = AttendLinearly(inputs, past, node.HasOutput(2), graph);

  const Term y(graph, graph.MergeAxesFrom(graph.MoveAxis(outputs, 2, 1), 2));
  const double scale = node.Float("scale", 0);
  const Term scaled = y * (scale != 0 ? y.Lift(scale) : 1.0 / Sqrt(y.Lift(keys[3])));
  const ElementType state_type = ElementOf(node.Input(node.HasInput(3) ? 3 : 0));
  Values results = {scaled.As(ElementOf(node.Input(0))), graph.Cast(state, state_type)};
  if (history) results.push_back(graph.Cast(graph.MoveAxis(history, 0, 1), state_type));
  return results;
}

Outputs LinearAttentionGate(const Node& node, Builder& graph) {
  const Term a = node.Input(0);
  const Term step = Delegate("Softplus", node, {a.As(kF32) + node.Input(1)}, graph);
  Values results = {(step * node.Input(2)).As(ElementOf(a))};
  if (node.HasInput(3))
    results.push_back(node.Input(3).Widened().Apply(Fn::kSigmoid).As(ElementOf(a)));
  return results;
}

// A session's optimized model spells out these defaults.
void RejectOtherConvolutions(const Node& node) {
  RejectStateWindow(node);
  if (node.Int("ndim", 1) != 1) Reject("ndim must be 1");
  if (node.Int("state_channels_last", -1) != -1) Reject("state_channels_last is not supported");
  for (const std::string_view name :
       {"input_channel_offset", "input_channels", "state_length", "state_update_capacity"}) {
    if (node.Flag(name)) Reject("{} is not supported", name);
  }
}

Outputs CausalConvWithState(const Node& node, Builder& graph) {
  RejectOtherConvolutions(node);
  const bool channels_last = node.Flag("channels_last");
  const auto sequence = [&](size_t position) -> Value {
    const Value x = node.InputOfRank(position, 3, channels_last ? kMostAxes : 3);
    return channels_last ? graph.MergeAxesFrom(x, 2) : ChannelsLast(x, graph);
  };
  const Value x = sequence(0);
  const Shape& shape = ShapeOf(x);
  const Dim taps = ShapeOf(node.InputOfRank(1, 3, 3))[2];
  if (!taps.is_constant()) Reject("the filter's length, {}, must be fixed", taps.ToString());
  const Value filter = graph.Conform(node.Input(1), {shape[2], 1, taps});
  const WindowAxis window{.size = Positive(taps.constant(), "the filter's length"),
                          .dilation = Positive(node.Int("dilation", 1), "dilation")};
  const Shape history = {shape[0], window.Extent() - 1, shape[2]};
  const Value past = node.HasInput(3) ? graph.Conform(sequence(3), history)
                                      : graph.Broadcast(graph.Scalar(ElementOf(x), 0), history);
  const Value all = graph.Append({past, x}, 1);

  if (!shape[2].is_constant()) Reject("the number of channels must be fixed");
  Term y(graph, graph.Conv(graph.Widen(all), graph.Transpose(graph.Widen(filter), {2, 1, 0}),
                           {window}, shape[2].constant()));
  if (node.HasInput(2)) y = y + graph.Conform(node.Input(2).Widened(), {shape[2]});
  if (node.Choice("activation", {"none", "silu", "swish"}) != "none") y = y * y.Apply(Fn::kSigmoid);

  const auto as_given = [&](Value result) {
    if (!channels_last) return ChannelsFirst(result, graph);
    const Dims channels = Dims(ShapeOf(node.Input(0))).subspan(2);
    return graph.Reshape(result, Join({Dims(ShapeOf(result)).first(2), channels}));
  };
  return Values{as_given(y.As(ElementOf(x))),
                as_given(graph.SliceAxis(all, 1, shape[1], history[1]))};
}

}  // namespace

OperatorTable StateSpaceOperators() {
  return {
      {"CausalConvWithState", CausalConvWithState},
      {"LinearAttention", LinearAttention},
      {"com.microsoft.CausalConvWithState", CausalConvWithState},
      {"com.microsoft.LinearAttention", LinearAttention},
      {"com.microsoft.LinearAttentionGate", LinearAttentionGate},
  };
}

}  // namespace ingot::frontend::onnx
