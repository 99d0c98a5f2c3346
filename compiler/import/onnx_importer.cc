#include "compiler/import/onnx_importer.h"

#include <filesystem>
#include <set>
#include <tuple>
#include <utility>

#include "base/join.h"
#include "compiler/import/expansion.h"
#include "compiler/import/graph_importer.h"
#include "compiler/import/rejection.h"
#include "compiler/import/signature.h"
#include "compiler/import/skeleton.h"
#include "compiler/import/state_pairs.h"
#include "compiler/import/trainable.h"
#include "formats/random_abi.h"

namespace ingot {
namespace onnx {
namespace {

// Real models settle in two or three. What is left after these is checked at run time.
constexpr int kMostLearningPasses = 16;

// What the graph is for.
struct Purpose {
  Behaviour::Mode mode = Behaviour::Mode::kAsWritten;
  Trainable trainable;
};

Shape ShapeOfInput(const FedInput& input, const DimSolver& solver, Builder& graph) {
  Shape shape;
  for (const auto& dim : input.dims) {
    if (const auto* size = std::get_if<int64_t>(&dim)) {
      shape.emplace_back(*size);
      continue;
    }
    // A symbol that has been solved for hands its bounds on to its solution.
    const auto& symbol = std::get<std::string>(dim);
    const auto [min, max] = solver.BoundsOf(symbol);
    shape.push_back(solver.ValueOf(symbol));
    graph.RequireAtMost(min, shape.back());
    if (max != kDefaultDimBound) graph.RequireAtMost(shape.back(), max);
  }
  CheckShape(shape);
  return shape;
}

std::map<std::string_view, Value> AddInputs(const Signature& signature, const Weights& bound,
                                            const DimSolver& solver, Builder& graph) {
  std::map<std::string_view, Value> inputs;
  for (const FedInput& input : signature.fed) {
    graph.setLoc(mlir::NameLoc::get(graph.getStringAttr(input.name)));
    try {
      const auto type =
          TensorType::get(graph.getContext(), input.type, ShapeOfInput(input, solver, graph));
      inputs[input.name] = graph.getBlock()->addArgument(type, graph.getLoc());
    } catch (const Rejection& rejection) {
      Reject("input '{}': {}", input.name, rejection.what());
    }
  }
  for (const auto& [name, tensor] : bound) {
    graph.setLoc(mlir::NameLoc::get(graph.getStringAttr(name)));
    inputs[name] = graph.Stored(name, tensor);
  }
  return inputs;
}

// Keeps what training changes from being taken for a constant, however small it is.
void AddTrainable(const Model& model, const Trainable& trainable, Weights& weights,
                  std::map<std::string_view, Value>& inputs, Builder& graph) {
  for (const std::string& name :
       llvm::concat<const std::string>(trainable.weights, trainable.statistics)) {
    const HostTensor& tensor = *model.graph.initializers.at(name);
    weights.emplace(name, tensor);
    graph.setLoc(mlir::NameLoc::get(graph.getStringAttr(name)));
    inputs[name] =
        graph.Weight(name, tensor.type(), {tensor.sizes().begin(), tensor.sizes().end()});
  }
}

// A training step has one seed for all nodes.
void AddRandomInputs(const Signature& signature, mlir::func::FuncOp function,
                     Behaviour& behaviour) {
  for (const FedInput& input : signature.fed) {
    if (IsRandomInput(input.name)) Reject("input '{}' has a reserved name; rename it", input.name);
  }
  const auto type = TensorType::get(function.getContext(), ElementType::kI64, Shape());
  behaviour.seed = function.front().addArgument(type, function.getLoc());
  behaviour.call_number = behaviour.mode == Behaviour::Mode::kTraining
                              ? behaviour.seed
                              : function.front().addArgument(type, function.getLoc());
}

// Names the random inputs, and removes those that an inference graph does not use.
void FinishRandomInputs(mlir::func::FuncOp function, const Behaviour& behaviour) {
  const auto finish = [&](Value input, std::string_view name) {
    const unsigned position = mlir::cast<mlir::BlockArgument>(input).getArgNumber();
    if (input.use_empty() && behaviour.mode != Behaviour::Mode::kTraining) {
      std::ignore = function.eraseArgument(position);
    } else {
      function.setArgAttr(position, kNameAttribute,
                          mlir::StringAttr::get(function.getContext(), name));
    }
  };
  if (behaviour.call_number != behaviour.seed) finish(behaviour.call_number, kCallNumberInput);
  finish(behaviour.seed, kSeedInput);
}

// Returns `outputs` from the function, each name once, and records the names of both its ends.
void Finish(mlir::func::FuncOp function, const Signature& signature,
            const std::vector<NamedValue>& outputs, Builder& graph) {
  const auto named = [&](std::string_view name) {
    return graph.getDictionaryAttr(graph.getNamedAttr(kNameAttribute, graph.getStringAttr(name)));
  };
  std::vector<mlir::DictionaryAttr> arguments;
  for (const FedInput& input : signature.fed) arguments.push_back(named(input.name));
  arguments.resize(function.front().getNumArguments(), graph.getDictionaryAttr({}));
  std::vector<mlir::DictionaryAttr> results;
  Values returned;
  std::set<std::string_view> seen;
  for (const auto& [name, output] : outputs) {
    if (!seen.insert(name).second) continue;
    results.push_back(named(name));
    returned.push_back(output);
  }
  graph.setLoc(function.getLoc());
  graph.create<mlir::func::ReturnOp>(returned);
  UpdateType(function);
  function.setAllArgAttrs(arguments);
  function.setAllResultAttrs(results);
  if (!signature.frozen.empty()) {
    const std::vector<llvm::StringRef> frozen(signature.frozen.begin(), signature.frozen.end());
    function->setAttr(kFrozenAttribute, graph.getStrArrayAttr(frozen));
  }
}

Graph ImportOnce(const Model& model, const Signature& signature, const ImportOptions& options,
                 const Purpose& purpose, DimSolver& solver, mlir::MLIRContext& context) {
  Graph result{mlir::ModuleOp::create(mlir::UnknownLoc::get(&context))};
  Builder graph(context, solver, result.weights);
  graph.setInsertionPointToEnd(result.module->getBody());
  auto function = graph.create<mlir::func::FuncOp>(kPredictFunction, graph.getFunctionType({}, {}));
  graph.setInsertionPointToEnd(function.addEntryBlock());
  auto inputs = AddInputs(signature, options.bound, solver, graph);
  for (const auto& [name, input] : inputs) {
    if (NamesState(name, options.states)) graph.MarkState(input);
  }
  AddTrainable(model, purpose.trainable, result.weights, inputs, graph);
  Behaviour& behaviour = graph.behaviour();
  behaviour.mode = purpose.mode;
  AddRandomInputs(signature, function, behaviour);
  if (purpose.mode == Behaviour::Mode::kTraining) {
    for (const std::string& name : purpose.trainable.statistics) {
      behaviour.statistics[inputs.at(name)] = inputs.at(name);
    }
  }
  std::vector<NamedValue> outputs = ImportGraph(model, options, inputs, graph);
  for (const std::string& name : purpose.trainable.statistics) {
    if (const Value next = behaviour.statistics.lookup(inputs.at(name))) {
      outputs.push_back({"next " + name, next});
    }
  }
  Finish(function, signature, outputs, graph);
  FinishRandomInputs(function, behaviour);
  PairStates(function, options.states);
  return result;
}

Graph Import(const Model& model, const ImportOptions& options, const Purpose& purpose,
             mlir::MLIRContext& context) {
  CheckExpansion(model);
  DimSolver solver;
  const Signature signature = ReadSignature(model.graph, options, solver);
  for (int pass = 0;; ++pass) {
    if (pass == kMostLearningPasses) solver.StopLearning();
    solver.StartPass();
    const int64_t known = solver.discoveries();
    try {
      Graph graph = ImportOnce(model, signature, options, purpose, solver, context);
      if (solver.discoveries() == known) return graph;
    } catch (const Rejection&) {
      // The failure may be due to sizes that have gone stale.
      if (solver.discoveries() != known) continue;
      // This comes last so that an operator in a branch that is not taken does no harm.
      CheckOperators(model);
      throw;
    }
  }
}

Weights InitializersOf(const Model& model, const ImportOptions& options) {
  Weights initializers;
  for (const auto& [name, tensor] : model.graph.initializers) {
    if (!tensor.ok() || tensor->narrow != nullptr) continue;
    const auto bound = options.bound.find(name);
    initializers.emplace(name, bound != options.bound.end() ? bound->second : HostTensor(*tensor));
  }
  return initializers;
}

std::vector<OnnxSlices> FindSlices(const Model& model, int64_t devices) {
  const auto counts = llvm::make_second_range(model.configurations);
  if (!counts.empty() && !llvm::is_contained(counts, devices)) {
    Reject("the model's sharding annotations are for {} devices, not {}", Join(counts, " or "),
           devices);
  }
  const auto chosen =
      llvm::find_if(model.configurations, [&](const auto& each) { return each.second == devices; });
  std::vector<OnnxSlices> found;
  for (const NodeDef& node : model.graph.nodes) {
    const auto tensors =
        llvm::to_vector(llvm::concat<const std::string_view>(node.inputs, node.outputs));
    for (const auto& [configuration, tensor, slices] : node.slices) {
      if (!model.configurations.contains(configuration)) {
        Reject("node '{}' names the device configuration '{}', which the model lacks", node.name,
               configuration);
      }
      if (configuration != chosen->first) continue;
      const auto* place = llvm::find(tensors, tensor);
      if (place == tensors.end()) {
        Reject("node '{}' shards '{}', which is none of its tensors", node.name, tensor);
      }
      const int64_t past_inputs = place - tensors.begin() - std::ssize(node.inputs);
      const bool is_output = past_inputs >= 0;
      found.push_back({std::string(node.name), is_output,
                       is_output ? past_inputs : place - tensors.begin(), slices});
    }
  }
  return found;
}

// Turns what `import` throws into a status.
template <typename Import>
auto Guarded(const std::string& path, mlir::MLIRContext& context, Import import)
    -> Result<std::invoke_result_t<Import, const Model&>> {
  LoadGraphDialects(context);
  try {
    return import(ReadModel(path));
  } catch (const Rejection& rejection) {
    return BadInput("{}", rejection.what());
  } catch (const std::exception& error) {
    return Failed("cannot import '{}': {}", path, error.what());
  }
}

}  // namespace
}  // namespace onnx

Result<Graph> ImportOnnx(const std::string& path, const ImportOptions& options,
                         mlir::MLIRContext& context) {
  return onnx::Guarded(path, context, [&](const onnx::Model& model) {
    Graph graph = onnx::Import(model, options, {}, context);
    const std::string source = std::filesystem::absolute(path);
    (*graph.module)->setAttr(kSourceAttribute, mlir::StringAttr::get(&context, source));
    return graph;
  });
}

Result<Weights> ReadOnnxInitializers(const std::string& path, const ImportOptions& options,
                                     mlir::MLIRContext& context) {
  return onnx::Guarded(path, context, [&](const onnx::Model& model) {
    return onnx::InitializersOf(model, options);
  });
}

Result<std::vector<OnnxSlices>> ReadOnnxSlices(const std::string& path, int64_t devices,
                                               mlir::MLIRContext& context) {
  return onnx::Guarded(path, context,
                       [&](const onnx::Model& model) { return onnx::FindSlices(model, devices); });
}

Result<TrainableModel> ImportOnnxToTrain(const std::string& path, const ImportOptions& options,
                                         const Freezing& freezing, mlir::MLIRContext& context) {
  return onnx::Guarded(path, context, [&](const onnx::Model& model) {
    using enum onnx::Behaviour::Mode;
    onnx::Trainable trainable = onnx::FindTrainable(model.graph, freezing);
    for (const auto& [name, tensor] : options.bound) {
      trainable.weights.erase(name);
      trainable.statistics.erase(name);
    }
    TrainableModel result{
        .inference = onnx::Import(model, options, {kInference, trainable}, context),
        .training = onnx::Import(model, options, {kTraining, trainable}, context),
        .initializers = onnx::InitializersOf(model, options),
        .weights = trainable.weights,
        .statistics = trainable.statistics,
        .warnings = trainable.warnings};
    onnx::Skeleton skeleton = onnx::MakeSkeleton(model, result.initializers, options.bound);
    result.skeleton = std::move(skeleton.file);
    result.remainder = std::move(skeleton.remainder);
    return result;
  });
}

}  // namespace ingot
