#include "compiler/driver/compile.h"

#include <algorithm>
#include <chrono>

#include "base/files/file.h"
#include "base/hash.h"
#include "base/option.h"
#include "base/version.h"
#include "compiler/driver/callees.h"
#include "compiler/driver/distribution.h"
#include "compiler/driver/ir_dump.h"
#include "compiler/driver/kernels/shared_offsets.h"
#include "compiler/driver/manifest/entry_point.h"
#include "compiler/driver/weights/recipe.h"
#include "compiler/driver/weights/weight_sections.h"
#include "compiler/training/independent_samples.h"
#include "formats/bundle/bundle_writer.h"
#include "formats/manifest/training_abi.h"
#include "ops/evaluator/preparation.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;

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

std::vector<manifest::Property> MetadataOf(const ModelFile& file) {
  const Declaration declared = file.Declared().value_or(Declaration());
  std::vector<manifest::Property> properties;
  for (const auto& [key, value] : declared.metadata) properties.push_back({key, value});
  return properties;
}

void AddDemands(const ImportedModel& model, manifest::Program& program) {
  for (const auto [position, entry] : llvm::enumerate(program.entry_points)) {
    const bool is_alternative = entry.name.starts_with(manifest::kAlternativePrefix);
    const SizeFindings& sizes =
        is_alternative ? model.alternatives[position - 1].sizes : model.sizes;
    for (manifest::Port& port : entry.inputs) {
      const auto found = sizes.demands.find(port.name);
      if (found != sizes.demands.end() && found->second.size() == port.shape.size()) {
        port.demands = found->second;
      }
    }
  }
}

// The general graph is seldom run, so it has no copies and no weights of its own for speed's sake.
PipelineOptions ForGraph(PipelineOptions options, mlir::ModuleOp module) {
  if (module.getName() == llvm::StringRef(manifest::kGeneralEntryPoint)) {
    options.winograd = false;
    options.typical_sizes.clear();
  }
  return options;
}

// Whoever trains a decoder, or names its states, wants its graph as it is.
Result<bool> Generates(const ModelFile* file, const CompileOptions& options) {
  const ImportOptions& import = options.import;
  if (!options.folder || options.training || !import.states.empty() || !HasKvCache(*file)) {
    if (options.generation.empty()) return false;
    return BadInput("{} and {} are for the folder of a decoder with a KV cache, without {} or {}",
                    Option("kv-cache"), Option("context"), Option("state"), Option("loss"));
  }
  if (!import.dims.empty() || !import.shapes.empty() || !import.fed.empty()) {
    return BadInput(
        "a generation bundle has inputs of its own, so it takes no {}, {} or {}; {} "
        "bounds its sequences",
        Option("dim"), Option("shape"), Option("feed"), Option("context"));
  }
  return true;
}

class Compilation {
 public:
  Compilation(const CompileOptions& options, Pool& pool) : options_(options), pool_(pool) {}

  // `file` is null if `graph` is not.
  Result<CompileReport> Run(ModelFile* file, const Graph* graph) {
    std::vector<std::unique_ptr<Backend>> backends;
    for (const std::string& target : options_.targets) {
      INGOT_ASSIGN_OR_RETURN(backends.emplace_back(), Backend::For(target, options_.precision));
    }
    INGOT_ASSIGN_OR_RETURN(BundleWriter bundle, BundleWriter::Create(options_.output));
    manifest::Manifest manifest{.producer = std::format("ingot {}", kVersion)};
    INGOT_ASSIGN_OR_RETURN(const bool generates, Generates(file, options_));
    if (generates) report_.generation.emplace();
    INGOT_ASSIGN_OR_RETURN(distribution_, Distribution::Create(options_, file, generates));
    INGOT_ASSIGN_OR_RETURN(ImportedModel model,
                           file != nullptr ? Import(*file) : ImportedModel{graph->Clone()});
    INGOT_ASSIGN_OR_RETURN(const std::vector<Graph> entry_points, EntryPointsOf(model, manifest));
    manifest.model = DigestOf(MainOf(entry_points)).Hex();
    if (file != nullptr) manifest.metadata = MetadataOf(*file);
    manifest.generation = report_.generation;
    if (options_.folder) {
      for (const auto& [name, text] : options_.folder->files)
        manifest.files.push_back({name, text});
    }
    manifest.has_independent_samples = !manifest.training && HasIndependentSamples(entry_points);
    recipes_ = RecipeWriter(model.initializers);
    for (const auto& [output, labels] : model.labels) {
      manifest.labels.push_back({output, labels.strings, labels.integers});
    }
    EndPhase("import");

    INGOT_RETURN_IF_ERROR(distribution_->Settle(
        MainOf(entry_points), model.nodes, *backends.front(), manifest.training, report_.warnings));
    if (distribution_->strategy() != nullptr) {
      manifest.mesh = distribution_->mesh().axes();
      report_.devices = distribution_->mesh().ranks();
      EndPhase("plan");
    }
    if (manifest.training) {
      INGOT_RETURN_IF_ERROR(
          WriteTraining(model, distribution_->mesh(), *manifest.training, bundle));
      report_.parameters = manifest.training->parameters;
      EndPhase("weights");
    }
    for (const auto [target, backend] : llvm::zip(options_.targets, backends)) {
      INGOT_ASSIGN_OR_RETURN(manifest::Program program,
                             CompileProgram(entry_points, target, *backend, bundle));
      AddDemands(model, program);
      // Targets that differ only in extensions which the model does not use give one program.
      if (std::ranges::count(manifest.programs, program.target, &manifest::Program::target) == 0) {
        manifest.programs.push_back(std::move(program));
      }
    }
    manifest.initializers = recipes_.Describe(manifest.training, model.roles);
    if (file != nullptr) INGOT_RETURN_IF_ERROR(file->CheckUnchanged());
    INGOT_RETURN_IF_ERROR(bundle.Finish(manifest));
    EndPhase("bundle");
    std::ranges::stable_sort(report_.kernel_times, std::greater(), &KernelTime::time);
    return report_;
  }

 private:
  Result<ImportedModel> Import(ModelFile& file) {
    ImportOptions import = distribution_->ImportOptionsWithMarks();
    if (report_.generation) {
      return ImportDecoder(file, *options_.folder, options_.generation, import,
                           *report_.generation);
    }
    // States, parameters and shards belong to one graph.
    if (options_.training || !import.states.empty() || !options_.parallel.empty()) {
      import.size_rule = SizeRule::kAssumeEqual;
    }
    if (!options_.training) return file.Import(import);
    if (!import.states.empty())
      return BadInput("{} cannot be used with {}", Option("state"), Option("loss"));
    if (!import.fed.empty())
      return BadInput("{} cannot be used with {}", Option("feed"), Option("loss"));
    return file.ImportForTraining(import, options_.training->freezing);
  }

  Result<std::vector<Graph>> EntryPointsOf(ImportedModel& model, manifest::Manifest& manifest) {
    report_.warnings = model.warnings;
    if (options_.folder && options_.folder->files.contains("generation_config.json") &&
        !report_.generation && !options_.training && options_.import.states.empty()) {
      report_.note =
          "the model has no KV cache; to generate, export it as text-generation-with-past";
    }
    if (!model.training) {
      std::vector<Graph> graphs;
      graphs.push_back(std::move(model.inference));
      for (StepGraph& alternative : model.alternatives) graphs.push_back(alternative.graph.Clone());
      return graphs;
    }
    INGOT_ASSIGN_OR_RETURN(TrainingGraphs graphs, BuildTraining(model, *options_.training));
    manifest.training = std::move(graphs.description);
    llvm::append_range(report_.warnings, model.training->warnings);
    report_.note = model.training->note;
    return std::move(graphs.entry_points);
  }

  Result<manifest::Program> CompileProgram(const std::vector<Graph>& entry_points,
                                           const std::string& target, const Backend& backend,
                                           BundleWriter& bundle) {
    std::optional<std::string> dump_directory = options_.dump_directory;
    if (dump_directory && options_.targets.size() > 1) {
      *dump_directory += "/" + target.substr(target.find(':') + 1);
    }
    PipelineOptions pipeline = PipelineOptionsFor(options_, backend);
    pipeline.strategy = distribution_->strategy();
    std::vector<Graph> graphs;
    std::vector<FuncOp> functions;
    for (const Graph& entry_point : entry_points) {
      mlir::ModuleOp module = *graphs.emplace_back(entry_point.Clone()).module;
      std::optional<std::string> folder = dump_directory;
      if (folder && module.getName()) *folder += "/" + module.getName()->str();
      const PipelineOptions own = ForGraph(pipeline, module);
      INGOT_RETURN_IF_ERROR(folder ? RunPipelineWithDumps(module, own, *folder)
                                   : RunPipeline(module, own));
      INGOT_RETURN_IF_ERROR(CheckPreparation(module.lookupSymbol<FuncOp>(kPrepareFunction)));
      llvm::append_range(functions, RunningFunctions(module));
    }
    INGOT_RETURN_IF_ERROR(CheckCallees(functions, target));
    EndPhase("passes");
    if (options_.tuning_budget) {
      INGOT_RETURN_IF_ERROR(Autotune(functions, target, *options_.tuning_budget, pool_,
                                     report_.tuning, report_.warnings));
      EndPhase("tuning");
    }

    for (const Graph& graph : graphs) PassOffsetsAsArguments(*graph.module);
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

    WeightWriter weight_writer(distribution_->mesh(), bundle);
    for (Graph& graph : graphs) {
      auto& module = graph.module;
      INGOT_ASSIGN_OR_RETURN(const WeightSections weights, weight_writer.Write(graph));
      EndPhase("weights");
      program.entry_points.push_back(DescribeEntryPoint(
          module->lookupSymbol<FuncOp>(kPredictFunction), backend, kernels, weights));
      if (module->getName()) program.entry_points.back().name = *module->getName();
      INGOT_RETURN_IF_ERROR(recipes_.Write(graph, program.entry_points.back(), bundle));
      EndPhase("bundle");
    }
    RequireCalleeAbi(program);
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

Status CheckBeforeOpening(const CompileOptions& options) {
  for (const std::string& target : options.targets) {
    INGOT_RETURN_IF_ERROR(Backend::For(target).status());
  }
  INGOT_RETURN_IF_ERROR(BundleWriter::Create(options.output).status());
  return options.dump_directory ? CreateDumpDirectory(*options.dump_directory) : Status();
}

Result<CompileReport> Compile(ModelFile& model, const CompileOptions& options, Pool& pool) {
  return Compilation(options, pool).Run(&model, nullptr);
}

Result<CompileReport> Compile(const Graph& graph, const CompileOptions& options, Pool& pool) {
  return Compilation(options, pool).Run(nullptr, &graph);
}

}  // namespace ingot
