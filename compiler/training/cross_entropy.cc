#include "compiler/training/cross_entropy.h"

#include <limits>

#include "base/option.h"
#include "base/text/join.h"
#include "compiler/training/layer_axes.h"
#include "compiler/training/probabilities.h"
#include "compiler/training/splitting.h"
#include "formats/manifest/training_abi.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

// A model that ends in a softmax or a sigmoid has done the first half of the loss, and less
// exactly.
Value LogitsOf(Value scores, bool is_binary, EntryBuilder& graph) {
  auto reshape = scores.getDefiningOp<ReshapeOp>();
  const Value last = reshape ? reshape.getInput() : scores;
  if (MapOp sigmoid = DefiningMap(last, kSigmoid); sigmoid && is_binary) {
    return graph.Reshape(sigmoid.getInputs()[0], ShapeOf(scores));
  }
  auto softmax = last.getDefiningOp<SoftmaxOp>();
  if (!softmax || is_binary || ShapeOf(softmax).back() != ShapeOf(scores).back()) return scores;
  return graph.Reshape(softmax.getInput(), ShapeOf(scores));
}

// Of probabilities, the loss would take a second softmax or sigmoid.
Status CheckLogits(Value logits, bool is_binary, const TrainingOptions& options) {
  if (options.freezing.as_exported || !IsMadeOfProbabilities(logits)) return {};
  return BadInput(
      "it is made of probabilities, and the loss takes logits; have the model return those, or end "
      "in the {} itself, or give a PyTorch callable as the loss. {} takes this output for logits",
      is_binary ? "sigmoid" : "softmax", Option("train-as-exported"));
}

Status CheckWeights(const TrainingOptions& options, int64_t classes) {
  if (options.class_weights.empty() || std::ssize(options.class_weights) == classes) return {};
  return BadInput("it has {} classes, and {} gives {}", classes, Option("class-weights"),
                  options.class_weights.size());
}

// The cross-entropy of each row of logits, which have their classes last, against its target.
class Rows {
 public:
  Rows(Value scores, const TrainingOptions& options, EntryBuilder& graph)
      : graph_(graph),
        smoothing_(options.label_smoothing),
        logits_(graph, LogitsOf(scores, /*is_binary=*/false, graph)),
        logs_(graph, graph.Softmax(logits_.Widened(), /*log=*/true)),
        last_(RankOf(scores) - 1) {
    if (options.class_weights.empty()) return;
    HostTensor weights(ElementOf(logs_), {std::ssize(options.class_weights)});
    for (const auto [i, weight] : llvm::enumerate(options.class_weights)) weights.Set(i, weight);
    weights_ = {graph, graph.Constant(weights)};
  }

  Value logits() const { return logits_; }
  Shape shape() const { return Join({Dims(ShapeOf(logs_)).first(last_)}); }

  // `dense` is null, or has a leading axis of size 1 if it is the target and of size 0 if it is
  // not.
  Loss Against(Term given, Term counts, Value dense) const {
    const ElementType type = ElementOf(logs_);
    const Term label = Select(counts, given, 0.0);
    const Term is_label = Equal(ForEachClass(label.As(kI32)),
                                Term(graph_, graph_.Iota(ShapeOf(logs_).back())).As(kI32));
    const Term picked = Pick(label);
    Term share = weights_ ? Term(graph_, graph_.Gather(*weights_, {label}, 0)) : picked.Lift(1.0);

    // The loss of a row is -sum(target * logs), and `mass` is the sum of its target.
    Term target = Weighted(is_label.As(type));
    Term expected = picked * share;
    Term mass = share;
    if (dense) {
      const Term is_dense = Term(graph_, graph_.DimValue(ShapeOf(dense)[0])) > 0.0;
      const Term shares = Weighted(Term(graph_, dense).As(type));
      target = Select(is_dense, Filled(shares), target);
      expected =
          Select(is_dense, Sum(Select(~Equal(shares, 0.0), shares * logs_, 0.0), {0, last_ + 1}),
                 expected);
      mass = Select(is_dense, Sum(shares, {0, last_ + 1}), mass);
      if (weights_) share = Select(~is_dense, share, 1.0);
    }
    if (smoothing_ > 0) {
      const Dim& classes = ShapeOf(logs_).back();
      const Term even =
          Weighted({graph_, graph_.Broadcast(logs_.Lift(smoothing_) / classes, {classes})});
      target = target * (1 - smoothing_) + even;
      expected = expected * (1 - smoothing_) + Sum(even * logs_, {last_});
      mass = mass * (1 - smoothing_) + Sum(even, {0});
    }

    const Term others = Select(~is_label, logs_, -std::numeric_limits<double>::infinity());
    const Term is_right = counts & (picked > graph_.Reduce(kMax, others, {last_}));
    const Term predictions = Total(counts.As(kI64), graph_);
    graph_.Output(training::kCorrect, Total(is_right.As(kI32), graph_).As(kF32));
    if (weights_) graph_.Output(training::kPredictions, predictions.As(kF32));
    return FinishLoss(-Total(Select(counts, expected, 0.0), graph_),
                      weights_ ? Total(Select(counts, share, 0.0), graph_) : predictions, logits_,
                      Select(ForEachClass(counts), Exp(logs_) * ForEachClass(mass) - target, 0.0),
                      graph_);
  }

 private:
  Term ForEachClass(Value row) const { return {graph_, graph_.InsertAxis(row, RankOf(row))}; }
  Term Weighted(Term by_class) const { return weights_ ? by_class * *weights_ : by_class; }
  Term Sum(Value terms, llvm::ArrayRef<int64_t> axes) const {
    return {graph_, graph_.Reduce(kAdd, terms, axes)};
  }

  Term Pick(Term label) const {
    llvm::SmallVector<Value> place;
    for (int64_t axis = 0; axis < last_; ++axis)
      place.push_back(PositionsAlong(axis, shape(), graph_));
    place.push_back(label);
    return {graph_, graph_.Gather(logs_, place, 0)};
  }

  // Without the leading axis, and zeros if that is empty.
  Term Filled(Term dense) const {
    Shape high(RankOf(dense));
    high[0] = 1 - ShapeOf(dense)[0];
    const Value padded = graph_.Pad(dense, dense.Lift(0.0), Shape(high.size()), high);
    return {graph_, graph_.Reshape(padded, ShapeOf(logs_))};
  }

  EntryBuilder& graph_;
  const double smoothing_;
  const Term logits_;
  const Term logs_;
  const int64_t last_;
  std::optional<Term> weights_;
};

// Without a flag or a layer to go by, the last possible axis serves if no other has its size, since
// the labels of any other then have another shape.
Status ChooseClassAxis(Value output, std::optional<int64_t> given,
                       manifest::Training& description) {
  const Shape& shape = ShapeOf(output);
  Sizes possible;
  for (int64_t axis = 1; axis < RankOf(output); ++axis) {
    if (shape[axis].is_constant() && shape[axis].constant() > 1) possible.push_back(axis);
  }
  if (given && *given < 0) *given += RankOf(output);
  if (given ? !llvm::is_contained(possible, *given) : possible.empty()) {
    return BadInput(
        "cross-entropy needs an axis of two or more classes after the batch's, {}",
        given ? std::format("and {} is none", Option(std::format("class-axis {}", *given)))
              : "and there is none; for one logit, use binary-cross-entropy");
  }
  std::optional<int64_t> axis = given ? given : FeatureAxis(output);
  if (axis && !llvm::is_contained(possible, *axis)) axis.reset();
  if (!axis && llvm::count(Dims(shape).subspan(1), shape[possible.back()]) > 1) {
    return BadInput("its classes may lie along axis {}; say which with {}", Join(possible, " or "),
                    Option("class-axis"));
  }
  description.class_axis = axis.value_or(possible.back());
  description.class_axis_is_certain = given || possible.size() == 1;
  description.classes = shape[description.class_axis].constant();
  return {};
}

// The input of integers that has a token for each row of logits.
Result<std::string> FindTokens(const Shape& rows, const EntryBuilder& graph) {
  std::vector<std::string> names;
  for (const auto& [name, input] : graph.data_inputs()) {
    const bool is_integer = ElementOf(input) == kI64 || ElementOf(input) == kI32;
    if (!is_integer || ShapeOf(input) != rows || name == training::kAttentionMask) continue;
    if (name == "input_ids") return name;
    names.push_back(name);
  }
  if (names.size() == 1) return names.front();
  if (names.empty()) return BadInput("no input has an integer for each of its tokens");
  return BadInput("any of {} may hold the tokens; name that input 'input_ids'",
                  QuoteFirstFew(names));
}

}  // namespace

Result<Loss> AddCrossEntropy(Term output, const TrainingOptions& options, EntryBuilder& graph,
                             manifest::Training& description) {
  INGOT_RETURN_IF_ERROR(ChooseClassAxis(output, options.class_axis, description));
  INGOT_RETURN_IF_ERROR(CheckWeights(options, description.classes));
  const int64_t last = RankOf(output) - 1;
  const Rows rows(graph.MoveAxis(output, description.class_axis, last), options, graph);
  INGOT_RETURN_IF_ERROR(CheckLogits(rows.logits(), /*is_binary=*/false, options));
  const Term label = graph.Input(training::kLabel, kI64, rows.shape());
  const Dim forms = Dim::Symbol("dense_labels", 0, 1);
  const Term is_dense = Term(graph, graph.DimValue(forms)) > 0.0;
  const Term is_ignored = Equal(label, graph.Input(training::kIgnoredLabel, kI64)) & ~is_dense;
  const Term counts = IsSample(rows.shape(), graph) & ~is_ignored;
  const Value dense =
      graph.Input(training::kDenseLabel, kF32, Join({Shape{forms}, ShapeOf(output)}));
  return rows.Against(label, counts, graph.MoveAxis(dense, description.class_axis + 1, last + 1));
}

// The labels move instead of the logits, which are far larger. The last position has none.
Result<Loss> AddNextTokenLoss(Term output, const TrainingOptions& options, EntryBuilder& graph,
                              manifest::Training& description) {
  if (RankOf(output) != 3 || !ShapeOf(output)[2].is_constant()) {
    return BadInput("next-token needs logits of [batch, tokens, vocabulary]");
  }
  description.class_axis = 2;
  description.class_axis_is_certain = true;
  description.classes = ShapeOf(output)[2].constant();
  INGOT_RETURN_IF_ERROR(CheckWeights(options, description.classes));
  const Rows rows(output, options, graph);
  INGOT_RETURN_IF_ERROR(CheckLogits(rows.logits(), /*is_binary=*/false, options));
  const Shape shape = rows.shape();
  INGOT_ASSIGN_OR_RETURN(description.tokens, FindTokens(shape, graph));

  const Term ignored = graph.Input(training::kIgnoredLabel, kI64);
  Term label = graph.Input(training::kLabel, kI64, shape);
  for (const auto& [name, mask] : graph.data_inputs()) {
    if (name != training::kAttentionMask) continue;
    if (ShapeOf(mask) != shape) return BadInput("'{}' must have its first two sizes", name);
    label = Select(Term(graph, mask).As(kBool), label, ignored);
  }
  const Term next(graph,
                  graph.SliceAxis(graph.Pad(label, ignored, {0, 0}, {0, 1}), 1, 1, shape[1]));
  return rows.Against(next, IsSample(shape, graph) & ~Equal(next, ignored), {});
}

Result<Loss> AddBinaryCrossEntropy(Term output, const TrainingOptions& options,
                                   EntryBuilder& graph) {
  if (const Status status = CheckWeights(options, 2); !status.ok()) {
    return BadInput("{}; for a pos_weight of each label, give BCEWithLogitsLoss itself as the loss",
                    status.message());
  }
  const Term logits(graph, LogitsOf(output, /*is_binary=*/true, graph));
  INGOT_RETURN_IF_ERROR(CheckLogits(logits, /*is_binary=*/true, options));
  const Term x = logits.Widened();
  const Term label = graph.Input(training::kLabel, ElementOf(output), ShapeOf(output)).Widened();
  const Term target = label * (1 - options.label_smoothing) + options.label_smoothing / 2;
  const bool is_weighted = !options.class_weights.empty();
  const Term negative = (1.0 - target) * (is_weighted ? options.class_weights[0] : 1);
  const Term positive = target * (is_weighted ? options.class_weights[1] : 1);

  // log(1 + exp(-|x|)), in which the quotient undoes the rounding of the sum.
  const Term small = Exp(-Abs(x));
  const Term sum = small + 1.0;
  const Term shared = Select(Equal(sum, 1.0), small, Log(sum) * (small / (sum - 1.0)));
  const Term terms = positive * (shared + Max(-x, 0.0)) + negative * (shared + Max(x, 0.0));
  const Term slopes = negative * x.Apply(kSigmoid) - positive * (-x).Apply(kSigmoid);

  const Term is_positive = label > 0.5;
  const Term is_right = IsSample(ShapeOf(x), graph) & ~((x > 0.0) ^ is_positive);
  graph.Output(training::kCorrect, Total(is_right.As(kI32), graph).As(kF32));
  if (graph.name() == training::kEvaluate) {
    graph.Output(training::kScores, x.As(kF32));
    graph.Output(training::kPositives, is_positive);
  }
  return LossOfElements(logits, terms, slopes, graph);
}

}  // namespace ingot
