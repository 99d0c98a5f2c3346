// One layer's keys or values, as a pool of blocks.

#ifndef INGOT_COMPILER_PASSES_GENERATION_PAGED_CACHE_H_
#define INGOT_COMPILER_PASSES_GENERATION_PAGED_CACHE_H_

#include "ops/graph_builder.h"

namespace ingot {

// Where the tokens of a run go, and what they read.
struct Pages {
  Dim pool_blocks;
  mlir::Value table;   // i64[entries]
  mlir::Value blocks;  // i64[tokens], as the next is: each token's block, and its place in that.
  mlir::Value slots;
};

// A new argument of the function, and its next value.
struct PoolUpdate {
  mlir::Value pool;
  mlir::Value next;
};

struct PagedCache {
  // The caches of all sequences end to end, in the shape and the type of `grown` otherwise.
  mlir::Value contents;
  // The elements, and for integers their scales.
  llvm::SmallVector<PoolUpdate> pools;
};

// `grown` appends one token to a state, and `fresh` is what it appends for each token of the run.
PagedCache BuildPagedCache(ConcatOp grown, mlir::Value fresh, ElementType stored,
                           const Pages& pages, GraphBuilder& graph);

}  // namespace ingot

#endif  // INGOT_COMPILER_PASSES_GENERATION_PAGED_CACHE_H_
