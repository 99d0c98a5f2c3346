#include "compiler/driver/compile.h"

#include <algorithm>
#include <chrono>

#include "base/files/file.h"
#include "base/files/file_watch.h"
#include "base/hash.h"
#include "base/version.h"
#include "compiler/driver/distribution.h"
#include "compiler/driver/load_graph.h"
#include "compiler/driver/manifest/entry_point.h"
#include "compiler/driver/run_passes.h"
#include "compiler/driver/weights/preparation.h"
#include "compiler/driver/weights/recipe.h"
#include "compiler/driver/weights/weight_sections.h"
#include "formats/bundle/bundle_writer.h"
#include "formats/manifest/training_abi.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;

Graph Copy(const Graph& graph) { return {mlir::ModuleOp(*graph.module).clone(), graph.weights}; }

// The one that does the most work.
const Graph& MainOf(const std::vector<Graph>& entry_points) {
  const auto step = llvm::find_if(entry_points, [](const Graph& graph) {
    return graph.module.get().getName() == llvm::StringRef(training::kStep);
  });
  return step != entry_points.end() ? *step : entry_points.front();
}

// Leaves out the module's attributes, which hold the model's path.
Digest DigestOf(const Graph& graph) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  for (FuncOp function : graph.module.get().getOps<FuncOp>()) {
    function->print(stream, mlir::OpPrintingFlags().assumeVerified().useLocalScope());
    for (mlir::Operation& op : function.front()) {
      llvm::interleaveComma(NodeNames(op.getLoc()), stream);
    }
  }
  return Hash(text);
}

// Weights stay in these files until the bundle is written.
FileWatch WatchModel(const std::string& path) {
  FileWatch watch;
  watch.Add(path);
  for (const std::string& file : FilesOfWeights(path)) watch.Add(file);
  return watch;
}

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
    const FileWatch model_files = graph == nullptr ? WatchModel(options_.model) : FileWatch();
    mlir::MLIRContext context(mlir::MLIRContext::Threading::DISABLED);
    manifest::Manifest manifest{.producer = std::format("ingot {}", kVersion)};
    INGOT_ASSIGN_OR_RETURN(distribution_, Distribution::Create(options_, context));
    INGOT_ASSIGN_OR_RETURN(TrainingGraphs graphs, Load(graph, context));
    const std::vector<Graph>& entry_points = graphs.entry_points;
    report_.warnings = std::move(graphs.warnings);
    report_.note = std::move(graphs.note);
    manifest.model = DigestOf(MainOf(entry_points)).Hex();
    recipes_ = RecipeWriter(graphs.initializers);
    EndPhase("import");

    if (options_.training) manifest.training = graphs.description;
    INGOT_RETURN_IF_ERROR(distribution_->Settle(MainOf(entry_points), *backends.front(),
                                                manifest.training, report_.warnings));
    if (distribution_->strategy() != nullptr) {
      manifest.mesh = distribution_->mesh().axes();
      report_.devices = distribution_->mesh().ranks();
      EndPhase("plan");
    }
    if (manifest.training) {
      INGOT_RETURN_IF_ERROR(
          WriteTraining(graphs, distribution_->mesh(), *manifest.training, bundle));
      report_.parameters = manifest.training->parameters;
      EndPhase("weights");
    }
    for (const auto [target, backend] : llvm::zip(options_.targets, backends)) {
      INGOT_ASSIGN_OR_RETURN(manifest::Program program,
                             CompileProgram(entry_points, target, *backend, bundle));
      // Targets that differ only in extensions which the model does not use give one program.
      if (std::ranges::count(manifest.programs, program.target, &manifest::Program::target) == 0) {
        manifest.programs.push_back(std::move(program));
      }
    }
    if (!graphs.initializers.empty()) {
      INGOT_ASSIGN_OR_RETURN(const InitializerRoles roles,
                             ReadOnnxRoles(options_.model, options_.training.has_value(), context));
      manifest.initializers = recipes_.Describe(manifest.training, roles);
    }
    INGOT_RETURN_IF_ERROR(model_files.CheckUnchanged());
    INGOT_RETURN_IF_ERROR(bundle.Finish(manifest));
    EndPhase("bundle");
    std::ranges::stable_sort(report_.kernel_times, std::greater(), &KernelTime::time);
    return report_;
  }

 private:
  // For inference there is one entry point, and the initializers of an ONNX file.
  Result<TrainingGraphs> Load(const Graph* graph, mlir::MLIRContext& context) {
    const ImportOptions import = distribution_->ImportOptionsWithMarks();
    if (options_.training)
      return BuildTraining(options_.model, import, *options_.training, context);
    TrainingGraphs graphs;
    INGOT_ASSIGN_OR_RETURN(
        graphs.entry_points.emplace_back(),
        graph != nullptr ? Copy(*graph) : LoadGraph(options_.model, import, context));
    if (graph != nullptr || options_.model.ends_with(".mlir")) return graphs;
    INGOT_ASSIGN_OR_RETURN(graphs.initializers,
                           ReadOnnxInitializers(options_.model, import, context));
    return graphs;
  }

  Result<manifest::Program> CompileProgram(const std::vector<Graph>& entry_points,
                                           const std::string& target, const Backend& backend,
                                           BundleWriter& bundle) {
    std::optional<std::string> dump_directory = options_.dump_directory;
    if (dump_directory && options_.targets.size() > 1) {
      *dump_directory += "/" + target.substr(target.find(':') + 1);
    }
    PassOptions pass_options = PassOptionsFor(options_, backend);
    pass_options.strategy = distribution_->strategy();
    std::vector<Graph> graphs;
    std::vector<FuncOp> functions;
    for (const Graph& entry_point : entry_points) {
      mlir::ModuleOp module = *graphs.emplace_back(Copy(entry_point)).module;
      std::optional<std::string> folder = dump_directory;
      if (folder && entry_points.size() > 1) *folder += "/" + module.getName()->str();
      INGOT_RETURN_IF_ERROR(RunPasses(module, pass_options, folder));
      INGOT_RETURN_IF_ERROR(CheckPreparation(module.lookupSymbol<FuncOp>(kPrepareFunction)));
      llvm::append_range(functions, RunningFunctions(module));
    }
    EndPhase("passes");
    if (options_.tuning_budget) {
      INGOT_RETURN_IF_ERROR(Autotune(functions, target, *options_.tuning_budget, pool_,
                                     report_.tuning, report_.warnings));
      EndPhase("tuning");
    }

    INGOT_ASSIGN_OR_RETURN(const KernelSet kernels,
                           CompileKernels(functions, backend, pool_, options_.strict));
    if (dump_directory) INGOT_RETURN_IF_ERROR(DumpKernels(kernels, backend, *dump_directory));
    report_.kernels += kernels.positions.size();
    report_.unique_kernels += std::ssize(kernels.names);
    llvm::append_range(report_.fallbacks, kernels.fallbacks);
    llvm::append_range(report_.kernel_times, kernels.times);
    EndPhase(kKernelPhase);

    manifest::Program program{.target = backend.LeastTarget(target, functions),
                              .kernels = kernels.names,
                              .fallbacks = kernels.fallbacks};
    INGOT_RETURN_IF_ERROR(backend.AddCode(kernels.objects, bundle, program));
    EndPhase("link");

    for (Graph& graph : graphs) {
      auto& module = graph.module;
      INGOT_ASSIGN_OR_RETURN(const WeightSections weights,
                             WriteWeights(graph, distribution_->mesh(), bundle));
      EndPhase("weights");
      program.entry_points.push_back(DescribeEntryPoint(
          module->lookupSymbol<FuncOp>(kPredictFunction), backend, kernels, weights));
      if (options_.training) program.entry_points.back().name = *module->getName();
      INGOT_RETURN_IF_ERROR(recipes_.Write(graph, program.entry_points.back(), bundle));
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
  std::unique_ptr<Distribution> distribution_;
  RecipeWriter recipes_;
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
