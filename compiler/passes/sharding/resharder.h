// Builds the operations that take the shares of a tensor from one layout to another.

#ifndef INGOT_COMPILER_PASSES_SHARDING_RESHARDER_H_
#define INGOT_COMPILER_PASSES_SHARDING_RESHARDER_H_

#include <string>

#include "compiler/passes/sharding/route.h"
#include "compiler/passes/sharding/shares.h"
#include "ops/graph_builder.h"

namespace ingot::sharding {

class Resharder {
 public:
  // `cause` is for the collectives to give.
  Resharder(GraphBuilder& graph, Shares& shares, const Mesh& mesh, std::string cause)
      : graph_(graph), shares_(shares), mesh_(mesh), cause_(std::move(cause)) {}

  // `share` is the rank's of a tensor of shape `whole`.
  mlir::Value Follow(std::span<const Move> route, mlir::Value share, Dims whole);
  // Reduces over the ranks that differ in `digits`, and gives each the result.
  mlir::Value Combine(Fn fn, mlir::Value part, const std::vector<DigitId>& digits);
  // The whole tensor, with `fill` in place of what other ranks have.
  mlir::Value Surround(mlir::Value share, Dims whole, const Layout& layout, double fill);

 private:
  mlir::Value Slice(const Move& move, mlir::Value share, Dims whole);
  mlir::Value Permute(const Move& move, mlir::Value share, Dims whole);
  mlir::Value Trade(const Move& move, mlir::Value share, Dims whole);
  mlir::Value Collective(Exchange kind, mlir::Value input, const Shape& result,
                         const std::vector<DigitId>& digits,
                         const std::vector<DigitId>& sources = {});

  GraphBuilder& graph_;
  Shares& shares_;
  const Mesh& mesh_;
  std::string cause_;
};

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_RESHARDER_H_
