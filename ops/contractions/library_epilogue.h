// What cuBLASLt and cuDNN can do after a contraction.

#ifndef INGOT_OPS_CONTRACTIONS_LIBRARY_EPILOGUE_H_
#define INGOT_OPS_CONTRACTIONS_LIBRARY_EPILOGUE_H_

#include <optional>
#include <vector>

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

// From this many rows on, a quantised matrix is widened for a library. With fewer, the time goes
// to reading the matrix, which is least where it is widened in registers.
inline constexpr int64_t kFewestRowsToWiden = 65;

// Whether they have the element types of a contraction.
bool HasLibraryTypes(mlir::Operation* contraction);

}  // namespace ingot

#endif  // INGOT_OPS_CONTRACTIONS_LIBRARY_EPILOGUE_H_
