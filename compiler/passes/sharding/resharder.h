// Builds the operations that take the shards of a tensor from one layout to another.

#ifndef INGOT_COMPILER_PASSES_SHARDING_RESHARDER_H_
#define INGOT_COMPILER_PASSES_SHARDING_RESHARDER_H_

#include <string>

#include "compiler/passes/sharding/route.h"
#include "compiler/passes/sharding/shards.h"
#include "ops/graph_builder.h"

namespace ingot::sharding {

class Resharder {
 public:
  // `sends_halves` is as the target has it, and `cause` is for the collectives to give.
  Resharder(GraphBuilder& graph, Shards& shards, const Mesh& mesh, bool sends_halves,
            std::string cause)
      : graph_(graph),
        shards_(shards),
        mesh_(mesh),
        sends_halves_(sends_halves),
        cause_(std::move(cause)) {}

  // `shard` is the rank's of a tensor of shape `whole`.
  mlir::Value Follow(std::span<const Move> route, mlir::Value shard, Dims whole);
  // Reduces over the ranks that differ in `sub_axes`, and gives each the result.
  mlir::Value Combine(Fn fn, mlir::Value part, const std::vector<SubAxisId>& sub_axes);
  // The whole tensor, with `fill` in place of what other ranks have.
  mlir::Value Surround(mlir::Value shard, Dims whole, const Layout& layout, double fill);

 private:
  mlir::Value Slice(const Move& move, mlir::Value shard, Dims whole);
  mlir::Value Permute(const Move& move, mlir::Value shard, Dims whole);
  mlir::Value Trade(const Move& move, mlir::Value shard, Dims whole);
  mlir::Value SumOfHalves(Exchange kind, mlir::Value input, const Shape& result,
                          const std::vector<SubAxisId>& sub_axes);
  mlir::Value Collective(Exchange kind, mlir::Value input, const Shape& result,
                         const std::vector<SubAxisId>& sub_axes,
                         const std::vector<SubAxisId>& sources = {});

  GraphBuilder& graph_;
  Shards& shards_;
  const Mesh& mesh_;
  bool sends_halves_;
  std::string cause_;
};

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_RESHARDER_H_
