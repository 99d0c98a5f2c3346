// What cuBLASLt and cuDNN can do after a contraction, and when it pays to fuse no more than that.

#ifndef INGOT_COMPILER_PASSES_FUSION_LIBRARY_EPILOGUE_H_
#define INGOT_COMPILER_PASSES_FUSION_LIBRARY_EPILOGUE_H_

#include <optional>
#include <vector>

#include "compiler/target/description.h"
#include "ops/ops.h"

namespace ingot {

// activation(anchor + bias + residual), with reshapes anywhere. Any part may be absent.
struct LibraryEpilogue {
  // The anchor, and then its epilogue in order.
  std::vector<mlir::Operation*> group;
  // Has an element for each column of the anchor.
  mlir::Value bias;
  // Has one for each of its elements.
  mlir::Value residual;
  // `max` with zero, or `gelu_tanh`.
  std::optional<Fn> activation;
};

LibraryEpilogue FindLibraryEpilogue(mlir::Operation* anchor);

bool IsLibraryType(ElementType type);

// Whether `op` is a contraction on which a library gains more than a further launch costs.
bool LibraryWins(mlir::Operation* op);
// Whether a library may run the kernel, which can then take on no further work.
bool IsForLibrary(KernelOp kernel, const TargetDescription& target);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_FUSION_LIBRARY_EPILOGUE_H_
