// Mixtures of experts: each token is multiplied by the weights of a few experts out of many.

#include "compiler/frontend/onnx/operators/helpers/expert_routing.h"
#include "compiler/frontend/onnx/operators/helpers/quantization.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

using enum ElementType;

// A linear layer for each expert.
struct Layers {
  Dim columns() const { return ShapeOf(weights)[1]; }

  // The layers that give every `step`-th column from `first` on.
  Layers Columns(const Dim& first, const Dim& count, int64_t step, Builder& graph) const {
    Layers some = *this;
    for (Value* part : {&some.weights, &some.bias, &some.scales, &some.zeros}) {
      if (*part) *part = graph.SliceAxis(*part, 1, first, count, step);
    }
    return some;
  }

  Term Apply(const Expert& expert, Value x) const {
    Body& body = expert.body;
    Value matrix = expert.Own(weights);
    if (scales) {
      matrix = body.MergeAxesFrom(body.Dequantize(matrix, expert.Own(scales), expert.Own(zeros),
                                                  bits, ElementOf(x), rounds_activations),
                                  1);
    }
    matrix = body.Conform(matrix, {ShapeOf(matrix)[0], ShapeOf(x)[1]});
    const Term y(body, body.Dot(x, body.Transpose(matrix, {1, 0})));
    return bias ? y + expert.Own(bias) : y;
  }

  Value weights;  // [experts, columns, depth], or if quantized [experts, columns, blocks, bytes].
  Value bias;     // [experts, columns], or null.
  Value scales;   // Null for floats. Like the zero points, [experts, columns, blocks, 1].
  Value zeros;
  int64_t bits = 0;
  bool rounds_activations = false;
};

Layers WithBias(Value weights, const Node& node, size_t bias, Builder& graph) {
  if (!node.HasInput(bias)) return {weights};
  return {weights, graph.Conform(node.Input(bias), {ShapeOf(weights)[0], ShapeOf(weights)[1]})};
}

Outputs GroupedMatMul(const Node& node, Builder& graph) {
  const Value tokens = node.InputOfRank(0, 2, 2);
  const Value given = node.InputOfRank(1, 3, 3);
  const Layers layers =
      WithBias(node.Flag("transB") ? given : graph.Transpose(given, {0, 2, 1}), node, 3, graph);
  const Value choices =
      graph.Conform(node.Indices(2), {ShapeOf(tokens)[0], ShapeOf(node.InputOfRank(2, 2, 2))[1]});
  if (Product(ShapeOf(choices)) == 0) {
    return graph.Broadcast(graph.Scalar(ElementOf(tokens), 0),
                           Join({ShapeOf(choices), Shape{layers.columns()}}));
  }
  return RouteToExperts(tokens, choices, ShapeOf(given)[0], graph,
                        [&](const Expert& expert) { return layers.Apply(expert, expert.tokens); });
}

// An expert's network is down(activation(gate(x), up(x))). Without gating it has no `up`.
struct Network {
  Layers gate;
  Layers down;
  std::optional<Layers> up;
};

// A gated activation may have both of its layers in one.
Network SplitFused(const Node& node, Network network, bool is_gated, Builder& graph) {
  const int64_t fusion = node.Int("swiglu_fusion", 0);
  if (fusion < 0 || fusion > 2) Reject("swiglu_fusion must be 0, 1 or 2, not {}", fusion);
  if (!is_gated || network.up) return network;
  const Layers both = network.gate;
  const Dim half = FloorDiv(both.columns(), 2);
  graph.Unify(half * 2, both.columns());
  if (fusion == 0) Reject("a gated activation needs a third layer, or swiglu_fusion");
  const bool interleaved = fusion == 1;
  const int64_t step = interleaved ? 2 : 1;
  return {both.Columns(0, half, step, graph), network.down,
          both.Columns(interleaved ? 1 : half, half, step, graph)};
}

Term SwiGlu(const Node& node, Term gate, Term up) {
  const std::optional<double> limit = node.Find<double>("swiglu_limit");
  const bool limits_result = node.Flag("swiglu_limit_after_activation");
  if (limit && !limits_result) gate = Min(gate, *limit);
  gate = gate * (gate * node.Float("activation_alpha", 1)).Apply(Fn::kSigmoid);
  if (limit && limits_result) gate = Min(gate, *limit);
  return gate * ((limit ? Clamp(up, -*limit, *limit) : up) + node.Float("activation_beta", 0));
}

Term Activate(std::string_view type, Term x) {
  if (type == "relu") return Max(x, 0.0);
  if (type == "relu2") return Max(x, 0.0) * Max(x, 0.0);
  if (type == "silu") return x * x.Apply(Fn::kSigmoid);
  return type == "identity" ? x : x.Apply(Fn::kGeluTanh);
}

struct Routes {
  Value experts;  // [tokens, k]
  Term shares;
};

// What a token's experts contribute is in proportion to `weights`, or if that is null to the
// softmax of the logits.
Routes ChooseExperts(const Node& node, Value logits, Value weights, bool normalizes,
                     Builder& graph) {
  if (node.Flag("use_sparse_mixer")) Reject("use_sparse_mixer is not supported");
  const Dim k = Positive(node.Int("k", 1), "k");
  const Dim count = ShapeOf(logits)[1];
  graph.RequireAtMost(k, count);
  // Among equals, ONNX Runtime prefers the last.
  const Term from_end(graph, graph.Sort(graph.Reverse(logits, 1), k, /*descending=*/true));
  const Value experts = -from_end + (count - 1);
  const Value all =
      weights ? graph.Conform(graph.Widen(weights), ShapeOf(logits)) : graph.Softmax(logits);
  const Term shares(graph, graph.Gather(all, graph.IndicesAlong(experts, 1), 0));
  if (!normalizes) return {experts, shares};
  const Term sum(graph, graph.ReduceInPlace(Fn::kAdd, shares, {1}));
  return {experts, Select(Equal(sum, 0.0), shares.Lift(0.0), shares / sum)};
}

Value Mixture(const Node& node, const Network& given, Value router_weights, bool normalizes,
              Builder& graph) {
  const std::string_view activation = node.Choice(
      "activation_type", {"relu", "gelu", "silu", "identity", "relu2", "swiglu", "geglu"});
  if (activation != "swiglu") {
    // These are its parameters alone.
    node.IgnoreAttributes(
        {"activation_alpha", "activation_beta", "swiglu_limit", "swiglu_limit_after_activation"});
  }
  const Network network = SplitFused(node, given, activation.ends_with("glu"), graph);
  const Value input = node.InputOfRank(0, 2, 3);
  const Dims shape = ShapeOf(input);
  const Dim rows = Product(shape.first(shape.size() - 1));
  const Dim experts = ShapeOf(network.gate.weights)[0];
  graph.Unify(experts, ShapeOf(network.down.weights)[0]);
  if (network.up) graph.Unify(experts, ShapeOf(network.up->weights)[0]);
  const Routes routes = ChooseExperts(node, graph.Conform(node.Input(1).Widened(), {rows, experts}),
                                      router_weights, normalizes, graph);

  const auto compute = [&](const Expert& expert) {
    const auto projected = [&](const Layers& layers) {
      return layers.Apply(expert, expert.tokens).Widened();
    };
    Term x = projected(network.gate);
    if (activation == "swiglu") {
      x = SwiGlu(node, x, projected(*network.up));
    } else {
      x = network.up ? Activate(activation, x) * projected(*network.up) : Activate(activation, x);
    }
    return network.down.Apply(expert, x.As(ElementOf(input)));
  };
  const Term results = RouteToExperts(graph.Reshape(input, {rows, shape.back()}), routes.experts,
                                      experts, graph, compute);
  const Value sums =
      graph.Reduce(Fn::kAdd, results.Widened() * graph.InsertAxis(routes.shares, 2), {1});
  return graph.Regroup(graph.Cast(sums, ElementOf(input)), ShapeOf(input));
}

Outputs MoE(const Node& node, Builder& graph) {
  const auto layers = [&](size_t position) {
    return WithBias(node.InputOfRank(position, 3, 3), node, position + 1, graph);
  };
  Network network{layers(2), layers(4)};
  if (node.HasInput(6)) network.up = layers(6);
  return Mixture(node, network, nullptr, node.Flag("normalize_routing_weights"), graph);
}

// Layer `number`, from 1 to 3. Without a block size, each column is one block.
Layers QuantizedLayers(const Node& node, size_t number, Builder& graph) {
  const size_t first = 3 * number - 1;
  const size_t zeros = 10 + number;
  const Value codes = node.InputOfRank(first, 3, 3);
  const Value scales = node.InputOfRank(first + 1, 2, 3);
  Layers layers = WithBias(codes, node, first + 2, graph);
  layers.bits = CheckedBits(
      node.Int(std::format("fc{}_expert_weight_bits", number), node.Int("expert_weight_bits", 4)));
  layers.rounds_activations = node.Int("accuracy_level", 0) == 4;

  const Shape& shape = ShapeOf(codes);
  const bool has_blocks = RankOf(scales) == 3;
  const Dim blocks = has_blocks ? ShapeOf(scales)[2] : 1;
  if (const int64_t block = node.Int("block_size", 0); block > 0 && has_blocks) {
    graph.Unify(blocks * block * layers.bits, shape[2] * 8);
  }
  const Shape each = {shape[0], shape[1], blocks, 1};
  layers.weights = graph.Regroup(codes, {shape[0], shape[1], blocks, FloorDiv(shape[2], blocks)});
  layers.scales = graph.Regroup(scales, each);
  layers.zeros = graph.Broadcast(graph.Scalar(kU8, 1 << (layers.bits - 1)), each);
  if (node.HasInput(zeros)) {
    const Value packed = node.InputOfRank(zeros, RankOf(scales), RankOf(scales));
    layers.zeros =
        graph.Regroup(LeadingFields(packed, layers.bits, ShapeOf(scales).back(), graph), each);
  }
  return layers;
}

Outputs QMoE(const Node& node, Builder& graph) {
  node.Choice("quant_type", {"int"});
  if (node.Int("weights_prepacked", -1) == 1) {
    Reject("weights that are packed for a GPU are not supported");
  }
  node.IgnoreAttributes({"fc3_expert_weight_bits"});  // Without a third layer, it is the first's.
  Network network{QuantizedLayers(node, 1, graph), QuantizedLayers(node, 2, graph)};
  if (node.HasInput(8)) network.up = QuantizedLayers(node, 3, graph);
  // ONNX Runtime's CPU kernel takes the softmax of the chosen logits alone, whatever the flag says.
  const bool normalizes = node.Flag("normalize_routing_weights") || !node.HasInput(14);
  return Mixture(node, network, node.InputIfGiven(14), normalizes, graph);
}

}  // namespace

OperatorTable ExpertOperators() {
  return {
      {"GroupedMatMul", GroupedMatMul},
      {"com.microsoft.MoE", MoE},
      {"com.microsoft.QMoE", QMoE},
  };
}

}  // namespace ingot::frontend::onnx
