// Compiles the kernels of a graph in the worker pool. Equal kernels compile once.

#ifndef INGOT_COMPILER_DRIVER_KERNELS_KERNEL_SET_H_
#define INGOT_COMPILER_DRIVER_KERNELS_KERNEL_SET_H_

#include <string>
#include <vector>

#include "compiler/driver/backend.h"
#include "compiler/pool/pool.h"
#include "formats/manifest/manifest.h"
#include "ops/model.h"

namespace ingot {

struct KernelTime {
  std::string label;
  Seconds time;
};

struct KernelSet {
  std::vector<std::string> names;
  std::vector<std::string> objects;
  // Each kernel's position in those lists. One whose result is empty has none.
  llvm::DenseMap<mlir::Operation*, uint32_t> positions;
  std::vector<manifest::Fallback> fallbacks;
  // Of the kernels that were not in the cache.
  std::vector<KernelTime> times;
};

// A kernel on which the pool gives up is split into its operations, which changes `functions`, and
// an operation that still fails is compiled plainly. `strict` makes either an error.
Result<KernelSet> CompileKernels(std::vector<mlir::func::FuncOp> functions, const Backend& backend,
                                 Pool& pool, bool strict);

// Writes the source of each of the set's kernels, for --dump-ir.
Status DumpKernels(const KernelSet& kernels, const Backend& backend, const std::string& directory);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_KERNELS_KERNEL_SET_H_
