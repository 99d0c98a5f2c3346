#include "compiler/driver/kernels/autotune.h"

#include <chrono>
#include <map>

#include "base/option.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "compiler/codegen/cpu/contractions/blocking.h"
#include "compiler/codegen/kernel_source.h"
#include "compiler/codegen/kernel_work.h"
#include "compiler/driver/kernels/kernel_job.h"
#include "compiler/driver/kernels/kernel_request.h"
#include "ops/reads.h"

namespace ingot {
namespace {

// A smaller gain may be noise.
constexpr double kGreatestWinningRatio = 0.97;
// Each worker that times a kernel holds all of its tensors.
constexpr int64_t kMostTimedGibibytes = 1;

struct EqualKernels {
  std::vector<KernelOp> kernels;
  std::vector<cpu::BlockingLimits> candidates;
  int64_t operations = 0;
};

std::vector<EqualKernels> HeaviestFirst(std::span<const mlir::func::FuncOp> functions,
                                        const cpu::Target& target) {
  std::map<std::string, EqualKernels> by_source;
  for (mlir::func::FuncOp function : functions) {
    for (KernelOp kernel : function.getOps<KernelOp>()) {
      if (kernel.getAnchor() != Anchor::kContraction || kernel.IsEmpty()) continue;
      EqualKernels& group = by_source[KernelSource(kernel)];
      group.kernels.push_back(kernel);
      group.operations += Typical(WorkOf(kernel).operations);
    }
  }
  std::vector<EqualKernels> groups;
  for (auto& [source, group] : by_source) {
    group.candidates = cpu::OtherLimitsFor(group.kernels.front(), target);
    if (!group.candidates.empty()) groups.push_back(std::move(group));
  }
  std::ranges::stable_sort(groups, std::greater(), &EqualKernels::operations);
  return groups;
}

bool IsTooLargeToTime(KernelOp kernel) {
  Dim bytes = 0;
  for (const mlir::Value tensor :
       llvm::concat<mlir::Value>(kernel->getOperands(), kernel->getResults())) {
    bytes = bytes + BytesOf(tensor);
  }
  return Typical(bytes) > kMostTimedGibibytes << 30;
}

// A candidate that cannot be timed does not win. If none can be timed, there is no winner.
Result<std::optional<cpu::BlockingLimits>> Winner(const EqualKernels& group,
                                                  std::string_view target, Pool& pool,
                                                  std::vector<std::string>& warnings) {
  std::vector<Job> jobs;
  for (const cpu::BlockingLimits& limits : group.candidates) {
    limits.ImposeOn(group.kernels.front());
    jobs.push_back(KernelJob(group.kernels.front(), RaceRequest(group.kernels.front(), target)));
  }
  INGOT_ASSIGN_OR_RETURN(const std::vector<JobOutcome> outcomes, pool.Run(jobs));
  cpu::BlockingLimits winner;
  double least = kGreatestWinningRatio;
  for (const auto [limits, outcome] : llvm::zip(group.candidates, outcomes)) {
    double ratio = 1;
    if (!outcome.ok() || llvm::StringRef(outcome.result).getAsDouble(ratio)) continue;
    if (ratio < least) std::tie(least, winner) = std::pair(ratio, limits);
  }
  const auto failed = llvm::find_if_not(outcomes, std::mem_fn(&JobOutcome::ok));
  if (failed != outcomes.end() && failed->failure) {
    warnings.push_back(
        std::format("cannot time the {}: {}", jobs.front().label, failed->failure->detail));
  }
  if (llvm::none_of(outcomes, std::mem_fn(&JobOutcome::ok)))
    return std::optional<cpu::BlockingLimits>();
  return std::optional(winner);
}

}  // namespace

Status Autotune(std::span<const mlir::func::FuncOp> functions, std::string_view target,
                Seconds budget, Pool& pool, TuningReport& report,
                std::vector<std::string>& warnings) {
  const std::optional<CpuTarget> cpu = CpuTargetNamed(target);
  std::vector<std::string_view> missing;
  if (cpu) {
    INGOT_ASSIGN_OR_RETURN(missing, MissingCpuFeatures(*cpu));
  }
  if (!cpu || !missing.empty()) {
    warnings.push_back(std::format("{} is not tuned: this processor cannot run it", target));
    return {};
  }

  std::vector<EqualKernels> groups = HeaviestFirst(functions, {*cpu});
  report.tunable += std::ssize(groups);
  const size_t too_large = std::erase_if(
      groups, [](const EqualKernels& group) { return IsTooLargeToTime(group.kernels.front()); });
  if (too_large > 0) {
    warnings.push_back(std::format(
        "left {} untuned, whose tensors take over {} GiB at the planned sizes; if those are "
        "dynamic, name smaller ones with {}",
        FormatCount(too_large, "contraction"), kMostTimedGibibytes, Option("dim NAME=@SIZE")));
  }
  for (const EqualKernels& group : groups) {
    if (report.time >= budget) break;
    const auto start = std::chrono::steady_clock::now();
    INGOT_ASSIGN_OR_RETURN(const auto winner, Winner(group, target, pool, warnings));
    for (const KernelOp kernel : group.kernels)
      winner.value_or(cpu::BlockingLimits()).ImposeOn(kernel);
    if (winner) ++report.tuned;
    if (winner && *winner != cpu::BlockingLimits()) ++report.improved;
    report.time += std::chrono::steady_clock::now() - start;
  }
  return {};
}

}  // namespace ingot
