#include "compiler/frontend/builder/graph_import.h"

#include <exception>

#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/builder/state_pairs.h"
#include "formats/manifest/random_abi.h"

namespace ingot::frontend {
namespace {

// Real models settle in two or three. What is left after these is checked at run time.
constexpr int kMostLearningPasses = 16;

Shape ShapeOfInput(const FedInput& input, DimSolver& solver, Builder& graph) {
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
    const manifest::SizeDemand demand = solver.DemandOn(symbol);
    const auto require = [&](const Dim& less, const Dim& more, const std::string& node) {
      if (!solver.AssumeAtMost(less, more, node)) graph.RequireAtMost(less, more);
    };
    require(min, shape.back(), demand.least);
    if (max != kDefaultDimBound) require(shape.back(), max, demand.most);
  }
  CheckShape(shape);
  return shape;
}

Value Fill(FilledInput input, ElementType type, const DimSolver& solver, Builder& graph) {
  const auto solved = [&](const Dim::Atom& symbol) { return solver.ValueOf(symbol.name); };
  for (Dim& size : input.shape) size = size.Substitute(solved);
  return graph.Broadcast(graph.Cast(graph.DimValue(input.value.Substitute(solved)), type),
                         input.shape);
}

GraphInputs AddInputs(const Signature& signature, const ImportOptions& options, DimSolver& solver,
                      Builder& graph) {
  GraphInputs inputs;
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
  for (const auto& [name, type] : signature.filled) {
    graph.setLoc(mlir::NameLoc::get(graph.getStringAttr(name)));
    inputs[name] = Fill(options.filled.at(std::string(name)), type, solver, graph);
  }
  for (const auto& [name, tensor] : options.bound) {
    graph.setLoc(mlir::NameLoc::get(graph.getStringAttr(name)));
    inputs[name] = graph.Stored(name, tensor);
  }
  return inputs;
}

// Keeps what may change from being taken for a constant, however small it is.
void AddVariables(const GraphSource& source, const std::set<std::string>& names, Weights& weights,
                  GraphInputs& inputs, Builder& graph) {
  for (const std::string& name : names) {
    if (inputs.contains(name)) continue;
    const HostTensor tensor = source.initializer(name);
    weights.emplace(name, tensor);
    graph.setLoc(mlir::NameLoc::get(graph.getStringAttr(name)));
    inputs[name] =
        graph.Weight(name, tensor.type(), {tensor.sizes().begin(), tensor.sizes().end()});
  }
}

void AddRandomInputs(const Signature& signature, mlir::func::FuncOp function,
                     Behaviour& behaviour) {
  for (const FedInput& input : signature.fed) {
    if (IsRandomInput(input.name)) Reject("input '{}' has a reserved name; rename it", input.name);
  }
  const auto type = TensorType::get(function.getContext(), ElementType::kI64, Shape());
  behaviour.seed = function.front().addArgument(type, function.getLoc());
  behaviour.call_number =
      behaviour.open ? behaviour.seed : function.front().addArgument(type, function.getLoc());
}

// Names the random inputs, and removes those that an inference graph does not use.
void FinishRandomInputs(mlir::func::FuncOp function, const Behaviour& behaviour) {
  const auto finish = [&](Value input, std::string_view name) {
    const unsigned position = mlir::cast<mlir::BlockArgument>(input).getArgNumber();
    if (input.use_empty() && !behaviour.open) {
      std::ignore = function.eraseArgument(position);
    } else {
      kNameAttribute.SetOnArgument(function, position,
                                   mlir::StringAttr::get(function.getContext(), name));
    }
  };
  if (behaviour.call_number != behaviour.seed) finish(behaviour.call_number, kCallNumberInput);
  finish(behaviour.seed, kSeedInput);
}

// Returns `outputs` from the function, each name once, and records the names of both its ends.
void Finish(mlir::func::FuncOp function, const Signature& signature,
            const std::vector<NamedValue>& outputs, Builder& graph) {
  std::vector<mlir::DictionaryAttr> arguments;
  for (const FedInput& input : signature.fed)
    arguments.push_back(PortNamed(input.name, graph.getContext()));
  arguments.resize(function.front().getNumArguments(), graph.getDictionaryAttr({}));
  std::vector<mlir::DictionaryAttr> results;
  Values returned;
  std::set<std::string_view> seen;
  for (const auto& [name, output] : outputs) {
    if (!seen.insert(name).second) continue;
    results.push_back(PortNamed(name, graph.getContext()));
    returned.push_back(output);
  }
  graph.setLoc(function.getLoc());
  graph.create<mlir::func::ReturnOp>(returned);
  UpdateType(function);
  function.setAllArgAttrs(arguments);
  function.setAllResultAttrs(results);
  if (!signature.frozen.empty()) {
    const std::vector<llvm::StringRef> frozen(signature.frozen.begin(), signature.frozen.end());
    kFrozenAttribute.Set(function, graph.getStrArrayAttr(frozen));
  }
}

// What the nodes have made of one dynamic axis, whose own symbol is `symbol`.
manifest::SizeDemand DemandOn(const std::string& symbol, const Signature& signature,
                              const DimSolver& solver) {
  manifest::SizeDemand demand = solver.DemandOn(symbol);
  const Dim size = solver.ValueOf(symbol);
  if (size.is_constant() && demand.equal.empty()) {
    demand.equal = demand.most.empty() ? demand.least : demand.most;
  }
  if (const Dim::Atom* root = size.AsSymbol()) {
    demand.least = solver.DemandOn(root->name).least;
    demand.most = solver.DemandOn(root->name).most;
    if (signature.labels.contains(root->name)) demand.label = signature.labels.at(root->name);
  }
  return demand;
}

void AddDemands(const Signature& signature, const DimSolver& solver, SizeFindings& findings) {
  std::set<std::string> seen;
  for (const FedInput& input : signature.fed) {
    std::vector<manifest::SizeDemand> demands(input.dims.size());
    for (const auto [axis, dim] : llvm::enumerate(input.dims)) {
      const auto* symbol = std::get_if<std::string>(&dim);
      if (symbol == nullptr) continue;
      demands[axis] = DemandOn(*symbol, signature, solver);
      const Dim size = solver.ValueOf(*symbol);
      if (!size.is_constant() || demands[axis].equal.empty() || !seen.insert(*symbol).second)
        continue;
      findings.pins.push_back(
          std::format("axis {} of input '{}' is declared dynamic, but node '{}' needs it to be {}",
                      axis, input.name, demands[axis].equal, size.constant()));
    }
    if (demands != decltype(demands)(demands.size()))
      findings.demands[std::string(input.name)] = demands;
  }
}

StepGraph BuildOnce(const GraphSource& source, const ImportOptions& options, const Purpose& purpose,
                    DimSolver& solver, SizeFindings& findings, mlir::MLIRContext& context) {
  const Signature& signature = source.signature;
  Graph result{mlir::ModuleOp::create(mlir::UnknownLoc::get(&context))};
  Builder graph(context, solver, result.weights, options, findings);
  graph.setInsertionPointToEnd(result.module->getBody());
  auto function = graph.create<mlir::func::FuncOp>(kPredictFunction, graph.getFunctionType({}, {}));
  graph.setInsertionPointToEnd(function.addEntryBlock());
  auto inputs = AddInputs(signature, options, solver, graph);
  for (const auto& [name, input] : inputs) {
    if (NamesState(name, options.states)) graph.MarkState(input);
  }
  AddVariables(source, purpose.variables, result.weights, inputs, graph);
  Behaviour& behaviour = graph.behaviour();
  behaviour.mode = purpose.mode;
  behaviour.has_unbiased_variance = purpose.has_unbiased_variance;
  if (purpose.has_loss) behaviour.open.emplace();
  AddRandomInputs(signature, function, behaviour);
  for (const std::string& name : purpose.statistics) {
    behaviour.statistics[inputs.at(name)] = inputs.at(name);
  }
  std::vector<NamedValue> outputs = source.expand_nodes(inputs, graph);
  for (const std::string& name : purpose.statistics) {
    outputs.push_back({"next " + name, behaviour.statistics.at(inputs.at(name))});
  }
  Finish(function, signature, outputs, graph);
  FinishRandomInputs(function, behaviour);
  PairStates(function, options.states);
  return {std::move(result), behaviour.open.value_or(OpenValues())};
}

}  // namespace

StepGraph BuildGraph(const GraphSource& source, const ImportOptions& options,
                     const Purpose& purpose, DimSolver& solver, ImportContext& context) {
  SizeFindings findings{.has_doubtful_sizes = source.signature.shares_symbols};
  std::exception_ptr first_failure;
  for (int pass = 0;; ++pass) {
    findings.not_ones.clear();
    // What an assumption has taught the solver stays, but a broadcast may prove needless.
    if (options.size_rule == SizeRule::kGeneral) findings.has_doubtful_sizes = false;
    if (pass == kMostLearningPasses) solver.StopLearning();
    solver.StartPass();
    const int64_t known = solver.discoveries();
    try {
      StepGraph built = BuildOnce(source, options, purpose, solver, findings, context.mlir);
      const bool lacks_marks = context.marks.Learn(*built.graph.module);
      if (solver.discoveries() != known || lacks_marks) continue;
      AddDemands(source.signature, solver, findings);
      built.sizes = std::move(findings);
      return built;
    } catch (const Rejection&) {
      // The failure may be due to sizes that have gone stale.
      if (solver.discoveries() != known) continue;
      if (!first_failure) first_failure = std::current_exception();
      if (!solver.RetractGuess()) std::rethrow_exception(first_failure);
    }
  }
}

}  // namespace ingot::frontend
