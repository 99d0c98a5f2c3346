#include "compiler/driver/compile.h"

#include <algorithm>
#include <chrono>

#include "base/file.h"
#include "base/version.h"
#include "compiler/driver/entry_point.h"
#include "compiler/driver/load_graph.h"
#include "compiler/driver/preparation.h"
#include "compiler/driver/run_passes.h"
#include "formats/bundle_writer.h"
#include "ops/evaluator.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;

// Runs @prepare. One weight at a time is in memory, and they lie in the order in which steps read
// them.
Result<WeightSections> WriteWeights(FuncOp prepare, const Weights& weights, BundleWriter& bundle) {
  WeightSections sections;
  llvm::DenseMap<mlir::Value, manifest::SectionId> written;
  const Evaluator evaluator(weights);
  for (const auto [i, value] : llvm::enumerate(prepare.front().getTerminator()->getOperands())) {
    if (!written.contains(value)) {
      INGOT_ASSIGN_OR_RETURN(const HostTensor tensor, evaluator.Evaluate(value));
      INGOT_ASSIGN_OR_RETURN(written[value], bundle.AddSection(tensor.bytes()));
    }
    sections[ResultName(prepare, i)] = written.at(value);
  }
  return sections;
}

Result<manifest::Training> WriteTraining(const TrainingGraphs& training, BundleWriter& bundle) {
  manifest::Training description = training.description;
  for (manifest::Parameter& parameter : description.parameters) {
    if (!parameter.in_model()) continue;
    INGOT_ASSIGN_OR_RETURN(parameter.initial,
                           bundle.AddSection(training.initializers.at(parameter.name).bytes()));
  }
  if (!training.skeleton) return description;
  INGOT_ASSIGN_OR_RETURN(description.onnx.emplace_back(),
                         bundle.AddSection(AsBytes(*training.skeleton)));
  return description;
}

Graph Copy(const Graph& graph) { return {mlir::ModuleOp(*graph.module).clone(), graph.weights}; }

class Compilation {
 public:
  Compilation(const CompileOptions& options, Pool& pool) : options_(options), pool_(pool) {}

  // Reads the model unless a `graph` is given.
  Result<CompileReport> Run(const Graph* graph) {
    std::vector<std::unique_ptr<Backend>> backends;
    for (const std::string& target : options_.targets) {
      INGOT_ASSIGN_OR_RETURN(backends.emplace_back(), Backend::For(target, options_.precision));
    }
    INGOT_ASSIGN_OR_RETURN(BundleWriter bundle, BundleWriter::Create(options_.output));
    if (options_.dump_directory) {
      INGOT_RETURN_IF_ERROR(CreateDumpDirectory(*options_.dump_directory));
    }
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    manifest::Manifest manifest{.producer = std::format("ingot {}", kVersion)};
    std::vector<Graph> entry_points;
    if (graph != nullptr) {
      entry_points.push_back(Copy(*graph));
    } else if (options_.training) {
      INGOT_ASSIGN_OR_RETURN(TrainingGraphs training, BuildTraining(options_.model, options_.import,
                                                                    *options_.training, context));
      INGOT_ASSIGN_OR_RETURN(manifest.training, WriteTraining(training, bundle));
      report_.parameters = manifest.training->parameters;
      report_.warnings = std::move(training.warnings);
      entry_points = std::move(training.entry_points);
    } else {
      INGOT_ASSIGN_OR_RETURN(entry_points.emplace_back(),
                             LoadGraph(options_.model, options_.import, context));
    }
    EndPhase("import");
    for (const auto [target, backend] : llvm::zip(options_.targets, backends)) {
      INGOT_ASSIGN_OR_RETURN(manifest.programs.emplace_back(),
                             CompileProgram(entry_points, target, *backend, bundle));
    }
    INGOT_RETURN_IF_ERROR(bundle.Finish(manifest));
    EndPhase("bundle");
    std::ranges::stable_sort(report_.kernel_times, std::greater(), &KernelTime::time);
    return report_;
  }

 private:
  Result<manifest::Program> CompileProgram(const std::vector<Graph>& entry_points,
                                           const std::string& target, const Backend& backend,
                                           BundleWriter& bundle) {
    std::optional<std::string> dump_directory = options_.dump_directory;
    if (dump_directory && options_.targets.size() > 1) {
      *dump_directory += "/" + target.substr(target.find(':') + 1);
    }
    std::vector<Graph> graphs;
    std::vector<FuncOp> functions;
    for (const Graph& entry_point : entry_points) {
      mlir::ModuleOp module = *graphs.emplace_back(Copy(entry_point)).module;
      std::optional<std::string> folder = dump_directory;
      if (folder && entry_points.size() > 1) *folder += "/" + module.getName()->str();
      INGOT_RETURN_IF_ERROR(RunPasses(module, backend.pass_options(options_.optimize), folder));
      INGOT_RETURN_IF_ERROR(CheckPreparation(module.lookupSymbol<FuncOp>(kPrepareFunction)));
      llvm::append_range(functions, RunningFunctions(module));
    }
    EndPhase("passes");

    INGOT_ASSIGN_OR_RETURN(const KernelSet kernels,
                           CompileKernels(functions, backend, pool_, options_.strict));
    if (dump_directory) INGOT_RETURN_IF_ERROR(DumpKernels(kernels, backend, *dump_directory));
    report_.kernels += kernels.positions.size();
    report_.unique_kernels += std::ssize(kernels.names);
    llvm::append_range(report_.fallbacks, kernels.fallbacks);
    llvm::append_range(report_.kernel_times, kernels.times);
    EndPhase(kKernelPhase);

    manifest::Program program{
        .target = target, .kernels = kernels.names, .fallbacks = kernels.fallbacks};
    INGOT_RETURN_IF_ERROR(backend.AddCode(kernels.objects, bundle, program));
    EndPhase("link");

    for (auto& [module, stored] : graphs) {
      INGOT_ASSIGN_OR_RETURN(
          const WeightSections weights,
          WriteWeights(module->lookupSymbol<FuncOp>(kPrepareFunction), stored, bundle));
      EndPhase("weights");
      program.entry_points.push_back(DescribeEntryPoint(
          module->lookupSymbol<FuncOp>(kPredictFunction), backend, kernels, weights));
      if (options_.training) program.entry_points.back().name = *module->getName();
      EndPhase("bundle");
    }
    return program;
  }

  // Charges the time since the last call to `name`.
  void EndPhase(std::string_view name) {
    auto phase = std::ranges::find(report_.phases, name, &Phase::name);
    if (phase == report_.phases.end()) phase = report_.phases.insert(phase, {std::string(name)});
    const auto now = std::chrono::steady_clock::now();
    phase->time += now - std::exchange(phase_start_, now);
  }

  const CompileOptions& options_;
  Pool& pool_;
  CompileReport report_;
  std::chrono::steady_clock::time_point phase_start_ = std::chrono::steady_clock::now();
};

}  // namespace

Seconds CompileReport::TimeOf(std::string_view phase) const {
  const auto found = std::ranges::find(phases, phase, &Phase::name);
  return found == phases.end() ? Seconds() : found->time;
}

Seconds CompileReport::TotalTime() const {
  Seconds total{};
  for (const Phase& phase : phases) total += phase.time;
  return total;
}

Result<CompileReport> Compile(const CompileOptions& options, Pool& pool) {
  return Compilation(options, pool).Run(nullptr);
}

Result<CompileReport> Compile(const Graph& graph, const CompileOptions& options, Pool& pool) {
  return Compilation(options, pool).Run(&graph);
}

}  // namespace ingot
