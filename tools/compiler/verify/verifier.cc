#include "tools/compiler/verify/verifier.h"

#include <algorithm>
#include <iostream>

#include "base/files/temporary_directory.h"
#include "base/text/join.h"
#include "compiler/driver/graph_prefixes.h"
#include "compiler/passes/rewrite.h"
#include "ops/evaluator/interpreter.h"
#include "tools/command/flags.h"
#include "tools/compiler/verify/made_up_inputs.h"
#include "tools/compiler/verify/run_on_ranks.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;
using Tensors = std::vector<Tensor>;

// The second call reads what the first wrote, and the third what the second added to it.
constexpr size_t kSeededCallsWithState = 3;

ElementType CoarsestType(const Graph& graph, Precision precision) {
  // TF32 has as many digits as f16.
  ElementType coarsest = precision == Precision::kF32    ? ElementType::kF64
                         : precision == Precision::kBF16 ? ElementType::kBF16
                                                         : ElementType::kF16;
  // Weights are exact, whatever their type.
  Constants constants;
  graph.module.get().walk([&](GraphOp op) {
    const mlir::Value value = op->getResult(0);
    const bool is_output = llvm::any_of(value.getUsers(), llvm::IsaPred<mlir::func::ReturnOp>);
    if (is_output || !constants.Contains(value)) {
      coarsest = std::ranges::max(coarsest, ElementOf(value), {}, DefaultTolerance);
    }
  });
  return coarsest;
}

// `arguments` are the inputs and the states, in any order, and have been checked by a context.
Result<HostTensors> RunReference(const Graph& graph, const Tensors& arguments) {
  FuncOp predict = graph.predict();
  HostTensors ordered;
  for (const unsigned position : llvm::seq(predict.getNumArguments())) {
    const auto& [name, type, shape, data] =
        *std::ranges::find(arguments, ArgumentName(predict, position), &Tensor::name);
    ordered.emplace_back(type, shape, data.bytes.data(), data.owner);
  }
  Result<HostTensors> results = Interpret(predict, ordered, graph.weights);
  if (!results.ok()) return results.status().At("the reference evaluator");
  return results;
}

Result<Tensors> NextStates(FuncOp predict, const HostTensors& results) {
  Tensors states;
  for (const unsigned position : llvm::seq(predict.getNumArguments())) {
    const std::optional<unsigned> next = NextOf(predict, position);
    if (!next) continue;
    const auto owner = std::make_shared<const HostTensor>(results[*next]);
    Tensor& state =
        states.emplace_back(ArgumentName(predict, position), owner->type(), owner->sizes());
    const SharedBytes data{owner->bytes(), owner};
    INGOT_ASSIGN_OR_RETURN(state.data, data.AlignedTo(ByteSize(state.type)));
  }
  return states;
}

std::optional<Difference> FirstMismatch(const std::vector<Difference>& differences) {
  const auto first = std::ranges::find_if_not(differences, &Difference::matches);
  return first == differences.end() ? std::nullopt : std::optional(*first);
}

class Verifier {
 public:
  Verifier(VerifyOptions options, ModelFile& model, const Graph& graph, Pool& pool)
      : options_(std::move(options)),
        parallel_(std::exchange(options_.compile.parallel, {})),
        model_(model),
        graph_(graph),
        pool_(pool) {}

  Result<VerifyReport> Run() {
    INGOT_ASSIGN_OR_RETURN(const std::unique_ptr<Context> context, Build(graph_));
    const manifest::EntryPoint& entry = context->model().entry_point();
    VerifyReport report{.target = context->model().program().target};
    // Prefixes are compiled for the target that runs, and are not dumped.
    options_.compile.targets = {report.target};
    options_.compile.dump_directory.reset();

    Tensors states;
    std::vector<Tensors> calls;
    HostTensors expected;
    while (report.calls < CountCalls(entry)) {
      const size_t call = report.calls++;
      INGOT_ASSIGN_OR_RETURN(report.inputs, InputsOf(call, entry, states));
      INGOT_ASSIGN_OR_RETURN(const Tensors inputs,
                             WithRandomInputs(report.inputs, context->random()));
      INGOT_ASSIGN_OR_RETURN(const auto actual, Call(*context, inputs));
      if (call == 0) {
        INGOT_ASSIGN_OR_RETURN(states, FreshStates(graph_.predict(), report.inputs));
      }
      llvm::append_range(arguments_.emplace_back(inputs), states);
      calls.push_back(inputs);
      INGOT_ASSIGN_OR_RETURN(expected, RunReference(graph_, arguments_.back()));
      report.outputs = CompareAll(graph_.predict(), actual, expected);
      if (const std::optional<Difference> mismatch = FirstMismatch(report.outputs)) {
        INGOT_ASSIGN_OR_RETURN(const std::optional<Fault> fault, FindFault());
        report.fault = fault.value_or(Fault{.call = call, .difference = *mismatch});
        return report;
      }
      INGOT_ASSIGN_OR_RETURN(states, NextStates(graph_.predict(), expected));
    }
    if (!parallel_.empty()) INGOT_RETURN_IF_ERROR(CheckRanks(calls, expected, report));
    return report;
  }

 private:
  // One device is right by now, so whatever differs here comes of dividing the model.
  Status CheckRanks(const std::vector<Tensors>& calls, const HostTensors& expected,
                    VerifyReport& report) {
    INGOT_ASSIGN_OR_RETURN(const TemporaryDirectory folder, TemporaryDirectory::Create());
    options_.run.bundle = options_.compile.output = folder.PathOf("model.ingot");
    options_.compile.parallel = parallel_;
    INGOT_ASSIGN_OR_RETURN(const CompileReport compiled, Compile(model_, options_.compile, pool_));
    INGOT_ASSIGN_OR_RETURN(const Tensors actual, RunOnRanks(options_.run, calls));
    report.devices = compiled.devices;
    report.outputs = CompareAll(graph_.predict(), Views(actual), expected);
    if (const std::optional<Difference> mismatch = FirstMismatch(report.outputs)) {
      report.fault = Fault{.call = calls.size() - 1, .difference = *mismatch};
    }
    return {};
  }

  bool IsSeeded() const {
    return options_.run.input_archives.empty() && options_.run.named_inputs.empty();
  }

  size_t CountCalls(const manifest::EntryPoint& entry) const {
    if (entry.states.empty()) return 1;
    if (IsSeeded()) return kSeededCallsWithState;
    return std::max<size_t>(options_.run.input_archives.size(), 1);
  }

  Result<Tensors> InputsOf(size_t call, const manifest::EntryPoint& entry,
                           const Tensors& states) const {
    if (IsSeeded()) return SeededInputs(graph_.predict(), entry, states, call);
    RunFlags flags = options_.run;
    if (CountCalls(entry) > 1) flags.input_archives = {options_.run.input_archives[call]};
    return ReadInputs(flags, entry);
  }

  // The bundle is mapped by the time that its file goes.
  Result<std::unique_ptr<Context>> Build(const Graph& graph) {
    INGOT_ASSIGN_OR_RETURN(const TemporaryDirectory folder, TemporaryDirectory::Create());
    options_.run.bundle = options_.compile.output = folder.PathOf("model.ingot");
    INGOT_RETURN_IF_ERROR(Compile(graph, options_.compile, pool_).status());
    return OpenContext(options_.run);
  }

  Result<std::span<const TensorView>> Call(Context& context, const Tensors& inputs) const {
    Result<std::span<const TensorView>> outputs = context.Run(Views(inputs));
    if (outputs.ok() || !IsSeeded()) return outputs;
    return Status(
        outputs.status().code(),
        outputs.status().message() + "; these inputs are seeded, so give real ones with --inputs");
  }

  std::vector<Difference> CompareAll(FuncOp predict, std::span<const TensorView> actual,
                                     const HostTensors& expected) const {
    std::vector<Difference> differences;
    for (const auto [position, reference] : llvm::enumerate(expected)) {
      const auto output =
          std::ranges::find(actual, ResultName(predict, position), &TensorView::name);
      // A state stays in the context.
      if (output != actual.end()) {
        differences.push_back(Compare(*output, reference, options_.tolerance));
      }
    }
    return differences;
  }

  Result<std::optional<Difference>> MismatchAfter(mlir::Operation* last, const Tensors& arguments) {
    const Graph cut = PrefixUpTo(graph_, last);
    if (cut.predict().getNumResults() == 0) return std::nullopt;
    INGOT_ASSIGN_OR_RETURN(const std::unique_ptr<Context> context, Build(cut));
    INGOT_ASSIGN_OR_RETURN(const auto actual, Call(*context, arguments));
    INGOT_ASSIGN_OR_RETURN(const HostTensors expected, RunReference(cut, arguments));
    return FirstMismatch(CompareAll(cut.predict(), actual, expected));
  }

  // A wrong state shows only in a later call, so the search starts from the first.
  Result<std::optional<Fault>> FindFault() {
    const std::vector<mlir::Operation*> ends = NodeEnds(graph_);
    if (ends.empty()) return std::nullopt;
    std::cerr << std::format("ingot: the outputs differ; searching {} nodes\n", ends.size());
    for (const auto [call, arguments] : llvm::enumerate(arguments_)) {
      // The prefixes before `low` are taken to match, and the one at `high` is known not to.
      size_t low = 0;
      size_t high = ends.size() - 1;
      INGOT_ASSIGN_OR_RETURN(std::optional<Difference> known, MismatchAfter(ends[high], arguments));
      if (!known) continue;
      while (low < high) {
        const size_t middle = low + (high - low) / 2;
        INGOT_ASSIGN_OR_RETURN(const auto mismatch, MismatchAfter(ends[middle], arguments));
        if (mismatch) {
          high = middle;
          known = mismatch;
        } else {
          low = middle + 1;
        }
      }
      return Fault{Join(NodeNames(ends[high]->getLoc()), ", "), call, *known};
    }
    return std::nullopt;
  }

  VerifyOptions options_;
  ParallelOptions parallel_;  // Only the last check uses these.
  ModelFile& model_;
  const Graph& graph_;
  Pool& pool_;
  std::vector<Tensors> arguments_;  // Of each call so far: its inputs and the reference's states.
};

}  // namespace

Result<VerifyReport> Verify(ModelFile& model, const VerifyOptions& options, Pool& pool) {
  INGOT_ASSIGN_OR_RETURN(const ImportedModel imported, model.Import(options.compile.import));
  const Graph& graph = imported.inference;
  for (const FuncOp function : RunningFunctions(*graph.module)) RemoveUnused(function);
  // The reference has the same rounded weights, so that only faults show.
  INGOT_RETURN_IF_ERROR(RunPasses(*graph.module, [&](mlir::PassManager& passes) {
    const int64_t bits = options.compile.weight_bits;
    if (bits != 0) passes.addPass(createQuantizeWeights({bits}));
  }));
  VerifyOptions settled = options;
  settled.run.seed = options.run.seed.value_or("0");
  settled.tolerance.coarsest = CoarsestType(graph, options.compile.precision);
  // Activations in int8 have about as many digits as bf16.
  graph.module.get().walk([&](DequantizeOp op) {
    const std::string& given = options.compile.activations;
    if (given.empty() ? op.getRoundsActivations() : given == "int8")
      settled.tolerance.coarsest = ElementType::kBF16;
  });
  return Verifier(std::move(settled), model, graph, pool).Run();
}

}  // namespace ingot
