// Chooses the blocking of CPU kernels by timing candidates in the worker pool.

#ifndef INGOT_COMPILER_DRIVER_KERNELS_AUTOTUNE_H_
#define INGOT_COMPILER_DRIVER_KERNELS_AUTOTUNE_H_

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/pool/pool.h"
#include "ops/model.h"

namespace ingot {

// Counts of distinct kernels.
struct TuningReport {
  int64_t tunable = 0;
  int64_t tuned = 0;
  int64_t improved = 0;
  Seconds time{};
};

// Takes the kernels with the most work first, and starts on none once `report` has used up
// `budget`. Each timing is a job, which the pool's cache keeps: another compile goes on where this
// one ended.
Status Autotune(std::span<const mlir::func::FuncOp> functions, std::string_view target,
                Seconds budget, Pool& pool, TuningReport& report,
                std::vector<std::string>& warnings);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_KERNELS_AUTOTUNE_H_
