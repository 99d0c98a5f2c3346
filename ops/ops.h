// The graph dialect. The .td files beside this one document each operation.

#ifndef INGOT_OPS_OPS_H_
#define INGOT_OPS_OPS_H_

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/shapes/dim_shape.h"
#include "base/shapes/element_type.h"
#include "base/status.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "ops/contractions/window.h"
#include "ops/evaluator/host_tensor.h"
#include "ops/sharding_rule.h"

namespace ingot {

class GraphBuilder;

using SymbolValues = std::map<std::string, int64_t>;

// What an operation may read as it evaluates itself.
struct Evaluation {
  std::vector<HostTensor> operands;
  const SymbolValues& symbols;
  const Weights& weights;

  const HostTensor& operator[](size_t position) const { return operands[position]; }
  Sizes Resolve(Dims dims) const;
};

// A place from which an element may come, if no guard is negative.
struct ElementSource {
  mlir::Value tensor;
  Index index;
  std::vector<Dim> guards;
};

mlir::LogicalResult VerifyResultType(mlir::Operation* op);

// MLIR finds the hash of a type's parameters under this name.
inline llvm::hash_code hash_value(const Dim& dim) { return dim.Hash(); }  // NOLINT(*-naming)
inline llvm::hash_code hash_value(const Shape& shape) {                   // NOLINT(*-naming)
  return llvm::hash_combine_range(shape.begin(), shape.end());
}

}  // namespace ingot

// clang-format off
#include "ops/dialect.h.inc"
#include "ops/enums.h.inc"
#define GET_TYPEDEF_CLASSES
#include "ops/types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "ops/attributes.h.inc"
#include "ops/interfaces.h.inc"
#define GET_OP_CLASSES
#include "ops/ops.h.inc"
// clang-format on

namespace ingot {

inline TensorType TypeOf(mlir::Value value) { return mlir::cast<TensorType>(value.getType()); }
inline const Shape& ShapeOf(mlir::Value value) { return TypeOf(value).shape(); }
inline ElementType ElementOf(mlir::Value value) { return TypeOf(value).element(); }
inline int64_t RankOf(mlir::Value value) { return std::ssize(ShapeOf(value)); }
inline Dim BytesOf(mlir::Value value) {
  return Product(ShapeOf(value)) * ByteSize(ElementOf(value));
}

// A symbol whose name starts with this stands for something that the rank alone decides, such as
// the size of its shard of a weight. Whatever depends on no others can be prepared for each rank.
inline constexpr std::string_view kRankPrefix = "#";
bool IsStaticOnRank(Dims dims);

// The type of `value` with another shape.
TensorType WithShape(mlir::Value value, Shape shape);
// "f32[batch, 3]"
std::string ToString(TensorType type);

// The names of the model's nodes that a location records, each once.
std::vector<std::string> NodeNames(mlir::Location location);

// The same status, with the nodes of `op` before the message of an error.
Status AtNodes(const Status& status, mlir::Operation* op);

// The operation that defines `value` if it is a `map` of `fn`, and otherwise null.
MapOp DefiningMap(mlir::Value value, Fn fn);
// The scalar that every element of `value` equals, if a constant says so.
std::optional<HostTensor> SplatOf(mlir::Value value);
// Whether the operation is a `broadcast`, `reshape`, `transpose`, `slice` or `windows`.
bool IsView(mlir::Operation* op);

// The element type of the result of a `dot` or a `conv`, if those of its operands allow one.
std::optional<ElementType> ElementOfContraction(mlir::Operation* op);

// `fn` of floats, before rounding, or of integers of `type`. Not for casts and `select`.
double ApplyFn(Fn fn, ElementType type, double a, double b);
int64_t ApplyFn(Fn fn, ElementType type, int64_t a, int64_t b);
// Replaces each of `a` by `fn` of it and its fellow in `b`, in a loop that is vectorised.
void ApplyFn(Fn fn, ElementType type, std::span<double> a, std::span<const double> b);
void ApplyFn(Fn fn, ElementType type, std::span<int64_t> a, std::span<const int64_t> b);
// The scalar from which a reduction by `fn` starts.
HostTensor IdentityOf(Fn fn, ElementType type);
// Refuses a function that cannot reduce elements of `type`.
Status CheckReduction(Fn fn, ElementType type);

// Calls `visit` with a double if `type` is a float, and otherwise with an int64_t.
template <typename Visitor>
void VisitArithmetic(ElementType type, Visitor visit) {
  IsFloat(type) ? visit(double{}) : visit(int64_t{});
}

}  // namespace ingot

#endif  // INGOT_OPS_OPS_H_
