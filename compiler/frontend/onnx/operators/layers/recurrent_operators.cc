// RNN, GRU and LSTM. The input's part of every gate is one matmul for all steps, before the loop;
// a step has only the matmul with the hidden state, and element-wise work.

#include <deque>
#include <functional>

#include "compiler/frontend/builder/control_flow.h"
#include "compiler/frontend/onnx/operators/helpers/quantization.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

enum Input : uint8_t {
  kX,
  kW,
  kR,
  kBias,
  kLengths,
  kFirstState,
  kPeepholes = 7,
  kWScale,
  kRScale = 10
};

using Activation = std::function<Term(Term)>;

// Takes the parameters that the function has from the front of the two lists.
Activation ReadActivation(std::string_view name, std::deque<double>& alphas,
                          std::deque<double>& betas) {
  const auto take = [](std::deque<double>& list, double otherwise) {
    if (list.empty()) return otherwise;
    const double first = list.front();
    list.pop_front();
    return first;
  };
  const auto is = [&](llvm::StringRef known) { return known.equals_insensitive(name); };
  if (is("Sigmoid")) return [](Term x) { return x.Apply(Fn::kSigmoid); };
  if (is("Tanh")) return [](Term x) { return Tanh(x); };
  if (is("Relu")) return [](Term x) { return Max(x, 0.0); };
  if (is("Softsign")) return [](Term x) { return x / (Abs(x) + 1.0); };
  if (is("Softplus")) return [](Term x) { return Max(x, 0.0) + Log(Exp(-Abs(x)) + 1.0); };
  if (is("LeakyRelu")) {
    return [a = take(alphas, 0.01)](Term x) { return Select(x < 0.0, x * a, x); };
  }
  if (is("ThresholdedRelu")) return [a = take(alphas, 1)](Term x) { return Select(x > a, x, 0.0); };
  if (is("Elu")) {
    return [a = take(alphas, 1)](Term x) { return Select(x < 0.0, (Exp(x) - 1.0) * a, x); };
  }
  if (is("Affine")) return [a = take(alphas, 1), b = take(betas, 0)](Term x) { return x * a + b; };
  if (is("ScaledTanh")) {
    return [a = take(alphas, 1), b = take(betas, 1)](Term x) { return Tanh(x * b) * a; };
  }
  if (is("HardSigmoid")) {
    return [a = take(alphas, 0.2), b = take(betas, 0.5)](Term x) {
      return Clamp(x * a + b, 0.0, 1.0);
    };
  }
  Reject("there is no activation '{}'", name);
}

// Where the weights are quantized, so is what they meet, over its range in that very matmul.
Term Multiply(Value x, Value weights, bool is_quantized, Builder& graph) {
  if (is_quantized) {
    const auto [values, scale, zero] = QuantizeByRange({graph, graph.MergeAxesFrom(x, 0)}, graph);
    x = Dequantize({graph, graph.Reshape(values, ShapeOf(x))}, scale, zero);
  }
  return {graph, graph.Dot(x, weights)};
}

// One step in one direction, as a cell sees it. Gates lie side by side on the last axis.
struct Step {
  Term Gates(Value all, int64_t first, int64_t count = 1) const {
    return {body, body.SliceAxis(all, RankOf(all) - 1, hidden * first, hidden * count)};
  }
  // The part of some gates that comes from `state`.
  Term Recur(Value state, int64_t first, int64_t count) const {
    return Multiply(state, Gates(weights, first, count), is_quantized, body) +
           Gates(bias, first, count);
  }
  Term Gate(size_t activation, Term x) const {
    const std::optional<double> clip = node.Find<double>("clip");
    return activations[activation](clip ? Clamp(x, -*clip, *clip) : x);
  }

  const Node& node;
  Body& body;
  Dim hidden;
  llvm::ArrayRef<Activation> activations;
  Term input;  // The part of all gates that comes from the input.
  Value weights;
  Value bias;
  Value peepholes;
  bool is_quantized;
};

struct Cell {
  int64_t gates;
  size_t states;
  Names activations;
  Values (*advance)(const Step& step, const Values& states);
  bool is_quantized = false;
};

Values AdvanceRnn(const Step& step, const Values& states) {
  return {step.Gate(0, step.input + step.Recur(states[0], 0, 1))};
}

Values AdvanceGru(const Step& step, const Values& states) {
  const Term h(step.body, states[0]);
  const Term update = step.Gate(0, step.Gates(step.input, 0) + step.Recur(h, 0, 1));
  const Term reset = step.Gate(0, step.Gates(step.input, 1) + step.Recur(h, 1, 1));
  const Term recalled = step.node.Flag("linear_before_reset") ? reset * step.Recur(h, 2, 1)
                                                              : step.Recur(reset * h, 2, 1);
  const Term candidate = step.Gate(1, step.Gates(step.input, 2) + recalled);
  return {(1.0 - update) * candidate + update * h};
}

Values AdvanceLstm(const Step& step, const Values& states) {
  enum Gate : uint8_t { kIn, kOut, kForget, kCandidate };
  const Term all = step.input + step.Recur(states[0], 0, 4);
  const auto gate = [&](Gate which, Term memory) {
    const Term x = step.Gates(all, which);
    return step.Gate(0, step.peepholes ? x + memory * step.Gates(step.peepholes, which) : x);
  };
  const Term before(step.body, states[1]);
  const Term in = gate(kIn, before);
  const Term forget = step.node.Flag("input_forget") ? 1.0 - in : gate(kForget, before);
  const Term after = forget * before + in * step.Gate(1, step.Gates(all, kCandidate));
  return {gate(kOut, after) * step.activations[2](after), after};
}

class Layer {
 public:
  Layer(const Node& node, Builder& graph, const Cell& cell)
      : node_(node),
        graph_(graph),
        cell_(cell),
        direction_(node.Choice("direction", {"forward", "reverse", "bidirectional"})),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        x_(graph.Widen(BatchSecond(node.InputOfRank(kX, 3, 3)))),
        batch_(ShapeOf(x_)[1]),
        hidden_(ShapeOf(node.InputOfRank(kR, 3, 3))[cell.is_quantized ? 1 : 2]) {
    if (const auto declared = node.Find<int64_t>("hidden_size")) graph.Unify(hidden_, *declared);
    const auto list = [&](std::string_view name) {
      const auto numbers = node.Find<std::vector<double>>(name).value_or(std::vector<double>());
      return std::deque(numbers.begin(), numbers.end());
    };
    std::deque<double> alphas = list("activation_alpha");
    std::deque<double> betas = list("activation_beta");
    const Names names = node.Find<Names>("activations").value_or(cell.activations);
    if (names.empty() || names.size() % cell.activations.size() != 0) {
      Reject("has {} activations, but needs {} for each direction", names.size(),
             cell.activations.size());
    }
    for (size_t i = 0; i < directions_ * cell.activations.size(); ++i) {
      activations_.push_back(ReadActivation(names[i % names.size()], alphas, betas));
    }
  }

  // All hidden states, and then the last of each state.
  Values Build() {
    std::vector<Values> parts(1 + cell_.states);
    for (int64_t direction = 0; direction < directions_; ++direction) {
      const Values results = Run(direction);
      parts[0].push_back(graph_.InsertAxis(results.back(), 1));
      for (size_t i = 0; i < cell_.states; ++i) {
        parts[1 + i].push_back(graph_.InsertAxis(results[i], 0));
      }
    }
    Values outputs;
    for (const Values& part : parts) {
      Value joined = graph_.Append(part, RankOf(part[0]) - 3);
      if (node_.Flag("layout")) joined = graph_.MoveAxis(joined, RankOf(joined) - 2, 0);
      outputs.push_back(graph_.Cast(joined, ElementOf(node_.Input(kX))));
    }
    return outputs;
  }

 private:
  Value BatchSecond(Value x) const { return node_.Flag("layout") ? graph_.MoveAxis(x, 0, 1) : x; }

  // One direction's part of an input, or zeros if that is omitted.
  Value Part(size_t position, int64_t direction, const Shape& shape) const {
    if (!node_.HasInput(position)) return graph_.Broadcast(graph_.Scalar(ElementOf(x_), 0), shape);
    Value all = graph_.Widen(node_.Input(position));
    if (position >= kFirstState && position < kPeepholes && RankOf(all) == 3) {
      all = BatchSecond(all);
    }
    return graph_.Row(graph_.Conform(all, Join({Shape{directions_}, shape})), direction);
  }

  // One direction's W or R, as [depth, gates]. A quantized one has that layout already.
  Value Weights(Input position, int64_t direction, const Dim& depth) const {
    const Dim width = hidden_ * cell_.gates;
    if (!cell_.is_quantized)
      return graph_.Transpose(Part(position, direction, {width, depth}), {1, 0});
    const auto parameter = [&](size_t input) {
      const bool per_gate = RankOf(node_.Input(input)) == 2;
      return Term(graph_, Part(input, direction, per_gate ? Shape{width} : Shape()));
    };
    const size_t scale = position == kW ? kWScale : kRScale;
    return Dequantize({graph_, Part(position, direction, {depth, width})}, parameter(scale),
                      parameter(scale + 1));
  }

  // [batch, 1]. Looking each length up makes one that is out of range an error.
  Value Lengths() const {
    const Value given = graph_.Conform(node_.Indices(kLengths), {batch_});
    const Dim choices = ShapeOf(x_)[0] + 1;
    const Value checked =
        graph_.Gather(graph_.Iota(choices), {graph_.WithoutWrapping(given, choices)}, 0);
    return graph_.Along(checked, 0, 2);
  }

  Values Run(int64_t direction) {
    const bool backwards = direction == 1 || direction_ == "reverse";
    const Dim steps = ShapeOf(x_)[0];
    const Dim width = hidden_ * cell_.gates;
    const Value biases = Part(kBias, direction, {2 * width});
    const Value w = Weights(kW, direction, ShapeOf(x_)[2]);
    const Value inputs =
        Multiply(x_, w, cell_.is_quantized, graph_) + graph_.SliceAxis(biases, 0, 0, width);
    const Value r = Weights(kR, direction, hidden_);
    const Value bias = graph_.SliceAxis(biases, 0, width, width);
    const Value peepholes =
        node_.HasInput(kPeepholes) ? Part(kPeepholes, direction, {3 * hidden_}) : Value();
    const Value lengths = node_.HasInput(kLengths) ? Lengths() : Value();
    Loop loop{.limit = steps};
    for (size_t i = 0; i < cell_.states; ++i) {
      loop.initial.push_back(Part(kFirstState + i, direction, {batch_, hidden_}));
    }

    Values results =
        Repeat(graph_, loop, [&](Body& body, const Dim& counter, const Values& before) {
          const Dim time = backwards ? body.Inside({{steps}})[0] - 1 - counter : counter;
          const size_t count = cell_.activations.size();
          const Step step{node_,
                          body,
                          body.Inside({{hidden_}})[0],
                          llvm::ArrayRef(activations_).slice(direction * count, count),
                          {body, body.Row(body.Capture(inputs), time)},
                          body.Capture(r),
                          body.Capture(bias),
                          peepholes ? body.Capture(peepholes) : Value(),
                          cell_.is_quantized};
          Iteration iteration{cell_.advance(step, before)};
          iteration.scanned = {iteration.carried[0]};
          if (!lengths) return iteration;
          const Term inside = Term(body, body.Capture(lengths)) > time;
          iteration.scanned[0] = Select(inside, {body, iteration.scanned[0]}, 0.0);
          for (auto [state, old] : llvm::zip(iteration.carried, before)) {
            state = Select(inside, {body, state}, old);
          }
          return iteration;
        });
    // An empty sequence has no last state.
    for (size_t i = 0; lengths && i < cell_.states; ++i) {
      results[i] = Select(Term(graph_, lengths) > 0.0, {graph_, results[i]}, 0.0);
    }
    if (backwards) results.back() = graph_.Reverse(results.back(), 0);
    return results;
  }

  const Node& node_;
  Builder& graph_;
  const Cell& cell_;
  std::string_view direction_;
  int64_t directions_;
  Value x_;  // [steps, batch, features]
  Dim batch_;
  Dim hidden_;
  std::vector<Activation> activations_;
};

Outputs Rnn(const Node& node, Builder& graph) {
  return Layer(node, graph, {1, 1, {"Tanh"}, AdvanceRnn}).Build();
}

Outputs Gru(const Node& node, Builder& graph) {
  return Layer(node, graph, {3, 1, {"Sigmoid", "Tanh"}, AdvanceGru}).Build();
}

template <bool kQuantized>
Outputs Lstm(const Node& node, Builder& graph) {
  return Layer(node, graph, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, AdvanceLstm, kQuantized}).Build();
}

}  // namespace

OperatorTable RecurrentOperators() {
  return {
      {"GRU", Gru},
      {"LSTM", Lstm<false>},
      {"RNN", Rnn},
      {"com.microsoft.DynamicQuantizeLSTM", Lstm<true>},
  };
}

}  // namespace ingot::frontend::onnx
