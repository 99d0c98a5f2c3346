// Losses and optimizers, as operators within a model.

#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

// `scores` are log-probabilities, with the classes on the last axis.
Value LossOf(const Node& node, Value scores, Builder& graph) {
  const int64_t last = RankOf(scores) - 1;
  const Term given(graph,
                   graph.Conform(node.Indices(1), Join({Dims(ShapeOf(scores)).first(last)})));
  const std::optional<int64_t> ignored = node.Find<int64_t>("ignore_index");
  const Term counts = ignored ? ~Equal(given, Dim(*ignored)) : Equal(given, given);
  const Value label = graph.WithoutWrapping(Select(counts, given, 0.0), ShapeOf(scores).back());
  const Value indices = graph.InsertAxis(label, last);
  const Term score(
      graph, graph.RemoveAxis(graph.Gather(scores, graph.IndicesAlong(indices, last), 0), last));
  Term weight = counts.As(ElementOf(scores));
  if (node.HasInput(2)) {
    const Value by_class = graph.Conform(node.Input(2).Widened(), {ShapeOf(scores).back()});
    weight = weight * graph.Gather(by_class, {label}, 0);
  }
  Term loss = Select(counts, -score * weight, 0.0);
  const std::string_view reduction = node.Choice("reduction", {"mean", "sum", "none"});
  if (reduction != "none") loss = {graph, graph.Reduce(Fn::kAdd, loss, AxisRange(0, last))};
  if (reduction == "mean") loss = loss / graph.Reduce(Fn::kAdd, weight, AxisRange(0, last));
  return loss.As(ElementOf(node.Input(0)));
}

Value ClassesLast(const Node& node, Builder& graph) {
  const Term x = node.InputOfRank(0, 2, kMostAxes);
  return graph.MoveAxis(x.Widened(), 1, RankOf(x) - 1);
}

Outputs NegativeLogLikelihoodLoss(const Node& node, Builder& graph) {
  return LossOf(node, ClassesLast(node, graph), graph);
}

Outputs SoftmaxCrossEntropyLoss(const Node& node, Builder& graph) {
  const Value scores = graph.Softmax(ClassesLast(node, graph), /*log=*/true);
  const Value restored = graph.MoveAxis(scores, RankOf(scores) - 1, 1);
  return Values{LossOf(node, scores, graph), graph.Cast(restored, ElementOf(node.Input(0)))};
}

// What an optimizer knows of one tensor. The gradient includes that of the norm's penalty.
struct Step {
  Term rate;
  Term count;
  Term tensor;
  Term gradient;
  std::vector<Term> state;
};

// Each of these gives the tensor's next value, and then its next state.

Values Momentum(const Node& node, const Step& step) {
  const double alpha = node.Get<double>("alpha");
  const Term share = Select(step.count > 0.0, step.count.Lift(node.Get<double>("beta")), 1.0);
  const Term velocity = step.state[0] * alpha + step.gradient * share;
  const bool looks_ahead = node.Choice("mode", {"standard", "nesterov"}) == "nesterov";
  const Term direction = looks_ahead ? step.gradient + velocity * alpha : velocity;
  return {step.tensor - step.rate * direction, velocity};
}

Values Adagrad(const Node& node, const Step& step) {
  const Term rate = step.rate / (step.count * node.Float("decay_factor", 0) + 1.0);
  const Term squares = step.state[0] + step.gradient * step.gradient;
  const Term divisor = Sqrt(squares) + node.Float("epsilon", 1e-6F);
  return {step.tensor - rate * step.gradient / divisor, squares};
}

Values Adam(const Node& node, const Step& step) {
  const double alpha = node.Float("alpha", 0.9F);
  const double beta = node.Float("beta", 0.999F);
  const Term mean = step.state[0] * alpha + step.gradient * (1 - alpha);
  const Term squares = step.state[1] * beta + step.gradient * step.gradient * (1 - beta);
  const auto warmth = [&](double decay) { return 1.0 - Pow(step.count.Lift(decay), step.count); };
  const Term corrected = step.rate * Sqrt(warmth(beta)) / warmth(alpha);
  const Term rate = Select(step.count > 0.0, corrected, step.rate);
  const Term moved = step.tensor - rate * mean / (Sqrt(squares) + node.Float("epsilon", 1e-6F));
  return {moved * (1 - node.Float("norm_coefficient_post", 0)), mean, squares};
}

// After the rate and the count of steps come all tensors, all gradients, and each kind of state.
template <Values (*kUpdate)(const Node& node, const Step& step), size_t kStates>
Outputs Optimizer(const Node& node, Builder&) {
  const size_t inputs = node.input_count();
  const size_t tensors = inputs < 2 ? 0 : (inputs - 2) / (2 + kStates);
  if (tensors == 0 || inputs != 2 + tensors * (2 + kStates)) {
    Reject("has {} inputs, but needs 2, and {} for each tensor", inputs, 2 + kStates);
  }
  Values outputs(tensors * (1 + kStates));
  for (size_t i = 0; i < tensors; ++i) {
    const auto input = [&](size_t kind) { return node.Input(2 + kind * tensors + i); };
    const ElementType type = ElementOf(input(0));
    Step step{node.Scalar(0).As(type), node.Scalar(1).As(type), input(0),
              input(0) * node.Float("norm_coefficient", 0) + input(1)};
    for (size_t kind = 0; kind < kStates; ++kind) step.state.push_back(input(2 + kind));
    const Values results = kUpdate(node, step);
    for (size_t kind = 0; kind <= kStates; ++kind) outputs[kind * tensors + i] = results[kind];
  }
  return outputs;
}

}  // namespace

OperatorTable TrainingOperators() {
  return {
      {"NegativeLogLikelihoodLoss", NegativeLogLikelihoodLoss},
      {"SoftmaxCrossEntropyLoss", SoftmaxCrossEntropyLoss},
      {"ai.onnx.preview.training.Adagrad", Optimizer<Adagrad, 1>},
      {"ai.onnx.preview.training.Adam", Optimizer<Adam, 2>},
      {"ai.onnx.preview.training.Momentum", Optimizer<Momentum, 1>},
  };
}

}  // namespace ingot::frontend::onnx
