#include "compiler/driver/kernels/kernel_job.h"

#include "base/text/join.h"
#include "compiler/codegen/kernel_source.h"

namespace ingot {
namespace {

// Register blocks make for far more code than plain loops do.
double CompileCost(KernelOp kernel) {
  const auto operations = static_cast<double>(kernel.getBody()->getOperations().size());
  const Anchor anchor = kernel.getAnchor();
  if (anchor == Anchor::kAttention) return 100 + operations;
  return anchor == Anchor::kContraction || anchor == Anchor::kWindow ? 30 + operations : operations;
}

}  // namespace

Job KernelJob(KernelOp kernel, std::string request) {
  return {.label = std::format("{} kernel of {}", stringifyAnchor(kernel.getAnchor()).str(),
                               QuoteFirstFew(NodesOf(kernel))),
          .request = std::move(request),
          .cost = CompileCost(kernel)};
}

}  // namespace ingot
