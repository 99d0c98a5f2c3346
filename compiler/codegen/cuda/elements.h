// CUDA's side of the element walk. Emitters place the threads, and ask for a vector of elements at
// a time.
//
// There are no masks: a vector lies wholly inside its tensor. Where its lanes differ in a guard or
// in a looked-up index, they are computed one by one.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_ELEMENTS_H_
#define INGOT_COMPILER_CODEGEN_CUDA_ELEMENTS_H_

#include <optional>
#include <utility>

#include "compiler/codegen/cuda/code.h"
#include "compiler/codegen/element_walk.h"

namespace ingot::cuda {

class Elements final : public ElementWalk<Val> {
 public:
  Elements(Code& code, int64_t lanes) : code_(code), lanes_(lanes), lane_(Code::Lane(lanes)) {}

  // The positions of the lanes of vector number `vector`, for the indices given to this object.
  Dim Along(const Dim& vector) const { return vector * lanes_ + lane_; }

  // The elements of `tensor` at `index`.
  Val Compute(mlir::Value tensor, const Index& index) { return Walk(tensor, index); }
  // The same where no guard is negative, and `otherwise` elsewhere.
  Val ComputeIf(Dims guards, mlir::Value tensor, const Index& index, const Val& otherwise);

  // For a tensor that MovesOnly. From now on, a whole vector of an operand is not loaded but starts
  // on its way to the address `to` in shared memory, and the variable `started` becomes true.
  void Divert(std::string to, std::string started) {
    diversion_ = {std::move(to), std::move(started)};
  }

  // Takes the elements of `anchor` at `index` through its epilogue, and stores the kernel's
  // results.
  // They may arrive as their compute type.
  void Finish(mlir::Value anchor, const Index& index, const Val& elements);
  // What the thread has stored at `index` in the first result.
  Val Stored(const Index& index);

 private:
  Val ZeroOf(ElementType type) override;
  Val Scalar(const HostTensor& scalar) override;
  Val ValueOf(const Dim& dim) override;
  Val Load(mlir::BlockArgument operand, const Dim& offset) override;
  Val Apply(Fn fn, ElementType from, ElementType to, llvm::ArrayRef<Val> operands) override;
  Val Round(const Val& elements, ElementType type) override;
  Val Gather(GatherOp op, const Index& index) override;
  Val Codes(DequantizeOp op, const Index& index) override;
  Val Branch(Dims guards, Sources sources, const Val& otherwise) override;

  Val Load(std::string_view base, ElementType type, const Dim& offset);
  // Whether the lanes at `offset` are neighbours, and aligned as a whole.
  bool IsVector(const Dim& offset) const;
  Val LaneByLane(ElementType type, llvm::function_ref<Val(Elements&)> compute);

  Code& code_;
  int64_t lanes_;
  Dim lane_;
  std::optional<std::pair<std::string, std::string>> diversion_;
};

Val Zero(ElementType type);
Val Constant(const HostTensor& scalar);
// `fn` of `operands`, rounded to `type`.
Val Apply(Code& code, Fn fn, ElementType type, llvm::ArrayRef<Val> operands);

// Reads `indices` at `index`, for a gather or a scatter. Runs `body` with the positions that they
// stand for, or else reports a fault.
void IfLookedUp(Code& code, mlir::Operation* op, mlir::ValueRange indices, const Index& index,
                Dims extents, llvm::function_ref<void(const Index&)> body);

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_ELEMENTS_H_
