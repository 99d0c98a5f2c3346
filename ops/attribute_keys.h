// The name and the type of each attribute that may stand on a module, a function or an operation.
// The verifier refuses any other name that starts with "ingot.", and a value of another type.

#ifndef INGOT_OPS_ATTRIBUTE_KEYS_H_
#define INGOT_OPS_ATTRIBUTE_KEYS_H_

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "ops/ops.h"

namespace ingot {

// The getters give null where the attribute is absent.
template <typename Attr>
struct AttributeKey {
  Attr Of(mlir::Operation* op) const { return op->getAttrOfType<Attr>(name); }
  Attr OfArgument(mlir::func::FuncOp function, unsigned position) const {
    return function.getArgAttrOfType<Attr>(position, name);
  }
  Attr OfResult(mlir::func::FuncOp function, unsigned position) const {
    return function.getResultAttrOfType<Attr>(position, name);
  }

  void Set(mlir::Operation* op, Attr value) const { op->setAttr(name, value); }
  void SetOnArgument(mlir::func::FuncOp function, unsigned position, Attr value) const {
    function.setArgAttr(position, name, value);
  }
  void SetOnResult(mlir::func::FuncOp function, unsigned position, Attr value) const {
    function.setResultAttr(position, name, value);
  }

  llvm::StringLiteral name;
};

// On a module.

// The ONNX or safetensors file that holds the weights.
inline constexpr AttributeKey<mlir::StringAttr> kSourceAttribute{"ingot.source"};
// The names of the weights whose values a front end has built into the graph, as it does with the
// scales of a resize. Neither training nor other weights may change those.
inline constexpr AttributeKey<mlir::DictionaryAttr> kCompiledInAttribute{"ingot.compiled_in"};
// A DimsAttr for each symbol that sharding adds: the symbol, and its value in terms of the others.
inline constexpr AttributeKey<mlir::ArrayAttr> kDerivedAttribute{"ingot.derived"};
// In a bundle's copy of @prepare: the data of small tensors, by name.
inline constexpr AttributeKey<mlir::DictionaryAttr> kTablesAttribute{"ingot.tables"};

// On @predict.

// The names of the model's inputs that became constants.
inline constexpr AttributeKey<mlir::ArrayAttr> kFrozenAttribute{"ingot.frozen"};
// After sharding, a LayoutNoteAttr for each input, weight, node and output.
inline constexpr AttributeKey<mlir::ArrayAttr> kLayoutsAttribute{"ingot.layouts"};

// On a copy of @predict that is specialised for some sizes. It runs in place of @predict if none of
// these is negative, and no earlier copy runs.
inline constexpr AttributeKey<DimsAttr> kGuardAttribute{"ingot.guard"};

// On an argument or a result.

// Its name in the model.
inline constexpr AttributeKey<mlir::StringAttr> kNameAttribute{"ingot.name"};
// The position of the result that takes an argument's place in the next call. In @predict such an
// argument is a state, and the caller sees neither it nor that result.
inline constexpr AttributeKey<mlir::IntegerAttr> kNextAttribute{"ingot.next"};
// An argument's position among a training bundle's parameters. It is neither an input nor a state:
// its next value, if it has one, is seen by every entry point.
inline constexpr AttributeKey<mlir::IntegerAttr> kParameterAttribute{"ingot.parameter"};
// On a state that is a pool of a paged KV cache. A call writes only what no earlier call has left
// for it, so one that fails has nothing to undo.
inline constexpr AttributeKey<mlir::UnitAttr> kPoolAttribute{"ingot.pool"};
// Says that the tensor is one rank's shard.
inline constexpr AttributeKey<ShardingAttr> kShardingAttribute{"ingot.sharding"};

// On an operation.

// The memory plan: a BufferAttr for each result of a kernel or a collective that is not tied.
// Launches and buffers are each numbered in order.
inline constexpr AttributeKey<mlir::ArrayAttr> kBuffersAttribute{"ingot.buffers"};
// On a branch or a loop: the buffers that lie below all the memory of its functions.
inline constexpr AttributeKey<mlir::DenseI64ArrayAttr> kAboveAttribute{"ingot.above"};
inline constexpr AttributeKey<BlockingAttr> kBlockingAttribute{"ingot.blocking"};
// On a `select` between a contraction and zero, whose condition is the same all along the last axis
// and whose readers ignore the zeros. A kernel that ends in it may leave those rows unwritten.
inline constexpr AttributeKey<mlir::UnitAttr> kOnDemandAttribute{"on_demand"};
// On a `dequantize` that stays in the kernel of the matmul that reads it, so that its weight stays
// small.
inline constexpr AttributeKey<mlir::UnitAttr> kWidensAttribute{"widens"};
// On an `attention` whose keys and values are those of many sequences, end to end. They are looked
// up in pages, each sequence starts at a chunk of those, and the rows of a sequence are neighbours.
inline constexpr AttributeKey<mlir::UnitAttr> kPagedAttribute{"paged"};
inline constexpr int64_t kPageKeys = 64;
inline constexpr int64_t kPagesPerChunk = 4;

}  // namespace ingot

#endif  // INGOT_OPS_ATTRIBUTE_KEYS_H_
