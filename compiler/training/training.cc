#include "compiler/training/training.h"

#include "base/option.h"
#include "base/text/join.h"
#include "compiler/training/layer_axes.h"
#include "compiler/training/loss.h"
#include "compiler/training/momentum.h"
#include "compiler/training/optimizer.h"
#include "formats/manifest/training_abi.h"
#include "ops/model.h"

namespace ingot {
namespace {

using manifest::Parameter;
using mlir::Value;
using enum ElementType;
using Role = Parameter::Role;

Parameter SumOfGradients(Parameter weight) {
  weight.name = "gradient/" + weight.name;
  weight.role = Role::kGradient;
  return weight;
}

Parameter SumOfCounts() {
  return {.name = std::string(training::kSumOfCounts), .role = Role::kGradient, .type = kF64};
}

// What each term weighs in a mean over `count`. Where nothing counts, the sum is 0 too.
Term ShareOf(Term count) { return 1.0 / Select(~Equal(count, 0.0), count, 1.0); }

std::string DescribeSettings(const TrainingOptions& options) {
  std::vector<std::string> flags;
  if (options.class_axis) flags.push_back(std::format("--class-axis {}", *options.class_axis));
  if (!options.class_weights.empty())
    flags.push_back("--class-weights " + Join(options.class_weights, ","));
  if (options.label_smoothing != 0)
    flags.push_back(std::format("--label-smoothing {}", options.label_smoothing));
  for (const auto& [glob, factor] : options.rate_scales) {
    flags.push_back(std::format("--lr-scale {}={}", glob, factor));
  }
  for (const auto& [glob, factor] : options.decay_scales) {
    flags.push_back(std::format("--weight-decay-scale {}={}", glob, factor));
  }
  return Join(flags, " ");
}

GradientOp AddGradient(Value output, Value seed, const std::vector<Value>& inputs,
                       EntryBuilder& graph) {
  return graph.create<GradientOp>(mlir::ValueRange(inputs).getTypes(), output, seed, inputs);
}

class Assembler {
 public:
  Assembler(const ImportedModel& imported, const TrainingOptions& options)
      : imported_(imported),
        model_(*imported.training),
        options_(options),
        description_{.loss = options.loss,
                     .optimizer = options.optimizer,
                     .remainder = model_.remainder,
                     .free_statistic = model_.free_statistic,
                     .settings = DescribeSettings(options),
                     .step_graphs = model_.step_graphs},
        table_(description_.parameters) {}

  Result<TrainingGraphs> Assemble() && {
    INGOT_RETURN_IF_ERROR(ChooseWeights());
    std::vector<Graph> entry_points;
    for (const auto build : {&Assembler::Predict, &Assembler::Evaluate, &Assembler::Step,
                             &Assembler::Gradients, &Assembler::Apply}) {
      INGOT_ASSIGN_OR_RETURN(entry_points.emplace_back(), (this->*build)());
    }
    if (model_.reads_batch_size) {
      for (auto* use : {&*description_.in_training, &*description_.in_evaluation}) {
        use->mixing = "the module's code depends on the size of the batch";
        use->ignores_filler = false;
      }
    }
    return TrainingGraphs{std::move(entry_points), std::move(description_)};
  }

 private:
  Parameter Describe(const std::string& name, Role role) const {
    const HostTensor& tensor = imported_.initializers.at(name);
    return {name, role, tensor.type(), tensor.sizes()};
  }

  // The weights are those of the candidates that the loss depends on. Any other, such as a weight
  // of an output that no loss is taken from, must not even decay.
  Status ChooseWeights() {
    EntryBuilder graph = StartTraining("");
    FindImages(graph);
    std::vector<Value> candidates;
    for (WeightOp weight : graph.function().getOps<WeightOp>()) {
      if (model_.weights.contains(weight.getName().str())) candidates.push_back(weight);
    }
    INGOT_RETURN_IF_ERROR(CheckBodies(graph.function()));
    INGOT_ASSIGN_OR_RETURN(const Loss loss, AddTrainingLoss(graph));
    GradientOp request = AddGradient(loss.output, loss.slope, candidates, graph);
    if (const Status status = request.CheckPath(); !status.ok()) {
      return BadInput("{}; {} the weights before it", status.message(), Option("freeze"));
    }
    llvm::DenseSet<Value> reached = {loss.output};
    for (mlir::Operation* op : request.Path()) reached.insert_range(op->getOperands());
    for (const Value candidate : candidates) {
      const std::string name = candidate.getDefiningOp<WeightOp>().getName().str();
      if (reached.contains(candidate)) {
        INGOT_RETURN_IF_ERROR(AddWeight(name));
      } else if (model_.named_weights.contains(name)) {
        return BadInput(
            "{}: no gradient reaches '{}', since the loss does not depend on it, or only through a "
            "detach, a comparison or integers",
            Option("train"), name);
      }
    }
    if (weights_.empty()) return BadInput("the loss depends on no weight that could be trained");

    for (const Parameter& weight : weights_) variables_[weight.name] = weight;
    AddStatistics(graph, loss);
    for (const auto& [name, variable] : variables_) {
      if (!IsCompiledIn(*model_.training.graph.module, name) &&
          !IsCompiledIn(*imported_.inference.module, name))
        continue;
      return BadInput("'{}' also decides a shape, so training cannot change it; {} it", name,
                      Option("freeze"));
    }
    for (const auto& [name, tensor] : imported_.initializers) {
      table_.PositionOf(variables_.contains(name) ? variables_.at(name)
                                                  : Describe(name, Role::kConstant));
    }
    return {};
  }

  Status AddWeight(const std::string& name) {
    weights_.push_back(Describe(name, Role::kWeight));
    if (imported_.roles.aliases.contains(name))
      weight_names_[name] = imported_.roles.aliases.at(name);
    weight_names_[name].push_back(name);
    if (ByteSize(weights_.back().type) >= 4) return {};
    return BadInput(
        "'{}' is {}, in which small updates are lost; export the model in f32, or {} it", name,
        Name(weights_.back().type), Option("freeze"));
  }

  void AddStatistics(const EntryBuilder& graph, const Loss& loss) {
    const std::map<std::string, double> momenta = FindMomenta(
        graph.function(), model_.statistics, NextStatistics(graph), {loss.output, loss.slope});
    std::string& free_statistic = description_.free_statistic;
    for (const std::string& name : model_.statistics) {
      if (free_statistic.empty() && !momenta.contains(name)) free_statistic = name;
    }
    for (const std::string& name : model_.statistics) {
      variables_[name] = Describe(name, Role::kStatistic);
      if (free_statistic.empty()) variables_[name].momentum = momenta.at(name);
    }
  }

  void FindImages(const EntryBuilder& graph) {
    for (const auto& [name, input] : graph.data_inputs()) {
      const std::optional<int64_t> axis = RankOf(input) == 4 ? ChannelAxis(input) : std::nullopt;
      if (axis == 1 || axis == 3) description_.images.push_back({name, *axis});
    }
  }

  // A body has its own copy of each weight that it reads, which would stay as it is.
  Status CheckBodies(mlir::func::FuncOp predict) const {
    for (auto body : RunningFunctions(predict->getParentOfType<mlir::ModuleOp>())) {
      for (WeightOp weight : body.getOps<WeightOp>()) {
        const std::string name = weight.getName().str();
        if (body == predict || !(model_.weights.contains(name) || model_.statistics.contains(name)))
          continue;
        return BadInput(
            "'{}' is read in a loop, a recurrent layer or a branch, through which there is no "
            "gradient; {} it",
            name, Option("freeze"));
      }
    }
    return {};
  }

  // Has the model read what training changes from the parameters.
  void UseParameters(EntryBuilder& graph) const {
    for (WeightOp weight : graph.function().getOps<WeightOp>()) {
      const auto variable = variables_.find(weight.getName().str());
      if (variable != variables_.end()) graph.Replace(weight, graph.Parameter(variable->second));
    }
  }

  EntryBuilder StartTraining(std::string_view name) {
    return {name, model_.training.graph, table_, model_.training.open};
  }

  // The training graph's last outputs.
  std::vector<Value> NextStatistics(const EntryBuilder& graph) const {
    std::vector<Value> values;
    for (const auto& output :
         llvm::ArrayRef(graph.model_outputs()).take_back(model_.statistics.size())) {
      values.push_back(output.value);
    }
    return values;
  }

  Result<Loss> AddTrainingLoss(EntryBuilder& graph) {
    return AddLoss(options_, NextStatistics(graph), graph, description_);
  }

  void UpdateStatistics(EntryBuilder& graph) const {
    for (const auto [name, next] : llvm::zip(model_.statistics, NextStatistics(graph))) {
      graph.Update(graph.Parameter(variables_.at(name)), next);
    }
  }

  mlir::ValueRange AddGradients(Value output, Value seed, EntryBuilder& graph) const {
    std::vector<Value> inputs;
    for (const Parameter& weight : weights_) inputs.push_back(graph.Parameter(weight));
    return AddGradient(output, seed, inputs, graph).getGradients();
  }

  Result<Graph> Predict() {
    EntryBuilder graph(kPredictFunction, imported_.inference, table_);
    UseParameters(graph);
    for (const auto& [name, value] : graph.model_outputs()) graph.Output(name, value);
    return std::move(graph).Finish();
  }

  Result<Graph> Evaluate() {
    EntryBuilder graph(training::kEvaluate, model_.evaluation.graph, table_,
                       model_.evaluation.open);
    UseParameters(graph);
    INGOT_RETURN_IF_ERROR(AddLoss(options_, {}, graph, description_).status().At("in evaluation"));
    return std::move(graph).Finish();
  }

  Result<Graph> Step() {
    EntryBuilder graph = StartTraining(training::kStep);
    UseParameters(graph);
    INGOT_ASSIGN_OR_RETURN(const Optimizer optimize, AddOptimizer(options_, weight_names_, graph));
    INGOT_ASSIGN_OR_RETURN(const Loss loss, AddTrainingLoss(graph));
    UpdateStatistics(graph);
    const Term share = ShareOf(loss.count).As(ElementOf(loss.slope));
    for (const auto [weight, gradient] :
         llvm::zip(weights_, AddGradients(loss.output, loss.slope * share, graph))) {
      graph.Label(weight.name);
      optimize(weight, {graph, gradient});
    }
    return std::move(graph).Finish();
  }

  Result<Graph> Gradients() {
    EntryBuilder graph = StartTraining(training::kGradients);
    UseParameters(graph);
    INGOT_ASSIGN_OR_RETURN(const Loss loss, AddTrainingLoss(graph));
    UpdateStatistics(graph);
    const auto accumulate = [&](const Parameter& sum, Value more) {
      graph.Update(graph.Parameter(sum), graph.Parameter(sum) + more);
    };
    accumulate(SumOfCounts(), loss.count);
    for (const auto [weight, gradient] :
         llvm::zip(weights_, AddGradients(loss.output, loss.slope, graph))) {
      graph.Label(weight.name);
      accumulate(SumOfGradients(weight), gradient);
    }
    return std::move(graph).Finish();
  }

  Result<Graph> Apply() {
    EntryBuilder graph(training::kApply, *imported_.inference.module.get().getContext(), table_);
    INGOT_ASSIGN_OR_RETURN(const Optimizer optimize, AddOptimizer(options_, weight_names_, graph));
    Term squares(graph, graph.Scalar(kF64, 0));
    for (const Parameter& weight : weights_) {
      const Term sum = graph.Parameter(SumOfGradients(weight));
      squares =
          squares + graph.Cast(graph.Reduce(Fn::kAdd, sum * sum, AxisRange(0, RankOf(sum))), kF64);
    }
    const Term count = graph.Parameter(SumOfCounts());
    const Term share = ShareOf(count);
    const Term norm = Sqrt(squares) * share;
    const Term scale =
        share * Min(graph.Input(training::kClipNorm, kF64) / (norm + training::kLeastNorm), 1.0);
    graph.Output(training::kGradientNorm, norm.As(kF32));
    graph.Update(count, graph.Splat(count, 0));
    for (const Parameter& weight : weights_) {
      graph.Label(weight.name);
      const Term sum = graph.Parameter(SumOfGradients(weight));
      optimize(weight, sum * scale.As(weight.type));
      graph.Update(sum, graph.Splat(sum, 0));
    }
    return std::move(graph).Finish();
  }

  const ImportedModel& imported_;
  const TrainableModel& model_;
  const TrainingOptions& options_;
  manifest::Training description_;
  ParameterTable table_;
  std::vector<Parameter> weights_;
  WeightNames weight_names_;
  std::map<std::string, Parameter> variables_;  // The weights and the statistics.
};

}  // namespace

Result<TrainingGraphs> BuildTraining(const ImportedModel& model, const TrainingOptions& options) {
  return Assembler(model, options).Assemble();
}

}  // namespace ingot
