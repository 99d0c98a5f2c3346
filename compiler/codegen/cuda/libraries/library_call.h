// A kernel restated as one call of cuBLASLt or cuDNN: manifest::LibraryCall, with Dims for sizes.
//
// Each operand is found by asking where the kernel reads an element of it. If that offset is linear
// in the element's index, its coefficients are the strides.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_LIBRARY_CALL_H_
#define INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_LIBRARY_CALL_H_

#include <optional>
#include <vector>

#include "formats/manifest/step.h"
#include "ops/ops.h"

namespace ingot::cuda {

using Role = manifest::Operand::Role;

// A strided view of memory.
struct View {
  // From the offset of the element at Positions("v", sizes), if that is linear.
  static std::optional<View> At(unsigned buffer, ElementType type, const Shape& sizes, Dim offset);
  // Of a tensor in a kernel. `index` is where the element at Positions("v", sizes) is in it.
  static std::optional<View> Of(mlir::Value tensor, const Shape& sizes, const Index& index);
  static std::optional<View> OfReshaped(mlir::Value tensor, const Shape& sizes);
  // Of the place to which a kernel writes `anchor`, reshaped, if its epilogue only moves it.
  static std::optional<View> OfResult(KernelOp kernel, mlir::Value anchor, const Shape& sizes);

  bool IsDense() const;
  Dim OffsetOf(const Index& index) const;

  // Among the kernel's operands and then its results. Without one, the view is of scratch memory.
  std::optional<unsigned> buffer;
  ElementType type = ElementType::kF32;
  Dim offset;
  Shape sizes;
  Shape strides;
};

struct LibraryCall {
  // Gives false if there is no view.
  bool Add(Role role, const std::optional<View>& view);
  // Dense room in scratch memory.
  View Allocate(ElementType type, const Shape& sizes);
  const View* Find(Role role) const;

  manifest::LibraryCall form;  // With no operands, guards or staging.
  std::vector<std::pair<Role, View>> operands;
  std::vector<Dim> guards;
  Dim scratch_bytes = 0;
  bool prepares = false;
  bool finishes = false;
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_LIBRARY_CALL_H_
