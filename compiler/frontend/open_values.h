// What a graph for training or evaluation leaves open, since it depends on which samples of a step
// a call has. Each such value is an argument of the function, for compiler/training to replace.

#ifndef INGOT_COMPILER_FRONTEND_OPEN_VALUES_H_
#define INGOT_COMPILER_FRONTEND_OPEN_VALUES_H_

#include <vector>

#include "ops/ops.h"

namespace ingot {

struct OpenValues {
  // A batch norm that uses the batch's statistics. Only `count` is an argument.
  struct Normalization {
    mlir::Value mean;
    mlir::Value variance;
    mlir::Value count;  // How many elements each mean is of, as a scalar of its type.
  };

  std::vector<Normalization> normalizations;
  // For each tensor of random numbers, an i64 for each element, of which its number is a hash.
  std::vector<mlir::Value> draws;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_FRONTEND_OPEN_VALUES_H_
