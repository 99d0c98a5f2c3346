// Finds the work after an anchor that can be done on each of its elements while that is in a
// register.

#ifndef INGOT_COMPILER_PASSES_FUSION_EPILOGUE_H_
#define INGOT_COMPILER_PASSES_FUSION_EPILOGUE_H_

#include <string>
#include <vector>

#include "compiler/passes/fusion/outline.h"
#include "compiler/target/description.h"

namespace ingot {

struct Epilogue {
  // The anchor, and then its epilogue in order. Only the last has users outside the group.
  std::vector<mlir::Operation*> group;
  // Why it goes no further.
  std::string stop;
};

Epilogue FindEpilogue(mlir::Operation* anchor, const Order& order, const TargetDescription& target);

// Whether it makes floats of bytes, by a cast and steps with scalars.
bool WidensBytes(mlir::Operation* op);

// Whether `anchor` computes its image by the element walk, and so may widen it as it reads.
bool MayWidenImage(mlir::Operation* anchor);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_FUSION_EPILOGUE_H_
