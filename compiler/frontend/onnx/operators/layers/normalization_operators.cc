// Operators that rescale a tensor by statistics, its own or stored ones.

#include <algorithm>
#include <limits>

#include "compiler/frontend/onnx/operators/helpers/conversion.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

double Epsilon(const Node& node) { return node.Float("epsilon", 1e-5F); }

// Normalizes over all the axes from `axis` on.
Term Normalize(Value x, int64_t axis, double epsilon, bool centered, Builder& graph) {
  const Value rows = graph.Normalize(graph.MergeAxesFrom(x, axis), epsilon, centered);
  return {graph, graph.Reshape(rows, ShapeOf(x))};
}

// An input with an element for each channel of `x`, which is axis 1.
Term PerChannel(const Node& node, size_t position, Value x, Builder& graph) {
  const Value vector = graph.Conform(node.Input(position).As(ElementOf(x)), {ShapeOf(x)[1]});
  return {graph, graph.Along(vector, 1, RankOf(x))};
}

// In training, the batch's own statistics normalize it, and the stored ones move towards them.
Outputs BatchNormalization(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 2, kMostAxes).Widened();
  const auto parameter = [&](size_t position) { return node.Input(position).As(ElementOf(x)); };
  const auto per_channel = [&](Value vector) {
    return graph.Along(graph.Conform(vector, {ShapeOf(x)[1]}), 1, RankOf(x));
  };
  const ElementType type = ElementOf(node.Input(0));
  Behaviour& behaviour = graph.behaviour();
  auto& statistics = behaviour.statistics;
  const bool asks_to_train = node.Flag("training_mode", node.opset() < 14 && node.HasOutput(1));
  const double momentum = node.Float("momentum", 0.9F);
  if (!node.Flag("spatial", true) && RankOf(x) > 2) Reject("spatial=0 is not supported");
  if (behaviour.mode == Behaviour::Mode::kInference ||
      !(asks_to_train || statistics.contains(node.Input(3)))) {
    const Term scale = parameter(1) / Sqrt(parameter(4) + Epsilon(node));
    // The mean goes first: scaled apart from x, a large one would take the digits of the deviation.
    const Term y =
        (x + per_channel(-parameter(3))) * per_channel(scale) + per_channel(parameter(2));
    return Values{y.As(type), node.Input(3), node.Input(4), node.Input(3), node.Input(4)};
  }

  Sizes axes = AxisRange(0, RankOf(x));
  std::erase(axes, 1);
  const Term mean(graph, graph.Reduce(Fn::kAdd, x, axes, /*mean=*/true));
  // The deviations sum to zero, so the variance has no gradient by way of the mean.
  const Term deviation = x - per_channel(mean.Detached());
  const Term variance(graph, graph.Reduce(Fn::kAdd, deviation * deviation, axes, /*mean=*/true));
  const Term scale = parameter(1) / Sqrt(variance + Epsilon(node));
  const Term y = (x - per_channel(mean)) * per_channel(scale) + per_channel(parameter(2));

  Term estimate = variance;
  if (behaviour.open) {
    const Term count = graph.AddOpenValue(ElementOf(x), {});
    behaviour.open->normalizations.push_back({mean, variance, count});
    if (behaviour.has_unbiased_variance) estimate = variance * (count / Max(count - 1.0, 1.0));
  }
  const auto running = [&](size_t position, Term current) {
    const Term stored = node.Input(position);
    const Term next =
        (parameter(position) * momentum + current * (1 - momentum)).As(ElementOf(stored));
    if (statistics.contains(stored)) statistics[stored] = next;
    return next;
  };
  return Values{y.As(type), running(3, mean), running(4, estimate), mean.As(type),
                variance.As(type)};
}

Outputs InstanceNormalization(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 3, kMostAxes).Widened();
  const Term normalized = Normalize(x, 2, Epsilon(node), /*centered=*/true, graph);
  const Term scaled = normalized * PerChannel(node, 1, x, graph);
  return (scaled + PerChannel(node, 2, x, graph)).As(ElementOf(node.Input(0)));
}

// The scale and the bias are per group before opset 21, and per channel from then on.
Outputs GroupNormalization(const Node& node, Builder& graph) {
  const Term x = Stashed(node, node.InputOfRank(0, 2, kMostAxes));
  const Dims shape = ShapeOf(x);
  const Dim groups = Positive(node.Get<int64_t>("num_groups"), "num_groups");
  const Value grouped = graph.Regroup(
      x, Join({Shape{shape[0], groups, FloorDiv(shape[1], groups)}, shape.subspan(2)}));
  Term y = Normalize(grouped, 2, Epsilon(node), /*centered=*/true, graph);
  if (ShapeOf(node.Input(1)) != Shape{groups}) y = {graph, graph.Regroup(y, ShapeOf(x))};
  const Term scaled = y * PerChannel(node, 1, y, graph);
  const Term shifted = scaled + PerChannel(node, 2, y, graph);
  return graph.Regroup(shifted.As(ElementOf(node.Input(0))), ShapeOf(x));
}

// Layer and RMS normalization. The statistics are further outputs, which few models ask for.
template <bool kCentered>
Outputs LayerNormalization(const Node& node, Builder& graph) {
  const Term x = Stashed(node, node.Input(0));
  const int64_t axis = node.AxisAttribute(-1, RankOf(x));
  const auto parameter = [&](size_t position) {
    return graph.Stretch(node.Input(position).As(ElementOf(x)), ShapeOf(x));
  };
  Term y = Normalize(x, axis, Epsilon(node), kCentered, graph);
  y = y * parameter(1);
  if (node.HasInput(2)) y = y + parameter(2);
  Values outputs = {y.As(ElementOf(node.Input(kCentered ? 0 : 1)))};
  if (!node.HasOutput(1) && !node.HasOutput(2)) return outputs;

  const auto mean_of = [&](Value value) {
    return Term(graph, graph.ReduceInPlace(Fn::kAdd, value, AxisRange(axis, RankOf(x)), true));
  };
  const ElementType stash = NumberType::Numbered(node.Int("stash_type", 1)).carrier;
  Term deviation = x;
  if (kCentered) {
    const Term mean = mean_of(x);
    outputs.push_back(mean.As(stash));
    deviation = x - mean;
  }
  const Term variance = mean_of(deviation * deviation);
  outputs.push_back((1.0 / Sqrt(variance + Epsilon(node))).As(stash));
  return outputs;
}

Outputs LpNormalization(const Node& node, Builder& graph) {
  const Term x = node.Input(0).Widened();
  const int64_t axis = node.AxisAttribute(-1, RankOf(x));
  const int64_t p = node.Int("p", 2);
  if (p != 1 && p != 2) Reject("p must be 1 or 2, not {}", p);
  const auto over = [](Term a, Term b) { return a / Select(~Equal(b, 0.0), b, 1.0); };
  // With the largest magnitude at 1, the sum can neither overflow nor vanish. The result does not
  // depend on this factor, and so neither does its gradient.
  const Term largest(graph, graph.ReduceInPlace(Fn::kMax, Abs(x), {axis}));
  const Term unit = over(x, Select(largest < kInfinity, largest, 1.0).Detached());
  const Term sum(graph, graph.ReduceInPlace(Fn::kAdd, p == 1 ? Abs(unit) : unit * unit, {axis}));
  return over(unit, p == 1 ? sum : Sqrt(sum)).As(ElementOf(node.Input(0)));
}

Outputs MeanVarianceNormalization(const Node& node, Builder& graph) {
  const Term x = node.Input(0).Widened();
  Sizes axes = DistinctAxes(node.Find<Sizes>("axes").value_or(Sizes{0, 2, 3}), RankOf(x));
  if (axes.empty()) axes = AxisRange(0, RankOf(x));
  std::ranges::sort(axes);
  const Term deviation = x - graph.ReduceInPlace(Fn::kAdd, x, axes, /*mean=*/true);
  const Term variance(graph, graph.ReduceInPlace(Fn::kAdd, deviation * deviation, axes, true));
  return (deviation / (Sqrt(variance) + node.Float("epsilon", 1e-9F))).As(ElementOf(node.Input(0)));
}

// To `pool`, a tensor of [batch, channels, pixels] is an image whose one spatial axis is the
// channels.
Outputs LocalResponseNormalization(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 2, kMostAxes).Widened();
  const int64_t size = Positive(node.Get<int64_t>("size"), "size");
  const WindowAxis window{.size = size, .low = (size - 1) / 2, .high = size / 2};
  const Value pooled = graph.Pool(Fn::kAdd, graph.MergeAxesFrom(x * x, 2), {window});
  const Term squares(graph, graph.Regroup(pooled, ShapeOf(x)));
  const double alpha = node.Float("alpha", 1e-4F) / static_cast<double>(size);
  const Term divisor = Pow(squares * alpha + node.Float("bias", 1), node.Float("beta", 0.75));
  return (x / divisor).As(ElementOf(node.Input(0)));
}

}  // namespace

OperatorTable NormalizationOperators() {
  return {
      {"BatchNormalization", BatchNormalization},
      {"GroupNormalization", GroupNormalization},
      {"InstanceNormalization", InstanceNormalization},
      {"LRN", LocalResponseNormalization},
      {"LayerNormalization", LayerNormalization<true>},
      {"LpNormalization", LpNormalization},
      {"MeanVarianceNormalization", MeanVarianceNormalization},
      {"RMSNormalization", LayerNormalization<false>},
      // ONNX Runtime's optimizer writes this into the default domain, although ONNX lacks it.
      {"SimplifiedLayerNormalization", LayerNormalization<false>},
  };
}

}  // namespace ingot::frontend::onnx
