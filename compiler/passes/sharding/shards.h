// The shapes of a rank's shards, and their places in the whole.
//
// One program serves all ranks, so what differs among them is a symbol. Kernels take it like any
// other size, and the runtime works it out from the rank's number: see kDerivedAttribute.

#ifndef INGOT_COMPILER_PASSES_SHARDING_SHARDS_H_
#define INGOT_COMPILER_PASSES_SHARDING_SHARDS_H_

#include <map>
#include <string>

#include "compiler/passes/sharding/layout.h"
#include "ops/model.h"

namespace ingot::sharding {

class Shards {
 public:
  // A shard, reshaped so that each place of a split is an axis of its own.
  struct View {
    int64_t AxisOf(const Split& split) const;

    Shape shape;
    std::vector<std::pair<Split, int64_t>> places;
  };

  explicit Shards(const Mesh& mesh) : mesh_(mesh) {}

  Shape ShapeOf(Dims whole, const Layout& layout);
  // The view also has axes for `more`, which need not be in the layout.
  View ViewOf(Dims whole, const Layout& layout, const Splits& more = {});
  // Where the rank's block starts within what the splits before `split` in `layout` leave it.
  Dim StartOf(const Split& split, const Layout& layout);

  // Records the symbols that have been handed out.
  void Declare(mlir::ModuleOp module) const;

 private:
  Dim Coordinate(SubAxisId sub_axis) const;
  // How much of `extent` the splits at its place leave, as an expression and as a symbol.
  Dim Expression(const Dim& extent, const Splits& splits) const;
  Dim SizeOf(const Dim& extent, const Splits& splits);
  Dim Derive(std::string_view what, const Splits& splits, Dim::Range range,
             llvm::function_ref<Dim()> expression);

  const Mesh& mesh_;
  std::map<std::string, Shape> derived_;  // Each symbol and its expression.
};

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_SHARDS_H_
