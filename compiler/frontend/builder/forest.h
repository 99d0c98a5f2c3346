// Decision trees as a model describes them, and their translation into a `forest` operation.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_FOREST_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_FOREST_H_

#include <string>
#include <vector>

#include "compiler/frontend/builder/builder.h"

namespace ingot::frontend {

struct Forest {
  // The position of a split, or else ~ that of a leaf.
  using Place = int64_t;

  // Of a feature against a split's operands. Only the last two may have other than one.
  enum class Test : uint8_t { kAtMost, kLess, kAtLeast, kGreater, kAmong, kNotAmong };

  struct Split {
    int64_t feature = 0;
    Test test = Test::kAtMost;
    llvm::SmallVector<double, 1> operands;
    Place if_true = 0;
    Place if_false = 0;
    bool is_true_of_nan = false;  // kNotAmong is so in any case.
  };

  struct Vote {
    int64_t target;
    double weight;
  };
  using Leaf = llvm::SmallVector<Vote, 1>;

  std::vector<Place> roots;
  std::vector<Split> splits;  // Several may lead to one place.
  std::vector<Leaf> leaves;
  int64_t targets = 1;
};

// For each of the rows, which are f32 or f64, the votes of the leaves that it reaches, combined by
// `fn`. A target with no vote has ForestOp::Identity. `name` starts those of the tables.
Term AddForest(const Forest& forest, Fn fn, Value rows, const std::string& name, Builder& graph);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_FOREST_H_
