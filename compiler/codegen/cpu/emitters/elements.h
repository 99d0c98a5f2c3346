// The CPU's side of the element walk. Emitters supply the loops, and ask for a vector of elements
// at a time. Lanes that lie outside their tensor are masked off.

#ifndef INGOT_COMPILER_CODEGEN_CPU_EMITTERS_ELEMENTS_H_
#define INGOT_COMPILER_CODEGEN_CPU_EMITTERS_ELEMENTS_H_

#include <vector>

#include "compiler/codegen/cpu/language/code.h"
#include "compiler/codegen/element_walk.h"
#include "ops/ops.h"

namespace ingot::cpu {

class Elements final : public ElementWalk<Val> {
 public:
  // One element at a time.
  Elements(Code& code, KernelOp kernel) : Elements(code, kernel, {}, 1) {}
  // A vector at a time, along an axis of `extent`.
  Elements(Code& code, KernelOp kernel, const Lanes& lanes, const Dim& extent);

  // Stands for the vector's positions, in the indices given to this object.
  const Dim& position() const { return position_; }

  // The elements of `tensor` at `index`, in every lane.
  Val Compute(mlir::Value tensor, const Index& index);
  // The same where no guard is negative, and `otherwise` elsewhere.
  Val ComputeIf(Dims guards, mlir::Value tensor, const Index& index, Val otherwise);
  // The positions that `indices` hold at `index`, on axes of `extents`. One out of range is
  // reported as a fault of `op`, and sets `failed`; nothing may then be accessed through them.
  struct LookedUp {
    Index positions;
    Val failed;
  };
  LookedUp LookUp(mlir::Operation* op, mlir::ValueRange indices, const Index& index, Dims extents);

  // Look-ups that are made once for a whole loop, by their `gather` and its index into its indices.
  using Settled = std::map<std::pair<mlir::Operation*, Index>, Index>;
  // Makes those on the way to the element of `tensor` at `index`, unless they depend on `open`. One
  // that is out of range is reported, and then reads the first row.
  void Settle(mlir::Value tensor, const Index& index, Dims open, Settled& settled);
  // Takes over look-ups, which must outlive this object.
  Elements& Using(const Settled& settled) { return settled_ = &settled, *this; }
  // Prefetches what Compute would load.
  void Prefetch(mlir::Value tensor, const Index& index) const;

  // Takes the elements of `anchor` at `index` through its epilogue, and stores the kernel's
  // results.
  void Finish(mlir::Value anchor, const Index& index, Val elements);
  // Takes them only as far as `tensor`, which a second anchor reads.
  Val Advance(mlir::Value anchor, const Index& index, Val elements, mlir::Value tensor);
  // What the kernel's first result holds so far.
  Val Stored(const Index& index);

 private:
  // These give a scalar where all lanes are the same.

  ElementType HeldAs(mlir::Value tensor) override;
  Val ZeroOf(ElementType type) override { return code_.Number(type, 0); }
  Val Scalar(const HostTensor& scalar) override;
  Val ValueOf(const Dim& dim) override { return code_.Evaluate(InLanes(dim)); }
  Val Load(mlir::BlockArgument operand, const Dim& offset) override;
  Val Apply(Fn fn, ElementType from, ElementType to, llvm::ArrayRef<Val> operands) override;
  Val Round(const Val& elements, ElementType type) override;
  Val Gather(GatherOp op, const Index& index) override;
  Val Branch(Dims guards, Sources sources, const Val& otherwise) override;

  Dim InLanes(const Dim& dim);
  // An address for Code::Load or Code::Store: of the first lane if the rest follow, else of each.
  Address AddressOfLanes(Address base, const Dim& offset);
  Address AddressInResult(unsigned result, const Index& index);
  Elements Restricted(Val mask) const;

  Code& code_;
  KernelOp kernel_;
  Lanes lanes_;
  Dim position_;
  const Settled* settled_ = nullptr;
  bool only_prefetches_ = false;
};

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_EMITTERS_ELEMENTS_H_
