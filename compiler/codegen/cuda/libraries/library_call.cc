#include "compiler/codegen/cuda/libraries/library_call.h"

#include "compiler/codegen/access.h"
#include "formats/abi/kernel_abi.h"

namespace ingot::cuda {
namespace {

bool IsViewOfOperand(mlir::Value tensor) {
  mlir::Operation* op = tensor.getDefiningOp();
  return op == nullptr ||
         ((IsView(op) || mlir::isa<UnpackOp>(op)) && IsViewOfOperand(op->getOperand(0)));
}

Shape DenseStrides(Dims sizes) {
  Shape strides;
  for (size_t axis = 0; axis < sizes.size(); ++axis)
    strides.push_back(Product(sizes.subspan(axis + 1)));
  return strides;
}

}  // namespace

std::optional<View> View::At(unsigned buffer, ElementType type, const Shape& sizes, Dim offset) {
  if (Product(sizes) == 0) return std::nullopt;
  Shape strides = DenseStrides(sizes);
  const Index at = Positions("v", sizes);
  offset = CancelRemainders(offset);
  for (auto [position, stride] : llvm::zip(at, strides)) {
    if (position.is_constant()) continue;
    const std::optional<Dim> found = offset.StrideOf(position);
    if (!found || !IsKnownAtMost(0, *found)) return std::nullopt;
    stride = *found;
    offset = offset - stride * position;
  }
  return View{buffer, type, offset, sizes, strides};
}

std::optional<View> View::Of(mlir::Value tensor, const Shape& sizes, const Index& index) {
  if (!IsViewOfOperand(tensor)) return std::nullopt;
  const Location location = Locate(tensor, index);
  return At(location.operand.getArgNumber(), ElementOf(tensor), sizes, location.offset);
}

std::optional<View> View::OfReshaped(mlir::Value tensor, const Shape& sizes) {
  return Of(tensor, sizes, Reindex(Positions("v", sizes), sizes, ShapeOf(tensor)));
}

std::optional<View> View::OfResult(KernelOp kernel, mlir::Value anchor, const Shape& sizes) {
  const std::vector<Placement> trace =
      TraceEpilogue(anchor, Reindex(Positions("v", sizes), sizes, ShapeOf(anchor)));
  const auto& [last, index] = trace.back();
  const unsigned result = llvm::find(kernel.Yielded(), last) - kernel.Yielded().begin();
  const auto moves = [](const Placement& step) { return IsView(step.tensor.getDefiningOp()); };
  if (result == kernel.getNumResults() || !llvm::all_of(llvm::drop_begin(trace), moves))
    return std::nullopt;
  return At(kernel.getNumOperands() + result, ElementOf(anchor), sizes,
            Linearize(index, ShapeOf(last)));
}

bool View::IsDense() const { return strides == DenseStrides(sizes); }

Dim View::OffsetOf(const Index& index) const {
  Dim sum = offset;
  for (const auto [position, stride] : llvm::zip(index, strides)) sum = sum + position * stride;
  return sum;
}

bool LibraryCall::Add(Role role, const std::optional<View>& view) {
  if (view) operands.emplace_back(role, *view);
  return view.has_value();
}

View LibraryCall::Allocate(ElementType type, const Shape& sizes) {
  const Dim room = CeilDiv(Product(sizes) * ByteSize(type), kBufferAlignment) * kBufferAlignment;
  const Dim start = std::exchange(scratch_bytes, scratch_bytes + room);
  return {std::nullopt, type, FloorDiv(start, ByteSize(type)), sizes, DenseStrides(sizes)};
}

const View* LibraryCall::Find(Role role) const {
  const auto found = std::ranges::find(operands, role, &std::pair<Role, View>::first);
  return found == operands.end() ? nullptr : &found->second;
}

}  // namespace ingot::cuda
