#include "compiler/driver/distribution.h"

#include "base/option.h"
#include "base/text/units.h"
#include "compiler/passes/sharding/propagation.h"
#include "compiler/passes/sharding/search.h"

namespace ingot {
namespace {

using manifest::Parameter;
using mlir::func::FuncOp;
using Mode = ParallelOptions::Mode;
using sharding::Layout;

// The search goes by an estimate of memory, which each round corrects by what the last plan took.
constexpr int kMostRounds = 4;
constexpr double kMargin = 0.97;

// The sum of a weight's gradients lies as the optimiser's state for that weight does.
void LayOutGradients(const std::vector<Parameter>& parameters,
                     std::map<unsigned, Layout>& layouts) {
  const auto weight_of = [](const Parameter& parameter) {
    return parameter.in_model() ? parameter.name
                                : parameter.name.substr(parameter.name.find('/') + 1);
  };
  std::map<std::string, Layout> by_weight;
  for (const Parameter::Role role : {Parameter::Role::kWeight, Parameter::Role::kOptimizer}) {
    for (const auto [position, parameter] : llvm::enumerate(parameters)) {
      if (parameter.role == role) by_weight[weight_of(parameter)] = layouts[position];
    }
  }
  for (const auto [position, parameter] : llvm::enumerate(parameters)) {
    if (parameter.role != Parameter::Role::kGradient) continue;
    layouts[position] = parameter.shape.empty() ? Layout() : by_weight.at(weight_of(parameter));
  }
}

}  // namespace

Result<std::unique_ptr<Distribution>> Distribution::Create(const CompileOptions& options,
                                                           const ModelFile* file, bool generates) {
  if (generates && (options.parallel.mode == Mode::kSemiAuto || options.parallel.strategy_output)) {
    return BadInput("a generation bundle always uses tensor parallelism, so it takes no strategy");
  }
  std::unique_ptr<Distribution> distribution(new Distribution(options));
  distribution->strategy_.splits_layers = generates;
  INGOT_RETURN_IF_ERROR(distribution->ReadRequest(file));
  return distribution;
}

Status Distribution::ReadRequest(const ModelFile* file) {
  if (parallel_.strategy_file) {
    INGOT_ASSIGN_OR_RETURN(request_, sharding::ReadStrategyFile(*parallel_.strategy_file));
  }
  for (const std::string& text : parallel_.shards) {
    INGOT_ASSIGN_OR_RETURN(request_.nodes.emplace_back(), sharding::ParseShardFlag(text));
  }
  INGOT_RETURN_IF_ERROR(ChooseMesh());
  if (parallel_.mode != Mode::kSemiAuto || file == nullptr) return {};

  // The model's own annotations come first, so that the user's override them.
  INGOT_ASSIGN_OR_RETURN(const auto annotations, file->Annotations(mesh().ranks()));
  std::map<std::string, sharding::NodeRequest> annotated;
  for (const auto& [node, is_output, position, counts] : annotations) {
    annotated.insert({node, {"the model's sharding annotation", node, {}, {}, false}});
    auto& side = is_output ? annotated[node].outputs : annotated[node].inputs;
    sharding::Slicing& slicing = side[position] = {.lists_all_axes = false};
    for (const auto& [axis, count] : counts) slicing.words[axis] = std::to_string(count);
  }
  const auto nodes = llvm::make_second_range(annotated);
  request_.nodes.insert(request_.nodes.begin(), nodes.begin(), nodes.end());
  return {};
}

Status Distribution::ChooseMesh() {
  const std::optional<Mesh> mesh = parallel_.mesh ? parallel_.mesh : request_.mesh;
  if (mesh && parallel_.devices && mesh->ranks() != *parallel_.devices) {
    return BadInput("{} is {}, and the mesh {} has {}", Option("devices"), *parallel_.devices,
                    mesh->ToString(), mesh->ranks());
  }
  if (!mesh && !parallel_.devices && (parallel_.mode != Mode::kData || parallel_.shard_optimizer)) {
    return BadInput("say how many devices there are, with {} or {}", Option("devices N"),
                    Option("mesh NAME=SIZE,..."));
  }
  strategy_.mesh = mesh.value_or(Mesh({{"ranks", parallel_.devices.value_or(1)}}));
  return {};
}

ImportOptions Distribution::ImportOptionsWithMarks() const {
  ImportOptions options = options_.import;
  options.marks_for_search = is_searched();
  if (parallel_.mode != Mode::kSemiAuto) return options;
  options.marks = [this](const std::string& node) {
    const sharding::NodeRequest* asked = request_.For(node);
    if (asked == nullptr) return Marking::kNone;
    return asked->outputs.empty() ? Marking::kInputs : Marking::kInputsAndOutputs;
  };
  return options;
}

Status Distribution::Settle(const Graph& main, const std::set<std::string>& nodes,
                            const Backend& backend, std::optional<manifest::Training>& training,
                            std::vector<std::string>& warnings) {
  Prepare(main, backend, training);
  subject_.nodes = nodes;
  if (parallel_.mode == Mode::kSemiAuto) {
    INGOT_RETURN_IF_ERROR(sharding::Resolve(request_, subject_, strategy_, warnings));
  }
  if (strategy() != nullptr && !strategy_.splits_layers) {
    const mlir::OwningOpRef<mlir::ModuleOp> copy = subject_.module.clone();
    const auto add = [&](mlir::PassManager& passes) {
      AddPassesBeforeSharding(passes, PipelineOptionsFor(options_, backend));
    };
    INGOT_RETURN_IF_ERROR(RunPasses(*copy, add, options_.strict));
    const auto function = copy.get().lookupSymbol<FuncOp>(kPredictFunction);
    if (is_searched()) {
      INGOT_RETURN_IF_ERROR(SearchWithinMemory(function, training));
    } else {
      Complete(function, training);
    }
    const Dim batch = sharding::Plan(function, mesh()).batch();
    if (parallel_.mode == Mode::kData && batch.range().max < mesh().ranks()) {
      warnings.push_back(
          std::format("the batch, which is the first axis of the first input, is at most {}, so "
                      "some of the {} ranks add nothing; give it more with {} or {}, or try {}",
                      batch.range().max, mesh().ranks(), Option("dim"), Option("shape"),
                      Option("parallel auto")));
    }
  }
  INGOT_RETURN_IF_ERROR(CheckMemory(training));
  if (!parallel_.strategy_output) return {};
  return WriteStrategyFile(*parallel_.strategy_output, sharding::Describe(strategy_, subject_));
}

void Distribution::Prepare(const Graph& main, const Backend& backend,
                           const std::optional<manifest::Training>& training) {
  backend_ = &backend;
  workload_.device = backend.description().costs;
  for (const auto& [name, range] : options_.import.dims) workload_.sizes[name] = range.max;
  strategy_.splits_optimizer_state = parallel_.shard_optimizer;

  subject_.module = *main.module;
  auto function = subject_.module.lookupSymbol<FuncOp>(kPredictFunction);
  for (const auto [position, argument] : llvm::enumerate(function.getArguments())) {
    const std::optional<unsigned> parameter = ParameterOf(function, position);
    if (RankOf(argument) == 0 || (!parameter && NextOf(function, position))) continue;
    subject_.tensors[ArgumentName(function, position)] = {ShapeOf(argument), parameter};
  }
  if (!training) return;
  for (const auto [position, parameter] : llvm::enumerate(training->parameters)) {
    if (!parameter.in_model()) strategy_.optimizer_state.insert(position);
  }
}

Status Distribution::SearchWithinMemory(FuncOp function,
                                        std::optional<manifest::Training>& training) {
  const sharding::Strategy blank = strategy_;
  std::optional<double> budget;
  for (int round = 0; round < kMostRounds; ++round) {
    strategy_ = blank;
    const double estimate = sharding::Search(function, workload_, budget, strategy_).bytes;
    Complete(function, training);
    if (!parallel_.device_memory || (budget && estimate > *budget)) break;
    INGOT_ASSIGN_OR_RETURN(const DeviceMemory memory, Measure(training));
    const uint64_t needed = memory.use.total();
    if (needed <= *parallel_.device_memory) break;
    budget = kMargin * estimate * static_cast<double>(*parallel_.device_memory) /
             static_cast<double>(needed);
  }
  return {};
}

// All entry points share the parameters, so these keep the layouts that they get in the main one.
void Distribution::Complete(FuncOp function, std::optional<manifest::Training>& training) {
  strategy_.batch_sub_axes = sharding::ChooseBatchSubAxes(function, workload_, strategy_);
  if (!training) return;
  sharding::Plan plan(function, mesh());
  sharding::Propagate(plan, strategy_);
  for (const sharding::Plan::NodeId id : plan.ids()) {
    if (!plan[id].parameter) continue;
    strategy_.parameters[*plan[id].parameter] = plan[id].division.LayoutOf(sharding::kResult);
  }
  LayOutGradients(training->parameters, strategy_.parameters);
  for (auto [position, parameter] : llvm::enumerate(training->parameters)) {
    parameter.splits.clear();
    for (const sharding::Split& split : strategy_.parameters[position].splits()) {
      parameter.splits.push_back({static_cast<uint32_t>(split.axis), split.stride.constant(),
                                  split.extent.constant(), split.sub_axis});
    }
  }
}

Result<DeviceMemory> Distribution::Measure(
    const std::optional<manifest::Training>& training) const {
  const mlir::OwningOpRef<mlir::ModuleOp> copy = mlir::ModuleOp(subject_.module).clone();
  PipelineOptions options = PipelineOptionsFor(options_, *backend_);
  options.strategy = strategy();
  INGOT_RETURN_IF_ERROR(RunPipeline(*copy, options));
  return MeasureMemory(*copy, training, mesh(), workload_, *backend_);
}

Status Distribution::CheckMemory(const std::optional<manifest::Training>& training) const {
  if (!parallel_.device_memory) return {};
  INGOT_ASSIGN_OR_RETURN(const DeviceMemory memory, Measure(training));
  if (memory.use.total() <= *parallel_.device_memory) return {};
  return BadInput(
      "the model does not fit {}: on {}, {} needs {}; use more devices or smaller sizes{}",
      Option(std::format("device-memory {}", FormatSize(*parallel_.device_memory))),
      FormatCount(mesh().ranks(), "device"), is_searched() ? "the smallest plan found" : "each",
      memory.Describe(),
      is_searched() || strategy_.splits_layers
          ? ""
          : std::format(", or try {}", Option("parallel auto")));
}

}  // namespace ingot
