#include "compiler/driver/kernels/kernel_set.h"

#include <unordered_map>

#include "base/option.h"
#include "compiler/codegen/kernel_source.h"
#include "compiler/driver/kernels/kernel_job.h"
#include "compiler/driver/kernels/kernel_request.h"
#include "compiler/driver/kernels/reproducer.h"
#include "compiler/driver/kernels/split_fusions.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

namespace ingot {
namespace {

// Kernels that one object file serves.
struct EqualKernels {
  Job job;
  std::vector<KernelOp> kernels;
};

class KernelCompiler {
 public:
  KernelCompiler(std::vector<mlir::func::FuncOp> functions, const Backend& backend, Pool& pool)
      : functions_(std::move(functions)), backend_(backend), pool_(pool) {}

  Result<KernelSet> Run(bool strict) && {
    GroupKernels();
    INGOT_RETURN_IF_ERROR(RunNewJobs());
    if (strict)
      INGOT_RETURN_IF_ERROR(
          CheckForFailure(std::format("{} allows no fallback", Option("strict"))));
    INGOT_RETURN_IF_ERROR(SplitFailures());
    INGOT_RETURN_IF_ERROR(RunNewJobs());
    MakeFailuresPlain();
    INGOT_RETURN_IF_ERROR(RunNewJobs());
    INGOT_RETURN_IF_ERROR(CheckForFailure("it fails even unfused and unoptimised"));

    for (const EqualKernels& group : groups_) {
      for (const KernelOp kernel : group.kernels) set_.positions[kernel] = set_.names.size();
      set_.names.push_back(KernelName(group.job.request));
      set_.objects.push_back(std::move(outcomes_.at(group.job.request).result));
    }
    return std::move(set_);
  }

 private:
  void GroupKernels() {
    groups_.clear();
    std::unordered_map<std::string, size_t> known;
    std::vector<KernelOp> kernels;
    for (auto function : functions_) llvm::append_range(kernels, function.getOps<KernelOp>());
    for (KernelOp kernel : kernels) {
      if (kernel.IsEmpty()) continue;
      const auto [entry, is_new] =
          known.try_emplace(KernelRequest(kernel, backend_.toolchain()), known.size());
      if (is_new) groups_.push_back({.job = KernelJob(kernel, entry->first)});
      groups_[entry->second].kernels.push_back(kernel);
    }
  }

  // No request goes to the pool twice, whatever came of it.
  Status RunNewJobs() {
    std::vector<Job> jobs;
    for (const EqualKernels& group : groups_) {
      if (!outcomes_.contains(group.job.request)) jobs.push_back(group.job);
    }
    INGOT_ASSIGN_OR_RETURN(std::vector<JobOutcome> outcomes, pool_.Run(jobs));
    for (auto [job, outcome] : llvm::zip(jobs, outcomes)) {
      if (outcome.ok() && outcome.attempts > 0) set_.times.push_back({job.label, outcome.time});
      outcomes_.emplace(std::move(job.request), std::move(outcome));
    }
    return {};
  }

  const std::optional<JobFailure>& FailureOf(const EqualKernels& group) const {
    return outcomes_.at(group.job.request).failure;
  }

  Status SplitFailures() {
    llvm::MapVector<mlir::ModuleOp, std::vector<KernelOp>> fusions;
    for (const EqualKernels& group : groups_) {
      if (!FailureOf(group) || !IsFusion(group.kernels.front())) continue;
      RecordFallback(group, "split into one kernel per operation");
      for (const KernelOp kernel : group.kernels) {
        fusions[kernel->getParentOfType<mlir::ModuleOp>()].push_back(kernel);
      }
    }
    if (fusions.empty()) return {};
    for (const auto& [module, kernels] : fusions) {
      INGOT_RETURN_IF_ERROR(SplitFusions(module, kernels, backend_.description()));
    }
    GroupKernels();
    return {};
  }

  void MakeFailuresPlain() {
    for (EqualKernels& group : groups_) {
      if (!FailureOf(group)) continue;
      RecordFallback(group, "compiled without optimisation");
      group.job.request =
          KernelRequest(group.kernels.front(), backend_.toolchain(), /*optimize=*/false);
    }
  }

  void RecordFallback(const EqualKernels& group, const std::string& remedy) {
    manifest::Fallback fallback{.cause = FailureOf(group)->detail, .remedy = remedy};
    llvm::StringSet<> seen;
    for (const KernelOp kernel : group.kernels) {
      for (const std::string& node : NodesOf(kernel)) {
        if (seen.insert(node).second) fallback.nodes.push_back(node);
      }
    }
    set_.fallbacks.push_back(std::move(fallback));
  }

  // Tells the first failure in full, and counts the others.
  Status CheckForFailure(std::string_view why_final) const {
    const auto failed = [&](const EqualKernels& group) { return FailureOf(group).has_value(); };
    const auto first = llvm::find_if(groups_, failed);
    if (first == groups_.end()) return {};
    const JobFailure& failure = *FailureOf(*first);
    std::string message =
        std::format("cannot compile the {} ({}; {}): {}", first->job.label,
                    KernelName(first->job.request), why_final, failure.Describe());
    if (const int64_t others = llvm::count_if(groups_, failed) - 1; others > 0) {
      message += std::format("\n  {} failed too", FormatCount(others, "other kernel"));
    }
    const Result<std::string> reproducer = WriteReproducer(first->job.request);
    message += reproducer.ok() ? "\n  to reproduce: ingot replay " + *reproducer
                               : "\n  " + reproducer.status().message();
    return {failure.code(), message};
  }

  std::vector<mlir::func::FuncOp> functions_;
  const Backend& backend_;
  Pool& pool_;
  std::vector<EqualKernels> groups_;
  std::unordered_map<std::string, JobOutcome> outcomes_;  // By request.
  KernelSet set_;
};

}  // namespace

Result<KernelSet> CompileKernels(std::vector<mlir::func::FuncOp> functions, const Backend& backend,
                                 Pool& pool, bool strict) {
  return KernelCompiler(std::move(functions), backend, pool).Run(strict);
}

Status DumpKernels(const KernelSet& kernels, const Backend& backend, const std::string& directory) {
  std::vector<KernelOp> examples(kernels.names.size());
  for (const auto& [op, position] : kernels.positions) {
    examples[position] = mlir::cast<KernelOp>(op);
  }
  for (const auto [kernel, name] : llvm::zip(examples, kernels.names)) {
    INGOT_RETURN_IF_ERROR(backend.DumpKernel(kernel, name, directory));
  }
  return {};
}

}  // namespace ingot
