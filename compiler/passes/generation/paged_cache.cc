// A pool of values is [blocks, heads, slots, features]. One of keys is [blocks, heads, features,
// slots], so that a vector holds one feature of neighbouring keys. An attention can then multiply
// both where they lie.

#include "compiler/passes/generation/paged_cache.h"

#include "ops/attribute_keys.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

bool ServesAsKeys(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [&](mlir::Operation* user) {
    if (auto attention = mlir::dyn_cast<AttentionOp>(user)) return attention.keys() == tensor;
    return (IsView(user) || mlir::isa<MapOp>(user)) && ServesAsKeys(user->getResult(0));
  });
}

class PoolBuilder {
 public:
  PoolBuilder(const Pages& pages, bool is_transposed, GraphBuilder& graph)
      : pages_(pages), is_transposed_(is_transposed), graph_(graph) {}

  // Writes [tokens, heads, features] to a new pool, and reads [heads, keys, features] from that.
  Term Store(Value fresh, llvm::SmallVector<PoolUpdate>& pools) {
    const Dim heads = ShapeOf(fresh)[1];
    const Dim features = ShapeOf(fresh)[2];
    Shape shape = {pages_.pool_blocks, heads, kPageKeys, features};
    if (is_transposed_) std::swap(shape[2], shape[3]);
    const Value pool = graph_.getBlock()->addArgument(WithShape(fresh, shape), graph_.getLoc());
    const Value next = graph_.Scatter(std::nullopt, pool, Places(ShapeOf(fresh)), fresh, 0);
    pools.push_back({pool, next});

    const Value blocks = graph_.Transpose(graph_.Gather(next, {pages_.table}, 0),
                                          is_transposed_ ? Sizes{1, 0, 3, 2} : Sizes{1, 0, 2, 3});
    return {graph_, graph_.Reshape(blocks, {heads, ShapeOf(blocks)[1] * kPageKeys, features})};
  }

 private:
  llvm::SmallVector<Value> Places(Dims fresh) {
    const Shape lookups = Join({fresh.first(is_transposed_ ? 3 : 2)});
    const auto along = [&](size_t axis, Value vector) {
      Shape shape(lookups.size(), 1);
      shape[axis] = lookups[axis];
      return graph_.Broadcast(graph_.Reshape(vector, shape), lookups);
    };
    llvm::SmallVector<Value> places = {along(0, pages_.blocks)};
    for (size_t axis = 1; axis < lookups.size(); ++axis) {
      places.push_back(along(axis, graph_.Iota(lookups[axis])));
    }
    places.push_back(along(0, pages_.slots));
    return places;
  }

  const Pages& pages_;
  bool is_transposed_;
  GraphBuilder& graph_;
};

}  // namespace

PagedCache BuildPagedCache(ConcatOp grown, Value fresh, ElementType stored, const Pages& pages,
                           GraphBuilder& graph) {
  Shape shape = ShapeOf(grown);
  const size_t axis = grown.getAxis();
  const Term rows(graph, graph.Reshape(fresh, {ShapeOf(fresh)[0], Product(Dims(shape).first(axis)),
                                               Product(Dims(shape).subspan(axis + 1))}));
  PoolBuilder builder(pages, ServesAsKeys(grown), graph);
  PagedCache cache;
  if (stored == kI8) {
    // Each head of each token has a scale.
    const Term wide = rows.As(kF32);
    const Term scales = Term(graph, graph.ReduceInPlace(Fn::kMax, Abs(wide), {2})) / 127.0;
    const Term integers = builder.Store((wide / scales).Apply(Fn::kRound).As(kI8), cache.pools);
    cache.contents = integers.As(kF32) * builder.Store(scales, cache.pools);
  } else {
    cache.contents = builder.Store(rows.As(stored), cache.pools);
  }
  shape[axis] = ShapeOf(cache.contents)[1];
  cache.contents = graph.Reshape(graph.Cast(cache.contents, ElementOf(grown)), shape);
  return cache;
}

}  // namespace ingot
