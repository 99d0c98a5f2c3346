#include "compiler/training/optimizer.h"

#include "base/files/glob.h"
#include "base/option.h"
#include "base/text/join.h"
#include "formats/manifest/training_abi.h"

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

// The settings that may differ from weight to weight.
struct Group {
  Term rate;
  Term decay;
};

Optimizer Sgd(const Group& group, EntryBuilder& graph) {
  const Factor rate(group.rate);
  const Factor decay(group.decay);
  return [=, &graph](const Parameter& weight, Term gradient) {
    const Term w = graph.Parameter(weight);
    graph.Update(w, w - rate * (gradient + decay * w));
  };
}

template <bool kNesterov>
Optimizer Momentum(const Group& group, EntryBuilder& graph) {
  const Factor rate(group.rate);
  const Factor decay(group.decay);
  const Factor momentum(Setting(training::kMomentum, graph));
  return [=, &graph](const Parameter& weight, Term gradient) {
    const Term w = graph.Parameter(weight);
    const Term before = StateOf(weight, "momentum", graph);
    const Term g = gradient + decay * w;
    const Term velocity = momentum * before + g;
    graph.Update(before, velocity);
    graph.Update(w, w - rate * (kNesterov ? g + momentum * velocity : velocity));
  };
}

// Adam adds the decay to the gradient, and AdamW takes it from the weight.
template <bool kDecoupled>
Optimizer Adam(const Group& group, EntryBuilder& graph) {
  const Term beta1 = Setting(training::kBeta1, graph);
  const Term beta2 = Setting(training::kBeta2, graph);
  const Term step = graph.Input(training::kStepNumber, ElementType::kI64).As(ElementType::kF64);
  const Factor decay(kDecoupled ? 1.0 - group.rate * group.decay : group.decay);
  const Factor first_share(1.0 - beta1);
  const Factor second_kept(beta2);
  const Factor second_share(1.0 - beta2);
  const Factor unbiased_rate(group.rate / (1.0 - Pow(beta1, step)));
  const Factor unbias(1.0 / Sqrt(1.0 - Pow(beta2, step)));
  const Factor epsilon(Setting(training::kEpsilon, graph));
  return [=, &graph](const Parameter& weight, Term gradient) {
    const Term w = graph.Parameter(weight);
    const Term m = StateOf(weight, "first_moment", graph);
    const Term v = StateOf(weight, "second_moment", graph);
    const Term g = kDecoupled ? gradient : gradient + decay * w;
    const Term first = m + first_share * (g - m);
    const Term second = second_kept * v + second_share * (g * g);
    graph.Update(m, first);
    graph.Update(v, second);
    const Term kept = kDecoupled ? decay * w : w;
    graph.Update(w, kept - unbiased_rate * first / (unbias * Sqrt(second) + epsilon.For(w)));
  };
}

struct Formula {
  std::string_view name;
  Optimizer (*build)(const Group& group, EntryBuilder& graph);
};

constexpr auto kFormulas = std::to_array<Formula>({{"sgd", Sgd},
                                                   {"momentum", Momentum<false>},
                                                   {"nesterov", Momentum<true>},
                                                   {"adam", Adam<false>},
                                                   {"adamw", Adam<true>}});

// The factor of each weight that has one.
Result<std::map<std::string, double>> Scales(std::string_view flag,
                                             std::span<const ScaleByGlob> scales,
                                             const WeightNames& weights) {
  std::map<std::string, double> factors;
  for (const auto& [glob, factor] : scales) {
    bool is_used = false;
    for (const auto& [weight, names] : weights) {
      if (llvm::none_of(names, std::bind_front(MatchesGlob, glob))) continue;
      factors[weight] = factor;
      is_used = true;
    }
    if (is_used) continue;
    return BadInput("{}: no trained weight's name matches '{}'; they read like '{}'", flag, glob,
                    weights.begin()->first);
  }
  return factors;
}

}  // namespace

Result<Optimizer> AddOptimizer(const TrainingOptions& options, const WeightNames& weights,
                               EntryBuilder& graph) {
  const auto* formula = std::ranges::find(kFormulas, options.optimizer, &Formula::name);
  if (formula == kFormulas.end()) {
    return BadInput("{}: '{}' is not one of {}", Option("optimizer"), options.optimizer,
                    Join(kFormulas, ", ", &Formula::name));
  }
  INGOT_ASSIGN_OR_RETURN(auto rates,
                         Scales(INGOT_OPTION("lr-scale"), options.rate_scales, weights));
  INGOT_ASSIGN_OR_RETURN(auto decays,
                         Scales(INGOT_OPTION("weight-decay-scale"), options.decay_scales, weights));

  graph.Label("optimizer");
  std::map<std::pair<double, double>, Optimizer> groups;
  std::map<std::string, Optimizer> by_weight;
  for (const auto& [name, all_names] : weights) {
    const double rate = rates.try_emplace(name, 1).first->second;
    const double decay = decays.try_emplace(name, 1).first->second;
    Optimizer& group = groups[{rate, decay}];
    if (!group) {
      group = formula->build({Setting(training::kLearningRate, graph) * rate,
                              Setting(training::kWeightDecay, graph) * decay},
                             graph);
    }
    by_weight[name] = group;
  }
  return Optimizer([by_weight](const Parameter& weight, Term gradient) {
    by_weight.at(weight.name)(weight, gradient);
  });
}

}  // namespace ingot
