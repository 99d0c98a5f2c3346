#include "compiler/training/optimizer.h"

#include "formats/training_abi.h"

namespace ingot {
namespace {

using manifest::Parameter;

// A number that is worked out in f64, and rounded once for the weights of each type.
class Factor {
 public:
  explicit Factor(Term number) : wide_(number), narrow_(number.As(ElementType::kF32)) {}

  Term For(Term tensor) const { return ElementOf(tensor) == ElementType::kF64 ? wide_ : narrow_; }
  friend Term operator*(const Factor& factor, Term tensor) { return tensor * factor.For(tensor); }

 private:
  Term wide_;
  Term narrow_;
};

Term Setting(std::string_view name, EntryBuilder& graph) {
  return graph.Input(name, ElementType::kF64);
}

Term StateOf(Parameter weight, std::string_view what, EntryBuilder& graph) {
  weight.name = std::format("{}/{}", what, weight.name);
  weight.role = Parameter::Role::kOptimizer;
  return graph.Parameter(weight);
}

Optimizer Sgd(EntryBuilder& graph) {
  const Factor rate(Setting(training::kLearningRate, graph));
  const Factor decay(Setting(training::kWeightDecay, graph));
  return [=, &graph](const Parameter& weight, Term gradient) {
    const Term w = graph.Parameter(weight);
    graph.Update(w, w - rate * (gradient + decay * w));
  };
}

Optimizer Momentum(bool nesterov, EntryBuilder& graph) {
  const Factor rate(Setting(training::kLearningRate, graph));
  const Factor decay(Setting(training::kWeightDecay, graph));
  const Factor momentum(Setting(training::kMomentum, graph));
  return [=, &graph](const Parameter& weight, Term gradient) {
    const Term w = graph.Parameter(weight);
    const Term before = StateOf(weight, "momentum", graph);
    const Term g = gradient + decay * w;
    const Term velocity = momentum * before + g;
    graph.Update(before, velocity);
    graph.Update(w, w - rate * (nesterov ? g + momentum * velocity : velocity));
  };
}

Optimizer AdamW(EntryBuilder& graph) {
  const Term rate = Setting(training::kLearningRate, graph);
  const Term beta1 = Setting(training::kBeta1, graph);
  const Term beta2 = Setting(training::kBeta2, graph);
  const Term step = graph.Input(training::kStepNumber, ElementType::kI64).As(ElementType::kF64);
  const Factor kept(1.0 - rate * Setting(training::kWeightDecay, graph));
  const Factor first_share(1.0 - beta1);
  const Factor second_kept(beta2);
  const Factor second_share(1.0 - beta2);
  const Factor unbiased_rate(rate / (1.0 - Pow(beta1, step)));
  const Factor unbias(1.0 / Sqrt(1.0 - Pow(beta2, step)));
  const Factor epsilon(Setting(training::kEpsilon, graph));
  return [=, &graph](const Parameter& weight, Term g) {
    const Term w = graph.Parameter(weight);
    const Term m = StateOf(weight, "first_moment", graph);
    const Term v = StateOf(weight, "second_moment", graph);
    const Term first = m + first_share * (g - m);
    const Term second = second_kept * v + second_share * (g * g);
    graph.Update(m, first);
    graph.Update(v, second);
    graph.Update(w, kept * w - unbiased_rate * first / (unbias * Sqrt(second) + epsilon.For(w)));
  };
}

}  // namespace

Result<Optimizer> AddOptimizer(std::string_view name, EntryBuilder& graph) {
  graph.Label("optimizer");
  if (name == "sgd") return Sgd(graph);
  if (name == "momentum" || name == "nesterov") return Momentum(name == "nesterov", graph);
  if (name == "adamw") return AdamW(graph);
  return BadInput("--optimizer: '{}' is not one of sgd, momentum, nesterov and adamw", name);
}

}  // namespace ingot
