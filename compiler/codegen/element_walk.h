// The walk by which every back end emits the pointwise operations of a kernel.
//
// An emitter asks for the element of a tensor at an index. The walk goes back through the
// operations that define the tensor until it reaches the kernel's operands: a `map` computes from
// its inputs at the same index, and a view only changes the index. A back end supplies the leaves,
// such as a load, and says how to branch. `Val` is its handle on an element, or on a vector of
// them.

#ifndef INGOT_COMPILER_CODEGEN_ELEMENT_WALK_H_
#define INGOT_COMPILER_CODEGEN_ELEMENT_WALK_H_

#include <map>
#include <utility>
#include <vector>

#include "compiler/codegen/access.h"

namespace ingot {

// Remembers what it has emitted, so it must not outlive the loop body or branch that it is made in.
template <typename Val>
class ElementWalk {
 public:
  // Supplies elements that have been computed some other way.
  void Provide(mlir::Value tensor, const Index& index, const Val& elements) {
    emitted_[{tensor.getAsOpaquePointer(), index}] = elements;
  }

 protected:
  using Sources = llvm::ArrayRef<ElementSource>;

  ~ElementWalk() = default;

  // The elements of `tensor` at `index`.
  Val Walk(mlir::Value tensor, const Index& index) {
    const auto known = emitted_.find({tensor.getAsOpaquePointer(), index});
    if (known != emitted_.end()) return known->second;
    const Val elements = WalkOnce(tensor, index);
    Provide(tensor, index, elements);
    return elements;
  }

  // The elements of the first source whose guards all hold, or else `otherwise`.
  Val Choose(Sources sources, const Val& otherwise) {
    if (sources.empty()) return otherwise;
    std::vector<Dim> open;
    for (const Dim& guard : sources.front().guards) {
      if (IsKnownAtMost(guard, -1)) return Choose(sources.drop_front(), otherwise);
      if (!IsKnownAtMost(0, guard)) open.push_back(guard);
    }
    if (open.empty()) return Walk(sources.front().tensor, sources.front().index);
    return Branch(open, sources, otherwise);
  }

  // Takes the elements of `anchor` at `index` through its epilogue as far as `end`. Gives the index
  // and the elements of that.
  std::pair<Index, Val> WalkEpilogue(mlir::Value anchor, const Index& index, const Val& elements,
                                     mlir::Value end) {
    const std::vector<Placement> trace = TraceEpilogue(anchor, index, end);
    llvm::DenseMap<mlir::Value, Val> reached;
    reached[anchor] = Round(elements, ElementOf(anchor));
    for (const auto& [tensor, place] : llvm::drop_begin(trace)) {
      mlir::Operation* op = tensor.getDefiningOp();
      const auto operands = llvm::map_to_vector(op->getOperands(), [&](mlir::Value input) {
        return reached.contains(input) ? reached.at(input) : Walk(input, place);
      });
      auto map = mlir::dyn_cast<MapOp>(op);
      reached[tensor] = map ? Apply(map, operands) : operands.front();
    }
    return {trace.back().index, reached.at(end)};
  }

  // A back end overrides this where it has a shorter way for a group of operations.
  virtual Val WalkMap(MapOp map, const Index& index) {
    const auto walk = [&](mlir::Value input) { return Walk(input, index); };
    return Apply(map, llvm::map_to_vector(map.getInputs(), walk));
  }

  // What a back end supplies.
  virtual Val ZeroOf(ElementType type) = 0;
  virtual Val Scalar(const HostTensor& scalar) = 0;
  virtual Val ValueOf(const Dim& dim) = 0;  // As an i64. It may differ between lanes.
  virtual Val Load(mlir::BlockArgument operand, const Dim& offset) = 0;
  virtual Val Apply(MapOp map, llvm::ArrayRef<Val> operands) = 0;
  virtual Val Round(const Val& elements, ElementType type) = 0;
  virtual Val Gather(GatherOp gather, const Index& index) = 0;
  // Walks the first source where no guard is negative, and chooses among the others elsewhere.
  virtual Val Branch(Dims guards, Sources sources, const Val& otherwise) = 0;

 private:
  Val WalkOnce(mlir::Value tensor, const Index& index) {
    // Only code that never runs asks for an element of an empty tensor.
    if (Product(ShapeOf(tensor)) == 0) return ZeroOf(ElementOf(tensor));
    if (auto operand = mlir::dyn_cast<mlir::BlockArgument>(tensor)) {
      return Load(operand, Linearize(index, ShapeOf(tensor)));
    }
    mlir::Operation* op = tensor.getDefiningOp();
    if (auto map = mlir::dyn_cast<MapOp>(op)) return WalkMap(map, index);
    if (auto move = mlir::dyn_cast<IndexMapOp>(op)) {
      return Choose(move.Sources(index), ZeroOf(ElementOf(tensor)));
    }
    if (auto gather = mlir::dyn_cast<GatherOp>(op)) return Gather(gather, index);
    if (auto dim = mlir::dyn_cast<DimOp>(op)) return ValueOf(dim.getValue()[0]);
    if (mlir::isa<IotaOp>(op)) return ValueOf(index[0]);
    return Scalar(*SplatOf(tensor));
  }

  std::map<std::pair<const void*, Index>, Val> emitted_;
};

}  // namespace ingot

#endif  // INGOT_COMPILER_CODEGEN_ELEMENT_WALK_H_
