#include "compiler/training/loss.h"

#include <limits>

#include "base/join.h"
#include "formats/training_abi.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;
using enum Fn;

constexpr std::string_view kOutputLoss = "output:";

Term Total(Value terms, EntryBuilder& graph) {
  return {graph, graph.Reduce(kAdd, terms, AxisRange(0, RankOf(terms)))};
}

// For a tensor of `shape`, each element's position along one axis.
Term PositionsAlong(int64_t axis, const Shape& shape, EntryBuilder& graph) {
  Shape narrow(shape.size(), 1);
  narrow[axis] = shape[axis];
  return {graph, graph.Broadcast(graph.Reshape(graph.Iota(shape[axis]), narrow), shape)};
}

// For a tensor of `shape`, whether each element is of a sample that counts.
Term IsSample(const Shape& shape, EntryBuilder& graph) {
  return PositionsAlong(0, shape, graph) < graph.Input(training::kSamples, kI64);
}

Loss Finish(Term sum, Term count, Term output, Term slope, EntryBuilder& graph) {
  graph.Output(training::kLossSum, sum.As(kF32));
  graph.Output(training::kCount, count.As(kF32));
  return {count, output, slope.As(ElementOf(output))};
}

// A loss with a term for each element of `output`, and the terms' slopes.
Loss OfElements(Term output, Term terms, Term slopes, EntryBuilder& graph) {
  const Shape& shape = ShapeOf(output);
  const Term counts = IsSample(shape, graph);
  return Finish(Total(Select(counts, terms, 0.0), graph),
                graph.Input(training::kSamples, kI64) * Product(Dims(shape).subspan(1)), output,
                Select(counts, slopes, 0.0), graph);
}

Loss MeanSquaredError(Term output, EntryBuilder& graph) {
  const Term label = graph.Input(training::kLabel, ElementOf(output), ShapeOf(output));
  const Term error = output.Widened() - label.Widened();
  return OfElements(output, error * error, error * 2.0, graph);
}

// Unless it has a row for each sample, it is taken for the batch's mean.
Loss OwnLoss(Term output, bool has_rows, EntryBuilder& graph) {
  const Term wide = output.Widened();
  const Term ones(graph, graph.Splat(wide, 1));
  if (has_rows) return OfElements(output, wide, ones, graph);
  const Term samples = graph.Input(training::kSamples, kI64);
  const Term weight = samples.As(ElementOf(wide)) / Product(ShapeOf(output));
  return Finish(Total(wide, graph) * weight, samples, output, ones * weight, graph);
}

// A model that ends in a softmax has done the first half of the loss, and less exactly.
Value LogitsOf(Value scores, EntryBuilder& graph) {
  auto reshape = scores.getDefiningOp<ReshapeOp>();
  auto softmax = (reshape ? reshape.getInput() : scores).getDefiningOp<SoftmaxOp>();
  if (!softmax || ShapeOf(softmax).back() != ShapeOf(scores).back()) return scores;
  return graph.Reshape(softmax.getInput(), ShapeOf(scores));
}

// Takes class indices and dense labels alike: for the former, the dense ones are empty.
Loss CrossEntropy(Term output, int64_t axis, EntryBuilder& graph) {
  const int64_t last = RankOf(output) - 1;
  const Term logits(graph, LogitsOf(graph.MoveAxis(output, axis, last), graph));
  const Term logs(graph, graph.Softmax(logits.Widened(), /*log=*/true));
  const ElementType type = ElementOf(logs);
  const Shape& shape = ShapeOf(logs);
  const Shape rows = Join({Dims(shape).first(last)});
  const auto for_each_class = [&](Value row) { return Term(graph, graph.InsertAxis(row, last)); };

  const Term given = graph.Input(training::kLabel, kI64, rows);
  const Dim forms = Dim::Symbol("dense_labels", 0, 1);
  const Term is_dense = Term(graph, graph.DimValue(forms)) > 0.0;
  const Term is_ignored = Equal(given, graph.Input(training::kIgnoredLabel, kI64)) & ~is_dense;
  const Term counts = IsSample(rows, graph) & ~is_ignored;
  const Term label = Select(counts, given, 0.0);
  const Term is_label =
      Equal(for_each_class(label.As(kI32)), Term(graph, graph.Iota(shape.back())).As(kI32));
  llvm::SmallVector<Value> place;
  for (int64_t row_axis = 0; row_axis < last; ++row_axis) {
    place.push_back(PositionsAlong(row_axis, rows, graph));
  }
  place.push_back(label);
  const Term picked(graph, graph.Gather(logs, place, 0));

  const Value stored =
      graph.Input(training::kDenseLabel, kF32, Join({Shape{forms}, ShapeOf(output)}));
  const Term dense = Term(graph, graph.MoveAxis(stored, axis + 1, last + 1)).As(type);
  const auto over_classes = [&](Value terms) {
    return Term(graph, graph.Reduce(kAdd, terms, {0, last + 1}));
  };
  const Term expected = over_classes(Select(~Equal(dense, 0.0), dense * logs, 0.0));
  const Term mass = Select(is_dense, over_classes(dense), 1.0);
  Shape high(shape.size() + 1);
  high[0] = 1 - forms;
  const Term filled(
      graph,
      graph.Reshape(graph.Pad(dense, graph.Scalar(type, 0), Shape(high.size()), high), shape));
  const Term target = Select(is_dense, filled, is_label.As(type));

  const Term others = Select(~is_label, logs, -std::numeric_limits<double>::infinity());
  const Term is_right = counts & (picked > graph.Reduce(kMax, others, {last}));
  graph.Output(training::kCorrect, Total(is_right.As(kI32), graph).As(kF32));
  return Finish(-Total(Select(counts, Select(is_dense, expected, picked), 0.0), graph),
                Total(counts.As(kI64), graph), logits,
                Select(for_each_class(counts), Exp(logs) * for_each_class(mass) - target, 0.0),
                graph);
}

Result<int64_t> ClassAxis(const Shape& shape, std::optional<int64_t> given) {
  const int64_t rank = std::ssize(shape);
  int64_t axis = rank - 1;
  while (axis > 0 && shape[axis] == 1) --axis;
  if (given) axis = *given < 0 ? *given + rank : *given;
  if (axis >= 1 && axis < rank && shape[axis].is_constant() && shape[axis].constant() > 1)
    return axis;
  return BadInput("cross-entropy needs an axis of two or more classes after the batch's, {}",
                  given ? std::format("and --class-axis {} is none", *given) : "and there is none");
}

// Whether axis 0 of `output` is that of an input, and the inputs decide all of its sizes.
bool HasRowPerSample(Value output, mlir::func::FuncOp function) {
  const auto shares_batch = [&](mlir::BlockArgument input) {
    return !ParameterOf(function, input.getArgNumber()) && RankOf(input) > 0 &&
           ShapeOf(input)[0] == ShapeOf(output)[0];
  };
  const auto decides_size = [&](const Dim& inner) {
    return Product(ShapeOf(output)).DependsOn(inner);
  };
  return RankOf(output) > 0 && llvm::any_of(function.getArguments(), shares_batch) &&
         llvm::none_of(InnerSymbols(function), decides_size);
}

Result<Loss> AddLossOf(Term output, const TrainingOptions& options, EntryBuilder& graph,
                       manifest::Training& description) {
  if (!IsFloat(ElementOf(output))) return BadInput("a loss needs floats");
  const mlir::func::FuncOp function = graph.function();
  const bool has_rows = HasRowPerSample(output, function);
  if (options.loss.starts_with(kOutputLoss)) return OwnLoss(output, has_rows, graph);
  if (!has_rows) return BadInput("its first axis must be the batch, which is an input's first");
  for (const unsigned input : llvm::seq(graph.function().getNumArguments())) {
    if (ArgumentName(function, input) != training::kLabel) continue;
    return BadInput(
        "the model has an input '{}' of its own; if it computes its loss, use --loss {}NAME",
        training::kLabel, kOutputLoss);
  }
  if (options.loss == "mse") return MeanSquaredError(output, graph);
  INGOT_ASSIGN_OR_RETURN(description.class_axis, ClassAxis(ShapeOf(output), options.class_axis));
  description.classes = ShapeOf(output)[description.class_axis].constant();
  return CrossEntropy(output, description.class_axis, graph);
}

}  // namespace

Result<Loss> AddLoss(const TrainingOptions& options, EntryBuilder& graph,
                     manifest::Training& description) {
  const auto& outputs = graph.model_outputs();
  auto output = outputs.begin();
  if (options.loss.starts_with(kOutputLoss)) {
    const std::string name = options.loss.substr(kOutputLoss.size());
    output = std::ranges::find(outputs, name, &EntryBuilder::Named::name);
    if (output == outputs.end()) {
      return BadInput("--loss: the model has no output '{}'; it has '{}'", name,
                      Join(outputs, "', '", &EntryBuilder::Named::name));
    }
  } else if (options.loss != "mse" && options.loss != "softmax-cross-entropy") {
    return BadInput("--loss: '{}' is not softmax-cross-entropy, mse or output:NAME", options.loss);
  }
  if (outputs.empty()) return BadInput("--loss: the model has no output that is a tensor");
  graph.Label("loss");
  Result<Loss> loss = AddLossOf({graph, output->value}, options, graph, description);
  if (loss.ok()) return loss;
  return loss.status().At(
      std::format("--loss: output '{}' is {}", output->name, ToString(TypeOf(output->value))));
}

}  // namespace ingot
