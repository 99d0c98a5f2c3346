#include "ops/evaluator/preparation.h"

#include "base/text/units.h"
#include "llvm/ADT/DenseSet.h"
#include "ops/evaluator/evaluator.h"

namespace ingot {
namespace {

// The allowance is fixed, except for a multiple of the stored weights: enough to widen 2 bits
// to 32.
constexpr double kFreeBytes = 0x1p35;
constexpr double kMostGrowth = 16;
// Of one operation. Multiplying two matrices of 4096 by 4096 takes 2^36.
constexpr double kMostSteps = 0x1p38;

double CountBytes(mlir::Value value) {
  return CountStaticElements(value) * static_cast<double>(ByteSize(ElementOf(value)));
}

}  // namespace

Status CheckPreparation(mlir::func::FuncOp prepare) {
  double most_bytes = kFreeBytes;
  for (WeightOp weight : prepare.getOps<WeightOp>()) {
    most_bytes += kMostGrowth * CountBytes(weight);
  }
  const mlir::ValueRange results = prepare.front().getTerminator()->getOperands();
  const llvm::DenseSet<mlir::Value> kept(results.begin(), results.end());
  double kept_bytes = 0;
  for (GraphOp op : prepare.getOps<GraphOp>()) {
    const mlir::Value value = op->getResult(0);
    if (kept.contains(value)) kept_bytes += CountBytes(value);
    if (std::max(kept_bytes, CountBytes(value)) > most_bytes) {
      return AtNodes(BadInput("with {}, the constants to compute pass this model's limit of {}",
                              ToString(TypeOf(value)),
                              FormatSize(static_cast<uint64_t>(std::min(most_bytes, 0x1p62)))),
                     op);
    }
    if (CountSteps(op) > kMostSteps) {
      return AtNodes(BadInput("the constant {} takes more than {:.0f} steps to compute",
                              ToString(TypeOf(value)), kMostSteps),
                     op);
    }
  }
  return {};
}

}  // namespace ingot
