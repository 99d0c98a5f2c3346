// The whole way from a model to a bundle.

#ifndef INGOT_COMPILER_DRIVER_COMPILE_H_
#define INGOT_COMPILER_DRIVER_COMPILE_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/driver/kernels/autotune.h"
#include "compiler/driver/kernels/kernel_set.h"
#include "compiler/driver/parallel_options.h"
#include "compiler/frontend/model_file.h"
#include "compiler/generation/decoder.h"
#include "compiler/pool/pool.h"
#include "compiler/training/training.h"

namespace ingot {

struct CompileOptions {
  // The bundle, which appears whole or not at all.
  std::string output;
  ImportOptions import;
  // Makes a training bundle.
  std::optional<TrainingOptions> training;
  // That of the model, if it came in one. A decoder in a folder makes a generation bundle.
  std::optional<ModelFolder> folder;
  GenerationOptions generation;
  ParallelOptions parallel;
  // The bundle holds a program for each, by its full name: "cpu:x86-64-v3", "cuda:sm_90".
  std::vector<std::string> targets;
  Precision precision = Precision::kF32;
  // As in PipelineOptions.
  int64_t weight_bits = 0;
  std::string activations;
  llvm::SmallVector<std::string> typical_sizes;
  bool winograd = true;
  // How long to spend on timing other blockings of CPU kernels, if any.
  std::optional<Seconds> tuning_budget;
  // False leaves one kernel per operation.
  bool optimize = true;
  // Makes a fallback an error, and verifies the graph after each pass.
  bool strict = false;
  // Gets the graph after each pass; with several targets or entry points, in a folder for each.
  std::optional<std::string> dump_directory;
};

// All but the strategy.
inline PipelineOptions PipelineOptionsFor(const CompileOptions& options, const Backend& backend) {
  return {.target = backend.description(),
          .optimize = options.optimize,
          .precision = options.precision,
          .weight_bits = options.weight_bits,
          .activations = options.activations,
          .typical_sizes = options.typical_sizes,
          .winograd = options.winograd,
          .verifies_each_pass = options.strict};
}

struct Phase {
  std::string name;
  Seconds time{};
};

// The phase that the pool's workers carry out.
inline constexpr std::string_view kKernelPhase = "kernels";

struct CompileReport {
  Seconds TimeOf(std::string_view phase) const;
  Seconds TotalTime() const;

  int64_t devices = 1;
  // Over all targets.
  int64_t kernels = 0;
  int64_t unique_kernels = 0;
  std::vector<manifest::Fallback> fallbacks;
  // Of the kernels that were not in the cache, slowest first.
  std::vector<KernelTime> kernel_times;
  TuningReport tuning;
  // In the order in which they first ran.
  std::vector<Phase> phases;
  std::optional<manifest::Generation> generation;
  // Of a training bundle.
  std::vector<manifest::Parameter> parameters;
  std::vector<std::string> warnings;
  std::string note;  // For the summary.
};

// Finds the faults that have nothing to do with the model, which may take long to read.
Status CheckBeforeOpening(const CompileOptions& options);

Result<CompileReport> Compile(ModelFile& model, const CompileOptions& options, Pool& pool);
// The same, for inference on one device, of a graph that is at hand.
Result<CompileReport> Compile(const Graph& graph, const CompileOptions& options, Pool& pool);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_COMPILE_H_
