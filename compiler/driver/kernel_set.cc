#include "compiler/driver/kernel_set.h"

#include <unordered_map>

#include "base/join.h"
#include "compiler/codegen/kernel_source.h"
#include "compiler/driver/kernel_request.h"

namespace ingot {
namespace {

std::string Label(KernelOp kernel) {
  return std::format("{} kernel of '{}'", stringifyAnchor(kernel.getAnchor()).str(), Join(NodesOf(kernel), "', '"));
}

// Register blocks make for far more code than plain loops do.
double CompileCost(KernelOp kernel) {
  const auto operations = static_cast<double>(kernel.getBody()->getOperations().size());
  const Anchor anchor = kernel.getAnchor();
  if (anchor == Anchor::kAttention) return 100 + operations;
  return anchor == Anchor::kContraction || anchor == Anchor::kWindow ? 30 + operations : operations;
}

}  // namespace

Result<KernelSet> CompileKernels(mlir::func::FuncOp function, const cpu::Target& target, Pool& pool) {
  KernelSet set;
  std::vector<Job> jobs;
  std::unordered_map<std::string, uint32_t> known;
  for (KernelOp kernel : function.getOps<KernelOp>()) {
    if (BytesOf(kernel) == 0) continue;
    const auto [entry, is_new] = known.try_emplace(KernelRequest(kernel, target), jobs.size());
    if (is_new) jobs.push_back({Label(kernel), entry->first, CompileCost(kernel)});
    set.positions[kernel] = entry->second;
  }
  INGOT_ASSIGN_OR_RETURN(std::vector<JobOutcome> outcomes, pool.Run(jobs));
  for (auto [job, outcome] : llvm::zip(jobs, outcomes)) {
    if (!outcome.ok()) return Failed("cannot compile the {}: {}", job.label, outcome.failure->Describe());
    set.names.push_back(KernelName(job.request));
    set.objects.push_back(std::move(outcome.result));
  }
  return set;
}

}  // namespace ingot
