#include "compiler/training/training.h"

#include "compiler/import/compiled_in.h"
#include "compiler/training/loss.h"
#include "compiler/training/optimizer.h"
#include "formats/training_abi.h"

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

Parameter SumOfCounts() { return {.name = "count", .role = Role::kGradient, .type = kI64}; }

GradientOp AddGradient(Value output, Value seed, const std::vector<Value>& inputs,
                       EntryBuilder& graph) {
  return graph.create<GradientOp>(mlir::ValueRange(inputs).getTypes(), output, seed, inputs);
}

class Assembler {
 public:
  Assembler(TrainableModel model, const TrainingOptions& options, mlir::MLIRContext& context)
      : model_(std::move(model)),
        options_(options),
        context_(context),
        description_{
            .loss = options.loss, .optimizer = options.optimizer, .remainder = model_.remainder},
        table_(description_.parameters) {}

  Result<TrainingGraphs> Assemble() && {
    INGOT_RETURN_IF_ERROR(ChooseWeights());
    std::vector<Graph> entry_points;
    for (const auto build : {&Assembler::Predict, &Assembler::Evaluate, &Assembler::Step,
                             &Assembler::Gradients, &Assembler::Apply}) {
      INGOT_ASSIGN_OR_RETURN(entry_points.emplace_back(), (this->*build)());
    }
    return TrainingGraphs{std::move(entry_points), std::move(description_),
                          std::move(model_.initializers), std::move(model_.skeleton),
                          std::move(model_.warnings)};
  }

 private:
  Parameter Describe(const std::string& name, Role role) const {
    const HostTensor& tensor = model_.initializers.at(name);
    return {name, role, tensor.type(), tensor.sizes()};
  }

  // The weights are those of the candidates that the loss depends on. Any other, such as a weight
  // of an output that no loss is taken from, must not even decay.
  Status ChooseWeights() {
    EntryBuilder graph("", model_.training, table_);
    std::vector<Value> candidates;
    for (WeightOp weight : graph.function().getOps<WeightOp>()) {
      if (model_.weights.contains(weight.getName().str())) candidates.push_back(weight);
    }
    INGOT_RETURN_IF_ERROR(CheckBodies(graph.function()));
    INGOT_ASSIGN_OR_RETURN(const Loss loss, AddLoss(options_, graph, description_));
    GradientOp request = AddGradient(loss.output, loss.slope, candidates, graph);
    if (const Status status = request.CheckPath(); !status.ok()) {
      return BadInput("{}; --freeze the weights before it", status.message());
    }
    llvm::DenseSet<Value> reached = {loss.output};
    for (mlir::Operation* op : request.Path()) reached.insert_range(op->getOperands());
    for (const Value candidate : candidates) {
      if (!reached.contains(candidate)) continue;
      weights_.push_back(
          Describe(candidate.getDefiningOp<WeightOp>().getName().str(), Role::kWeight));
      if (IsCompiledIn(*model_.training.module, weights_.back().name)) {
        return BadInput("'{}' also decides a shape, so training cannot change it; --freeze it",
                        weights_.back().name);
      }
      if (ByteSize(weights_.back().type) >= 4) continue;
      return BadInput(
          "'{}' is {}, in which small updates are lost; export the model in f32, or --freeze it",
          weights_.back().name, Name(weights_.back().type));
    }
    if (weights_.empty()) return BadInput("the loss depends on no weight that could be trained");

    for (const Parameter& weight : weights_) variables_[weight.name] = weight;
    for (const std::string& name : model_.statistics)
      variables_[name] = Describe(name, Role::kStatistic);
    for (const auto& [name, tensor] : model_.initializers) {
      table_.PositionOf(variables_.contains(name) ? variables_.at(name)
                                                  : Describe(name, Role::kConstant));
    }
    return {};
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
            "gradient; --freeze it",
            name);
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

  // Makes the training graph's last outputs the next statistics.
  void StartTraining(EntryBuilder& graph) const {
    UseParameters(graph);
    const auto next = llvm::ArrayRef(graph.model_outputs()).take_back(model_.statistics.size());
    for (const auto [name, output] : llvm::zip(model_.statistics, next)) {
      graph.Update(graph.Parameter(variables_.at(name)), output.value);
    }
  }

  mlir::ValueRange AddGradients(Value output, Value seed, EntryBuilder& graph) const {
    std::vector<Value> inputs;
    for (const Parameter& weight : weights_) inputs.push_back(graph.Parameter(weight));
    return AddGradient(output, seed, inputs, graph).getGradients();
  }

  Result<Graph> Predict() {
    EntryBuilder graph(kPredictFunction, model_.inference, table_);
    UseParameters(graph);
    for (const auto& [name, value] : graph.model_outputs()) graph.Output(name, value);
    return std::move(graph).Finish();
  }

  Result<Graph> Evaluate() {
    EntryBuilder graph(training::kEvaluate, model_.inference, table_);
    UseParameters(graph);
    INGOT_RETURN_IF_ERROR(AddLoss(options_, graph, description_).status());
    return std::move(graph).Finish();
  }

  Result<Graph> Step() {
    EntryBuilder graph(training::kStep, model_.training, table_);
    StartTraining(graph);
    INGOT_ASSIGN_OR_RETURN(const Optimizer optimize, AddOptimizer(options_.optimizer, graph));
    INGOT_ASSIGN_OR_RETURN(const Loss loss, AddLoss(options_, graph, description_));
    const Term share = (1.0 / Max(loss.count, 1.0).As(kF64)).As(ElementOf(loss.slope));
    for (const auto [weight, gradient] :
         llvm::zip(weights_, AddGradients(loss.output, loss.slope * share, graph))) {
      graph.Label(weight.name);
      optimize(weight, {graph, gradient});
    }
    return std::move(graph).Finish();
  }

  Result<Graph> Gradients() {
    EntryBuilder graph(training::kGradients, model_.training, table_);
    StartTraining(graph);
    INGOT_ASSIGN_OR_RETURN(const Loss loss, AddLoss(options_, graph, description_));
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
    EntryBuilder graph(training::kApply, context_, table_);
    INGOT_ASSIGN_OR_RETURN(const Optimizer optimize, AddOptimizer(options_.optimizer, graph));
    Term squares(graph, graph.Scalar(kF64, 0));
    for (const Parameter& weight : weights_) {
      const Term sum = graph.Parameter(SumOfGradients(weight));
      squares =
          squares + graph.Cast(graph.Reduce(Fn::kAdd, sum * sum, AxisRange(0, RankOf(sum))), kF64);
    }
    const Term count = graph.Parameter(SumOfCounts());
    const Term share = 1.0 / Max(count, 1.0).As(kF64);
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

  TrainableModel model_;
  const TrainingOptions& options_;
  mlir::MLIRContext& context_;
  manifest::Training description_;
  ParameterTable table_;
  std::vector<Parameter> weights_;
  std::map<std::string, Parameter> variables_;  // The weights and the statistics.
};

}  // namespace

Result<TrainingGraphs> BuildTraining(const std::string& path, const ImportOptions& import,
                                     const TrainingOptions& options, mlir::MLIRContext& context) {
  if (path.ends_with(".mlir")) return BadInput("--loss applies to ONNX files, not to {}", path);
  if (!import.states.empty()) return BadInput("--state cannot be used with --loss");
  INGOT_ASSIGN_OR_RETURN(TrainableModel model,
                         ImportOnnxToTrain(path, import, options.freezing, context));
  return Assembler(std::move(model), options, context).Assemble();
}

}  // namespace ingot
