// Linear models, and support vector machines.

#include <numeric>

#include "compiler/frontend/builder/control_flow.h"
#include "compiler/frontend/onnx/operators/helpers/classical.h"

namespace ingot::frontend::onnx {
namespace {

constexpr ElementType kF32 = ElementType::kF32;
constexpr ElementType kF64 = ElementType::kF64;

// An attribute that lists the rows of a matrix.
Term Matrix(const Node& node, std::string_view name, int64_t rows, Builder& graph) {
  const auto elements = node.Get<Floats>(name);
  if (elements.empty() || std::ssize(elements) % rows != 0) {
    Reject("{} has {} entries, which do not make {} rows", name, elements.size(), rows);
  }
  const Shape shape = {rows, std::ssize(elements) / rows};
  return {graph, graph.Reshape(Table(node, kF32, elements, graph), shape)};
}

Term Vector(const Node& node, std::string_view name, int64_t size, Builder& graph) {
  const auto elements = node.Get<Floats>(name);
  if (std::ssize(elements) != size)
    Reject("{} has {} entries, not {}", name, elements.size(), size);
  return Table(node, kF32, elements, graph);
}

// Input 0, with as many features as `vectors` has columns.
Term RowsLike(Value vectors, const Node& node, Builder& graph) {
  const Term x = FeatureRows(node, graph).As(kF32);
  return {graph, graph.Conform(x, {ShapeOf(x)[0], ShapeOf(vectors)[1]})};
}

// Of each row of `x` with each row of `vectors`.
Term Products(Value x, Value vectors, Builder& graph) {
  return {graph, graph.Dot(x, graph.Transpose(vectors, {1, 0}))};
}

Term LinearScores(const Node& node, int64_t targets, Builder& graph) {
  const Term coefficients = Matrix(node, "coefficients", targets, graph);
  return Products(RowsLike(coefficients, node, graph), coefficients, graph);
}

Term PlusIntercepts(Term scores, const Node& node, Builder& graph) {
  if (NumbersOf(node, "intercepts").empty()) return scores;
  return scores + Vector(node, "intercepts", ShapeOf(scores)[1].constant(), graph);
}

Outputs LinearRegressor(const Node& node, Builder& graph) {
  const Term scores = LinearScores(node, Positive(node.Int("targets", 1), "targets"), graph);
  return TransformedIfSeveral(PlusIntercepts(scores, node, graph), TransformOf(node), graph);
}

Term IsPositive(Term column, Builder& graph) {
  return {graph, graph.RemoveAxis((column > 0.0).As(ElementType::kI64), 1)};
}

Outputs LinearClassifier(const Node& node, Builder& graph) {
  node.IgnoreAttributes({"multi_class"});  // It says how the model was fitted.
  const Labels labels = ClassLabels(node, "classlabels_ints");
  const int64_t intercepts = std::ssize(NumbersOf(node, "intercepts"));
  const bool is_binary = intercepts == 1 && labels.size() == 2;
  const Term scores =
      PlusIntercepts(LinearScores(node, is_binary ? 1 : labels.size(), graph), node, graph);
  if (is_binary) {
    return Operands{LabelsAt(IsPositive(scores, graph), labels, node, graph),
                    Value(BothClasses(scores, /*is_probability=*/true, TransformOf(node), graph))};
  }
  return Operands{LabelsAt(BestColumn(scores, graph), labels, node, graph),
                  Value(TransformedIfSeveral(scores, TransformOf(node), graph))};
}

// The kernel function of each row of `x` and each of the support vectors.
Term Similarities(Term x, Value vectors, const Node& node, Builder& graph) {
  Floats parameters = NumbersOf(node, "kernel_params");
  if (parameters.empty()) parameters.resize(3);
  if (parameters.size() != 3) Reject("kernel_params must be gamma, coef0 and degree");
  const double gamma = parameters[0];
  const std::string_view kernel = node.Choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  if (kernel == "RBF") {
    // A matmul would give distances as differences of large numbers.
    const Term offsets = Term(graph, graph.InsertAxis(x, 2)) - graph.Transpose(vectors, {1, 0});
    return Exp(Term(graph, graph.Reduce(Fn::kAdd, offsets * offsets, {1})) * -gamma);
  }
  const Term products = Products(x, vectors, graph);
  if (kernel == "LINEAR") return products;
  const Term shifted = products * gamma + parameters[1];
  return kernel == "POLY" ? Pow(shifted, parameters[2]) : Tanh(shifted);
}

// Without support vectors a machine is linear, whatever kernel it names.
Term LinearMachine(const Node& node, int64_t targets, Builder& graph) {
  node.IgnoreAttributes({"kernel_type", "kernel_params", "support_vectors"});
  const auto rho = node.Get<Floats>("rho");
  if (rho.empty()) Reject("rho is empty");
  return LinearScores(node, targets, graph) + rho[0];
}

Term KernelMachine(const Node& node, int64_t count, Builder& graph) {
  const Term vectors = Matrix(node, "support_vectors", Positive(count, "n_supports"), graph);
  const Term similarities = Similarities(RowsLike(vectors, node, graph), vectors, node, graph);
  const Term terms = similarities * Vector(node, "coefficients", count, graph);
  return Term(graph, graph.ReduceInPlace(Fn::kAdd, terms, {1})) + Vector(node, "rho", 1, graph);
}

Outputs SvmRegressor(const Node& node, Builder& graph) {
  if (TransformOf(node) == Transform::kProbit) Reject("post_transform PROBIT is not supported");
  const int64_t count = node.Int("n_supports", 0);
  const Term score = count == 0 ? LinearMachine(node, 1, graph) : KernelMachine(node, count, graph);
  return node.Flag("one_class") ? Select(score > 0.0, score.Lift(1.0), -1.0) : score;
}

// A classifier has a machine for each pair of classes i < j, in this order.
std::vector<std::pair<int64_t, int64_t>> PairsOf(int64_t classes) {
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (int64_t i = 0; i < classes; ++i) {
    for (int64_t j = i + 1; j < classes; ++j) pairs.emplace_back(i, j);
  }
  return pairs;
}

// [rows, pairs], where a positive margin speaks for the first of the pair. A support vector has a
// coefficient against each class but its own. The terms nearly cancel, so they are summed in f64.
Term Margins(const Node& node, const Sizes& counts, Builder& graph) {
  const int64_t others = std::ssize(counts) - 1;
  const int64_t total = Positive(std::reduce(counts.begin(), counts.end()), "vectors_per_class");
  const Term vectors = Matrix(node, "support_vectors", total, graph);
  const Value coefficients =
      graph.Reshape(Vector(node, "coefficients", others * total, graph).As(kF64), {others, total});
  const Term rho = Vector(node, "rho", others * (others + 1) / 2, graph).As(kF64);
  const Term similarities =
      Similarities(RowsLike(vectors, node, graph), vectors, node, graph).As(kF64);
  Values parts;
  int64_t start = 0;
  for (const int64_t count : counts) {
    parts.push_back(Products(graph.SliceAxis(similarities, 1, start, count),
                             graph.SliceAxis(coefficients, 1, start, count), graph));
    start += count;
  }
  const Value sums = graph.Append(parts, 1);
  Sizes of_first;
  Sizes of_second;
  for (const auto [i, j] : PairsOf(others + 1)) {
    of_first.push_back(i * others + j - 1);
    of_second.push_back(j * others + i);
  }
  const auto pick = [&](const Sizes& columns) {
    return Term(graph, graph.Gather(sums, {Table(node, ElementType::kI64, columns, graph)}, 1));
  };
  return (pick(of_first) + pick(of_second) + rho).As(kF32);
}

// From [rows, pairs] to [classes, classes, rows]: the share that class i takes against class j.
Term SharesByClass(Term of_first, int64_t classes, const Node& node, Builder& graph) {
  Sizes pairs(classes * classes);
  for (const auto [number, pair] : llvm::enumerate(PairsOf(classes))) {
    pairs[pair.first * classes + pair.second] = static_cast<int64_t>(number);
    pairs[pair.second * classes + pair.first] = static_cast<int64_t>(number);
  }
  const Value places =
      graph.Reshape(Table(node, ElementType::kI64, pairs, graph), {classes, classes});
  const Term shares(graph, graph.Gather(graph.Transpose(of_first, {1, 0}), {places}, 0));
  const Term i(graph, graph.Coordinates(ShapeOf(shares), 0));
  const Term j(graph, graph.Coordinates(ShapeOf(shares), 1));
  return Select(i < j, shares, Select(j < i, 1.0 - shares, 0.0));
}

// An estimate p of the probabilities, [classes, rows], on its way to the least p'Qp.
struct Estimate {
  Term Objective(Builder& graph) const { return {graph, graph.Reduce(Fn::kAdd, p * qp, {0})}; }

  // For each row. This is LIBSVM's bound, which is loose enough to show in the third digit.
  Term IsRough(Builder& graph) const {
    const Term error(graph, graph.Reduce(Fn::kMax, Abs(qp - Objective(graph)), {0}));
    return error >= 0.005 / static_cast<double>(ShapeOf(p)[0].constant());
  }

  // With one class mended, in the rows that are rough.
  Estimate Mended(const Dim& turn, Value q, Value is_rough, Builder& graph) const {
    const Term row(graph, graph.Row(q, turn));
    const Term step = (Objective(graph) - graph.Row(qp, turn)) / graph.Row(row, turn);
    const Term change = Select(Term(graph, is_rough), step, 0.0);
    const Term is_turn = Equal(Term(graph, graph.Coordinates(ShapeOf(p), 0)), turn);
    return {Select(is_turn, p + change, p) / (change + 1.0), (qp + change * row) / (change + 1.0)};
  }

  Term p;
  Term qp;
};

// Mends one class after another.
Estimate Sweep(Estimate estimate, Value q, Builder& graph) {
  constexpr int64_t kMostUnrolled = 12;
  const int64_t classes = ShapeOf(q)[0].constant();
  const Term is_rough = estimate.IsRough(graph);
  if (classes <= kMostUnrolled) {
    for (int64_t i = 0; i < classes; ++i) estimate = estimate.Mended(i, q, is_rough, graph);
    return estimate;
  }
  const auto mend = [&](Body& body, const Dim& turn, const Values& carried) {
    const auto [p, qp] = Estimate{{body, carried[0]}, {body, carried[1]}}.Mended(
        turn, body.Capture(q), body.Capture(is_rough), body);
    return Iteration{.carried = {p, qp}};
  };
  const Values last = Repeat(graph, {.limit = classes, .initial = {estimate.p, estimate.qp}}, mend);
  return {{graph, last[0]}, {graph, last[1]}};
}

// The probabilities [classes, rows] that agree best with those of the pairs, by the second method
// of Wu, Lin and Weng, as LIBSVM has it.
Value CoupleProbabilities(Term shares, Builder& graph) {
  constexpr int64_t kMostSweeps = 100;
  const int64_t classes = ShapeOf(shares)[0].constant();
  const Term against(graph, graph.Transpose(shares, {1, 0, 2}));
  const Term diagonal(graph, graph.ReduceInPlace(Fn::kAdd, against * against, {1}));
  const Term on_diagonal = Equal(Term(graph, graph.Coordinates(ShapeOf(shares), 0)),
                                 graph.Coordinates(ShapeOf(shares), 1));
  const Term q = Select(on_diagonal, diagonal, -shares * against);

  const auto sweep = [&](Body& body, const Dim&, const Values& carried) {
    const Estimate next = Sweep({{body, carried[0]}, {body, carried[1]}}, body.Capture(q), body);
    return Iteration{.carried = {next.p, next.qp},
                     .proceed = body.Reduce(Fn::kMax, next.IsRough(body), {0})};
  };
  const Term qp(graph, graph.Reduce(Fn::kAdd, q, {1}, /*mean=*/true));
  const Value p = graph.Splat(qp, 1 / static_cast<double>(classes));
  return Repeat(graph, {.limit = kMostSweeps, .initial = {p, qp}}, sweep)[0];
}

Term Probabilities(Term margins, int64_t classes, const Node& node, Builder& graph) {
  constexpr double kLeast = 1e-7;
  const int64_t pairs = ShapeOf(margins)[1].constant();
  const Term odds =
      margins * Vector(node, "prob_a", pairs, graph) + Vector(node, "prob_b", pairs, graph);
  const Term of_first = Clamp((-odds).Apply(Fn::kSigmoid), kLeast, 1 - kLeast);
  const Value coupled = CoupleProbabilities(SharesByClass(of_first, classes, node, graph), graph);
  return {graph, graph.Transpose(coupled, {1, 0})};
}

Outputs LinearSvmClassifier(const Node& node, const Labels& labels, Builder& graph) {
  const Term scores = LinearMachine(node, labels.size(), graph);
  Term best = BestColumn(scores, graph);
  if (labels.size() == 2) {
    // Any score that is high enough speaks for the second class.
    const Term greatest(graph, graph.Reduce(Fn::kMax, scores, {1}));
    const bool has_signs = std::ranges::min(node.Get<Floats>("coefficients")) < 0;
    best = Select(has_signs ? greatest > 0.0 : greatest >= 0.5, best.Lift(1.0), best);
  }
  return Operands{LabelsAt(best, labels, node, graph),
                  Value(TransformedIfSeveral(scores, TransformOf(node), graph))};
}

Outputs SvmClassifier(const Node& node, Builder& graph) {
  const Labels labels = ClassLabels(node, "classlabels_ints");
  const Sizes counts = node.Find<Sizes>("vectors_per_class").value_or(Sizes());
  const bool has_probabilities =
      NumbersOf(node, "prob_a").size() + NumbersOf(node, "prob_b").size() > 0;
  if (llvm::all_of(counts, std::logical_not())) {
    if (has_probabilities) Reject("has prob_a and prob_b, but no support vectors");
    return LinearSvmClassifier(node, labels, graph);
  }
  if (std::ssize(counts) != labels.size() || counts.size() < 2 || std::ranges::min(counts) < 0 ||
      std::ranges::max(counts) > kDefaultDimBound) {
    Reject("vectors_per_class must have a count for each of two or more classes");
  }
  const Term margins = Margins(node, counts, graph);
  const Term wins = SharesByClass((margins > 0.0).As(kF32), labels.size(), node, graph);
  const Term votes(graph, graph.Transpose(graph.Reduce(Fn::kAdd, wins, {1}), {1, 0}));
  const Transform transform = TransformOf(node);
  const Term scores =
      has_probabilities ? Probabilities(margins, labels.size(), node, graph) : margins;
  return Operands{LabelsAt(BestColumn(votes, graph), labels, node, graph),
                  Value(ShapeOf(scores)[1] == 1
                            ? BothClasses(scores, transform != Transform::kNone, transform, graph)
                            : Transformed(scores, transform, graph))};
}

// The distance of each row of one matrix from each row of another.
Outputs CDist(const Node& node, Builder& graph) {
  const Term a = node.InputOfRank(0, 2, 2);
  const Term given = node.InputOfRank(1, 2, 2);
  const Term b(graph, graph.Conform(given, {ShapeOf(given)[0], ShapeOf(a)[1]}));
  const Term squares = Term(graph, graph.ReduceInPlace(Fn::kAdd, a * a, {1})) +
                       graph.Reduce(Fn::kAdd, b * b, {1}) - Products(a, b, graph) * 2.0;
  const bool is_squared = node.Choice("metric", {"sqeuclidean", "euclidean"}) == "sqeuclidean";
  return is_squared ? Max(squares, 0.0) : Sqrt(Max(squares, 0.0));
}

}  // namespace

OperatorTable LinearModelOperators() {
  return {
      {"ai.onnx.ml.LinearClassifier", LinearClassifier},
      {"ai.onnx.ml.LinearRegressor", LinearRegressor},
      {"ai.onnx.ml.SVMClassifier", SvmClassifier},
      {"ai.onnx.ml.SVMRegressor", SvmRegressor},
      {"com.microsoft.CDist", CDist},
  };
}

}  // namespace ingot::frontend::onnx
