// Products of whole numbers may be held in floats. Nothing may then round them another way.

#ifndef INGOT_COMPILER_PASSES_PRECISION_EXACT_SUMS_H_
#define INGOT_COMPILER_PASSES_PRECISION_EXACT_SUMS_H_

#include "ops/ops.h"

namespace ingot {

// Whether `sums` are cast to integers, perhaps after they are moved, or added up among ranks.
inline bool MustBeExact(mlir::Value sums) {
  return llvm::any_of(sums.getUsers(), [](mlir::Operation* user) {
    if (mlir::isa<IndexMapOp, MarkOp, CollectiveOp, AwaitOp>(user)) {
      return llvm::any_of(user->getResults(), MustBeExact);
    }
    auto map = mlir::dyn_cast<MapOp>(user);
    return map && map.getFn() == Fn::kCast && !IsFloat(ElementOf(map));
  });
}

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_PRECISION_EXACT_SUMS_H_
