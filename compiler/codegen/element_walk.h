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
#include "ops/reads.h"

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

  // The elements of each tensor in `trace`, from those of the anchor that it starts with.
  llvm::DenseMap<mlir::Value, Val> WalkEpilogue(llvm::ArrayRef<Placement> trace,
                                                const Val& elements) {
    const mlir::Value anchor = trace.front().tensor;
    llvm::DenseMap<mlir::Value, Val> reached;
    reached[anchor] = Round(elements, HeldAs(anchor));
    for (const auto& [tensor, place] : llvm::drop_begin(trace)) {
      mlir::Operation* op = tensor.getDefiningOp();
      const auto operands = llvm::map_to_vector(op->getOperands(), [&](mlir::Value input) {
        return reached.contains(input) ? reached.at(input) : Walk(input, place);
      });
      auto map = mlir::dyn_cast<MapOp>(op);
      reached[tensor] =
          map ? Apply(map.getFn(), ElementOf(map.getInputs().back()), HeldAs(tensor), operands)
              : operands.front();
    }
    return reached;
  }

  // Elements for a result of the kernel, and their index in it.
  struct Written {
    unsigned result;
    Index index;
    Val elements;
  };

  // Takes the elements of `anchor` at `index` through its epilogue, and computes those of any
  // result that goes along with them. Nothing is stored until all is loaded, so a result may be
  // tied.
  std::vector<Written> WalkResults(KernelOp kernel, mlir::Value anchor, const Index& index,
                                   const Val& elements) {
    const std::vector<Placement> trace = TraceEpilogue(anchor, index);
    const llvm::DenseMap<mlir::Value, Val> reached = WalkEpilogue(trace, elements);
    std::vector<Written> written;
    for (const auto [result, yielded] : llvm::enumerate(kernel.Yielded())) {
      const mlir::Value tensor = kernel.Computed(result);
      const auto placed = std::ranges::find(trace, tensor, &Placement::tensor);
      if (placed == trace.end() && AnchorsOf(kernel).size() > 1)
        continue;  // It is another anchor's.
      Index place =
          placed != trace.end() ? placed->index : Reindex(index, ShapeOf(anchor), ShapeOf(tensor));
      const Val value = placed != trace.end() ? reached.at(tensor) : Walk(tensor, place);
      if (tensor != yielded) {
        for (auto [position, start] :
             llvm::zip(place, yielded.template getDefiningOp<InsertOp>().getStarts())) {
          position = position + start;
        }
      }
      written.push_back({static_cast<unsigned>(result), place, value});
    }
    return written;
  }

  // The type to which a tensor of an epilogue is rounded on its way. A back end may keep it wider.
  virtual ElementType HeldAs(mlir::Value tensor) { return ElementOf(tensor); }

  // The codes of a `dequantize` for its elements at `index`, as f32.
  virtual Val Codes(DequantizeOp op, const Index& index) {
    using enum ElementType;
    const auto integer = [&](const Dim& value) {
      return Apply(Fn::kCast, kI64, kI32, {ValueOf(value)});
    };
    const int64_t bits = 8 / op.codes_per_byte();
    const Val shifted = Apply(
        Fn::kShiftRight, kI32, kI32,
        {WalkAs(kI32, op.Reads(index)[0]), integer(Mod(index.back(), op.codes_per_byte()) * bits)});
    return Apply(Fn::kCast, kI32, kF32,
                 {Apply(Fn::kAnd, kI32, kI32, {shifted, integer((1 << bits) - 1)})});
  }

  // What a back end supplies.
  virtual Val ZeroOf(ElementType type) = 0;
  virtual Val Scalar(const HostTensor& scalar) = 0;
  virtual Val ValueOf(const Dim& dim) = 0;  // As an i64. It may differ between lanes.
  virtual Val Load(mlir::BlockArgument operand, const Dim& offset) = 0;
  // `from` is the type of the last operand, and `to` that of the result.
  virtual Val Apply(Fn fn, ElementType from, ElementType to, llvm::ArrayRef<Val> operands) = 0;
  virtual Val Round(const Val& elements, ElementType type) = 0;
  virtual Val Gather(GatherOp gather, const Index& index) = 0;
  // Walks the first source where no guard is negative, and chooses among the others elsewhere.
  virtual Val Branch(Dims guards, Sources sources, const Val& otherwise) = 0;

 private:
  Val Apply(MapOp map, llvm::ArrayRef<Val> operands) {
    return Apply(map.getFn(), ElementOf(map.getInputs().back()), ElementOf(map), operands);
  }

  Val Dequantize(DequantizeOp op, const Index& index) {
    using enum ElementType;
    const std::vector<ElementSource> reads = op.Reads(index);
    const Val codes = Codes(op, index);
    const Val centered = Apply(Fn::kSub, kF32, kF32, {codes, WalkAs(kF32, reads[2])});
    const Val scaled = Apply(Fn::kMul, kF32, kF32, {centered, WalkAs(kF32, reads[1])});
    return Apply(Fn::kCast, kF32, ElementOf(op), {scaled});
  }

  Val WalkAs(ElementType type, const ElementSource& source) {
    return Apply(Fn::kCast, ElementOf(source.tensor), type, {Walk(source.tensor, source.index)});
  }

  Val WalkOnce(mlir::Value tensor, const Index& index) {
    // Only code that never runs asks for an element of an empty tensor.
    if (Product(ShapeOf(tensor)) == 0) return ZeroOf(ElementOf(tensor));
    if (auto operand = mlir::dyn_cast<mlir::BlockArgument>(tensor)) {
      // In the region of an attention, a scalar stands for the element at `index` of an extra.
      auto attention = mlir::dyn_cast<AttentionOp>(operand.getOwner()->getParentOp());
      if (attention) return Walk(attention.extras()[operand.getArgNumber() - 1], index);
      return Load(operand, Linearize(index, ShapeOf(tensor)));
    }
    mlir::Operation* op = tensor.getDefiningOp();
    if (auto map = mlir::dyn_cast<MapOp>(op)) {
      const auto walk = [&](mlir::Value input) { return Walk(input, index); };
      return Apply(map, llvm::map_to_vector(map.getInputs(), walk));
    }
    if (auto dequantize = mlir::dyn_cast<DequantizeOp>(op)) return Dequantize(dequantize, index);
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
