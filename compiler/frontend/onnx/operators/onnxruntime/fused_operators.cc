// Runs of standard operators that ONNX Runtime's optimizer writes as one. They are taken apart
// here, and Ingot's own passes fuse them again.

#include "compiler/frontend/onnx/operators/helpers/delegation.h"
#include "compiler/frontend/onnx/operators/helpers/window_geometry.h"

namespace ingot::frontend::onnx {
namespace {

// Adds the input at `position`, if there is one.
Term Plus(Term x, const Node& node, size_t position, Builder& graph) {
  if (!node.HasInput(position)) return x;
  return x + graph.Stretch(node.Input(position).As(ElementOf(x)), ShapeOf(x));
}

template <Fn kFn>
Outputs BiasedActivation(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  return Plus(x.Widened(), node, 1, graph).Apply(kFn).As(ElementOf(x));
}

Outputs QuickGelu(const Node& node, Builder&) {
  const Term x = node.Input(0).Widened();
  return (x * (x * node.Float("alpha", 1.702F)).Apply(Fn::kSigmoid)).As(ElementOf(node.Input(0)));
}

Outputs BiasSplitGelu(const Node& node, Builder& graph) {
  const Term x = Plus(node.InputOfRank(0, 1, kMostAxes).Widened(), node, 1, graph);
  const Values halves = graph.Cut(x, RankOf(x) - 1, Shape(2, FloorDiv(ShapeOf(x).back(), 2)));
  return (Term(graph, halves[1]).Apply(Fn::kGelu) * halves[0]).As(ElementOf(node.Input(0)));
}

Outputs BiasAdd(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  return Plus(Plus(x.Widened(), node, 1, graph), node, 2, graph).As(ElementOf(x));
}

Outputs GatedAdd(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  return x + Term(graph, graph.Conform(node.Input(1), ShapeOf(x))) *
                 graph.Stretch(node.Input(2), ShapeOf(x));
}

// Normalizes each part of a row that is as long as the scale.
Outputs GatedRMSNorm(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 1, kMostAxes);
  const Term scale = node.InputOfRank(1, 1, 1).Widened();
  Shape parts = ShapeOf(x);
  parts.back() = FloorDiv(parts.back(), ShapeOf(scale)[0]);
  parts.push_back(ShapeOf(scale)[0]);
  const Term unit(graph, graph.Normalize(graph.Regroup(x.Widened(), parts),
                                         node.Float("epsilon", 1e-5F), /*centered=*/false));
  const Term gate(graph, graph.Regroup(graph.Conform(node.Input(2).Widened(), ShapeOf(x)), parts));
  const Term opening = gate.Apply(Fn::kSigmoid);
  const bool is_plain = node.Choice("activation", {"silu", "swish", "sigmoid"}) == "sigmoid";
  return graph.Regroup((unit * scale * (is_plain ? opening : gate * opening)).As(ElementOf(x)),
                       ShapeOf(x));
}

// Over the last axis, with the scale at `gamma` and, if centered, the bias after it.
Term Normalize(const Node& node, Term x, size_t gamma, bool centered, Builder& graph) {
  const Term rows(graph, graph.Normalize(x, node.Float("epsilon", 1e-12F), centered));
  const Term scaled = rows * graph.Stretch(node.Input(gamma).As(ElementOf(x)), ShapeOf(x));
  return centered ? Plus(scaled, node, gamma + 1, graph) : scaled;
}

template <bool kCentered>
Outputs SkipLayerNormalization(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 1, kMostAxes);
  const Term biased = Plus(x.Widened(), node, kCentered ? 4 : 3, graph);
  const Term sum = biased + node.Input(1).As(ElementOf(biased));
  const Value y = Normalize(node, sum, 2, kCentered, graph).As(ElementOf(x));
  if (!node.HasOutput(1) && !node.HasOutput(2)) return Operands{y, {}, {}, sum.As(ElementOf(x))};
  const auto mean_of = [&](Value value) {
    return Term(graph, graph.ReduceInPlace(Fn::kAdd, value, {RankOf(sum) - 1}, /*mean=*/true));
  };
  const Term mean = kCentered ? mean_of(sum) : Term(graph, graph.Splat(mean_of(sum), 0));
  const Term variance = mean_of((sum - mean) * (sum - mean));
  const Term inverse = 1.0 / Sqrt(variance + node.Float("epsilon", 1e-12F));
  return Values{y, mean.As(ElementType::kF32), inverse.As(ElementType::kF32), sum.As(ElementOf(x))};
}

Outputs EmbedLayerNormalization(const Node& node, Builder& graph) {
  const Shape tokens = ShapeOf(node.InputOfRank(0, 2, 2));
  const auto look_up = [&](size_t table, Value ids) {
    const Value rows = node.InputOfRank(table, 2, 2);
    return Term(graph, graph.Gather(rows, {graph.WithoutWrapping(ids, ShapeOf(rows)[0])}, 0))
        .Widened();
  };
  Term sum = look_up(2, node.Indices(0));
  sum = sum + look_up(3, node.HasInput(8) ? node.Indices(8) : graph.Iota(tokens[1]));
  if (node.HasInput(1)) sum = sum + look_up(4, node.Indices(1));

  node.IgnoreAttributes({"mask_index_type"});  // It serves only shape inference.
  Value lengths = graph.Broadcast(graph.Scalar(ElementType::kI32, 0), {tokens[0]});
  if (node.HasInput(7)) {
    const Term mask(graph, graph.Conform(node.Input(7), tokens));
    lengths = graph.Reduce(Fn::kAdd, Equal(mask, 1.0).As(ElementType::kI32), {1});
  }
  const ElementType type = ElementOf(node.Input(2));
  return Values{Normalize(node, sum, 5, /*centered=*/true, graph).As(type), lengths, sum.As(type)};
}

// With a skip or a bias, the second output is the sum that is normalized.
Outputs GroupNorm(const Node& node, Builder& graph) {
  const bool channels_last = node.Flag("channels_last", true);
  const Term input = node.InputOfRank(0, 4, 4);
  Term x = (channels_last ? Term(graph, ChannelsFirst(input, graph)) : input).Widened();
  const Shape shape = ShapeOf(x);
  const auto per_channel = [&](size_t position) {
    return graph.Along(graph.Conform(node.Input(position).As(ElementOf(x)), {shape[1]}), 1, 4);
  };
  if (node.HasInput(3)) {
    Value skip = node.InputOfRank(3, 2, 4).As(ElementOf(x));
    if (channels_last) skip = ChannelsFirst(skip, graph);
    while (RankOf(skip) < 4) skip = graph.InsertAxis(skip, 2);
    x = x + graph.Stretch(skip, shape);
  }
  if (node.HasInput(4)) x = x + per_channel(4);

  const Dim groups = Positive(node.Get<int64_t>("groups"), "groups");
  const Value rows =
      graph.Regroup(x, {shape[0], groups, FloorDiv(shape[1], groups) * shape[2] * shape[3]});
  const Value normalized = graph.Normalize(rows, node.Float("epsilon", 1e-5F), /*centered=*/true);
  Term y = Term(graph, graph.Regroup(normalized, shape)) * per_channel(1);
  y = y + per_channel(2);
  if (node.Flag("activation")) y = y * y.Apply(Fn::kSigmoid);
  Values outputs = {y.As(ElementOf(input)), x.As(ElementOf(input))};
  if (channels_last) {
    for (Value& output : outputs) output = ChannelsLast(output, graph);
  }
  return outputs;
}

Outputs FusedMatMul(const Node& node, Builder& graph) {
  const auto factor = [&](size_t position, char name) {
    Value x = node.Input(position);
    const int64_t last = RankOf(x) - 1;
    if (node.Flag(std::format("transBatch{}", name)) && last > 0)
      x = graph.MoveAxis(x, 0, last - 1);
    return node.Flag(std::format("trans{}", name)) && last > 0 ? graph.MoveAxis(x, last, last - 1)
                                                               : x;
  };
  return Delegate("MatMul", node, {factor(0, 'A'), factor(1, 'B')}, graph) * node.Float("alpha", 1);
}

// Applies the operator that the attribute `activation` names, with these attributes of its own.
Term Activate(const Node& node, Term x, const std::vector<Attribute>& parameters, Builder& graph) {
  if (node.Find<std::string_view>("activation").value_or("").empty()) return x;
  const std::string_view type = node.Choice(
      "activation", {"Clip", "Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Selu",
                     "Sigmoid", "Softplus", "Softsign", "Tanh", "ThresholdedRelu"});
  return Delegate(type, WithSettings(node, parameters), {x}, graph);
}

Outputs FusedGemm(const Node& node, Builder& graph) {
  std::vector<Attribute> parameters;
  for (const std::string_view name : {"alpha", "beta", "gamma"}) {
    if (const auto value = node.Find<double>(std::format("activation_{}", name))) {
      parameters.push_back({.name = name, .value = *value});
    }
  }
  const Values inputs = {node.Input(0), node.Input(1), node.InputIfGiven(2)};
  return Activate(node, Delegate("Gemm", node, inputs, graph), parameters, graph);
}

Outputs FusedConv(const Node& node, Builder& graph) {
  const bool clips = node.Find<std::string_view>("activation") == "Clip";
  const Names names = clips ? Names{"min", "max"} : Names{"alpha", "beta"};
  const auto values =
      node.Find<std::vector<double>>("activation_params").value_or(std::vector<double>());
  std::vector<Attribute> parameters;
  for (const auto [name, value] : llvm::zip(names, values)) {
    parameters.push_back({.name = name, .value = value});
  }
  const Values inputs = {node.Input(0), node.Input(1), node.InputIfGiven(2)};
  return Activate(node, Plus(Delegate("Conv", node, inputs, graph), node, 3, graph), parameters,
                  graph);
}

// The filter has its input channels last too.
Outputs NhwcConv(const Node& node, Builder& graph) {
  const Values inputs = {ChannelsFirst(node.InputOfRank(0, 3, kMostAxes), graph),
                         ChannelsFirst(node.InputOfRank(1, 3, kMostAxes), graph),
                         node.InputIfGiven(2)};
  return ChannelsLast(Delegate("Conv", node, inputs, graph), graph);
}

Outputs NhwcMaxPool(const Node& node, Builder& graph) {
  const Value image = ChannelsFirst(node.InputOfRank(0, 3, kMostAxes), graph);
  return ChannelsLast(Delegate("MaxPool", node, {image}, graph), graph);
}

}  // namespace

OperatorTable FusedOperators() {
  return {
      {"com.microsoft.BiasAdd", BiasAdd},
      {"com.microsoft.BiasGelu", BiasedActivation<Fn::kGelu>},
      {"com.microsoft.BiasSplitGelu", BiasSplitGelu},
      {"com.microsoft.EmbedLayerNormalization", EmbedLayerNormalization},
      {"com.microsoft.FastGelu", BiasedActivation<Fn::kGeluTanh>},
      {"com.microsoft.FusedConv", FusedConv},
      {"com.microsoft.FusedGemm", FusedGemm},
      {"com.microsoft.FusedMatMul", FusedMatMul},
      {"com.microsoft.GatedAdd", GatedAdd},
      {"com.microsoft.GatedRMSNorm", GatedRMSNorm},
      {"com.microsoft.Gelu", BiasedActivation<Fn::kGelu>},
      {"com.microsoft.GroupNorm", GroupNorm},
      {"com.microsoft.NhwcConv", NhwcConv},
      {"com.microsoft.NhwcMaxPool", NhwcMaxPool},
      {"com.microsoft.QuickGelu", QuickGelu},
      {"com.microsoft.SkipGroupNorm", GroupNorm},
      {"com.microsoft.SkipLayerNormalization", SkipLayerNormalization<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", SkipLayerNormalization<false>},
      {"com.microsoft.TransposeMatMul", FusedMatMul},
  };
}

}  // namespace ingot::frontend::onnx
