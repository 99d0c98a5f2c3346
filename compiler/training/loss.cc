#include "compiler/training/loss.h"

#include "base/option.h"
#include "base/text/join.h"
#include "compiler/training/cross_entropy.h"
#include "compiler/training/splitting.h"
#include "formats/manifest/training_abi.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

Loss MeanSquaredError(Term output, EntryBuilder& graph) {
  const Term label = graph.Input(training::kLabel, ElementOf(output), ShapeOf(output));
  const Term error = output.Widened() - label.Widened();
  return LossOfElements(output, error * error, error * 2.0, graph);
}

Loss OwnLoss(const Split& split, EntryBuilder& graph) {
  const Term mean(graph, split.mean);
  const Term count(graph, split.weight);
  const Term weight = count.As(ElementOf(mean));
  return FinishLoss(mean * weight, count, mean, weight, graph);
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

Result<Loss> AddBuiltInLoss(Term output, const TrainingOptions& options, EntryBuilder& graph,
                            manifest::Training& description) {
  if (!HasRowPerSample(output, graph.function())) {
    return BadInput("its first axis must be the batch, which is an input's first");
  }
  if (std::ranges::count(graph.data_inputs(), training::kLabel, &EntryBuilder::Named::name) > 0) {
    return BadInput("the model has an input '{}' of its own; if it computes its loss, use {}",
                    training::kLabel, Option(std::format("loss {}NAME", training::kOwnLoss)));
  }
  if (options.loss == training::kSquaredError) return MeanSquaredError(output, graph);
  if (options.loss == training::kBinaryCrossEntropy)
    return AddBinaryCrossEntropy(output, options, graph);
  if (options.loss == training::kNextToken)
    return AddNextTokenLoss(output, options, graph, description);
  return AddCrossEntropy(output, options, graph, description);
}

// The position of the output that the loss is, or is taken from.
Result<size_t> FindOutput(const std::string& loss, llvm::ArrayRef<EntryBuilder::Named> outputs) {
  if (outputs.empty())
    return BadInput("{}: the model has no output that is a tensor", Option("loss"));
  if (loss.starts_with(training::kOwnLoss)) {
    const std::string name = loss.substr(training::kOwnLoss.size());
    const auto* output = std::ranges::find(outputs, name, &EntryBuilder::Named::name);
    if (output != outputs.end()) return output - outputs.begin();
    return BadInput("{}: the model has no output '{}'; it has '{}'", Option("loss"), name,
                    Join(outputs, "', '", &EntryBuilder::Named::name));
  }
  constexpr std::array kBuiltIn = {training::kCrossEntropy, training::kBinaryCrossEntropy,
                                   training::kNextToken, training::kSquaredError};
  if (llvm::is_contained(kBuiltIn, loss)) return 0;
  return BadInput("{}: '{}' is not {} or {}NAME", Option("loss"), loss, Join(kBuiltIn, ", "),
                  training::kOwnLoss);
}

}  // namespace

Result<Loss> AddLoss(const TrainingOptions& options, llvm::ArrayRef<Value> statistics,
                     EntryBuilder& graph, manifest::Training& description) {
  const auto outputs = llvm::ArrayRef(graph.model_outputs()).drop_back(statistics.size());
  INGOT_ASSIGN_OR_RETURN(const size_t position, FindOutput(options.loss, outputs));
  const auto& [name, output] = outputs[position];
  const std::string place =
      std::format("{}: output '{}' is {}", Option("loss"), name, ToString(TypeOf(output)));
  if (!IsFloat(ElementOf(output))) return BadInput("{}: a loss needs floats", place);

  const bool is_own = options.loss.starts_with(training::kOwnLoss);
  graph.Label("loss");
  const Split split = PrepareForSplitting(output, is_own, statistics, graph);
  (graph.name() == training::kEvaluate ? description.in_evaluation : description.in_training) =
      split.use;
  graph.Label("loss");
  if (is_own) return OwnLoss(split, graph);
  Result<Loss> loss = AddBuiltInLoss({graph, output}, options, graph, description);
  return loss.ok() ? loss : loss.status().At(place);
}

Term Total(Value terms, EntryBuilder& graph) {
  return {graph, graph.Reduce(Fn::kAdd, terms, AxisRange(0, RankOf(terms)))};
}

Term IsSample(const Shape& shape, EntryBuilder& graph) {
  return PositionsAlong(0, shape, graph) < graph.Input(training::kSamples, kI64);
}

Loss FinishLoss(Term sum, Term count, Term output, Term slope, EntryBuilder& graph) {
  graph.Output(training::kLossSum, sum.As(kF32));
  graph.Output(training::kCount, count.As(kF32));
  return {count.As(kF64), output, slope.As(ElementOf(output))};
}

Loss LossOfElements(Term output, Term terms, Term slopes, EntryBuilder& graph) {
  const Shape& shape = ShapeOf(output);
  const Term counts = IsSample(shape, graph);
  return FinishLoss(Total(Select(counts, terms, 0.0), graph),
                    graph.Input(training::kSamples, kI64) * Product(Dims(shape).subspan(1)), output,
                    Select(counts, slopes, 0.0), graph);
}

}  // namespace ingot
