#include "compiler/codegen/cuda/libraries/contraction_call.h"

#include "compiler/codegen/cuda/elements.h"
#include "compiler/codegen/cuda/planning.h"
#include "ops/contractions/library_epilogue.h"
#include "ops/reads.h"

namespace ingot::cuda {
namespace {

using mlir::Value;
using Kind = manifest::LibraryCall::Kind;
using Activation = manifest::LibraryCall::Activation;

std::optional<View> IfDense(const std::optional<View>& view) {
  return view && view->IsDense() ? view : std::nullopt;
}

// Matrices lie along their rows or along their columns, which do not overlap.
std::optional<View> IfMatrices(const std::optional<View>& view) {
  const auto runs_along = [&](size_t inner, size_t outer) {
    return view->strides[inner] == 1 && IsKnownAtMost(view->sizes[inner], view->strides[outer]);
  };
  return view && (runs_along(2, 1) || runs_along(1, 2)) ? view : std::nullopt;
}

// Such a convolution is a matmul, for which cuBLASLt has the quicker plans.
bool IsPointwise(ConvOp conv) {
  return conv.getGroups() == 1 && llvm::all_of(conv.window(), [](const WindowAxis& axis) {
           return axis.size == 1 && axis.stride == 1 && axis.low + axis.high == 0;
         });
}

class CallBuilder {
 public:
  explicit CallBuilder(KernelOp kernel) : kernel_(kernel), anchor_(AnchorsOf(kernel).front()) {}

  std::optional<LibraryCall> Build() && {
    const LibraryEpilogue epilogue = FindLibraryEpilogue(anchor_);
    if (kernel_.getNumResults() > 1 || kernel_.getTies() || !HasLibraryTypes(anchor_) ||
        epilogue.group.back()->getResult(0) != kernel_.Yielded().front()) {
      return std::nullopt;
    }
    if (epilogue.activation)
      call_.form.activation =
          epilogue.activation == Fn::kMax ? Activation::kRelu : Activation::kGelu;
    auto conv = mlir::dyn_cast<ConvOp>(anchor_);
    auto gradient = mlir::dyn_cast<ConvGradientOp>(anchor_);
    const bool fits = gradient                     ? Gradient(gradient)
                      : conv && !IsPointwise(conv) ? Convolution(conv)
                                                   : Matmul();
    if (!fits) return std::nullopt;
    const Shape result = call_.Find(Role::kResult)->sizes;
    if ((epilogue.bias && !AddDense(Role::kBias, epilogue.bias, {result.back()})) ||
        (epilogue.residual && !AddDense(Role::kResidual, epilogue.residual, result))) {
      return std::nullopt;
    }
    return std::move(call_);
  }

 private:
  bool Matmul() {
    auto dot = mlir::dyn_cast<DotOp>(anchor_);
    if (dot && dot.getDepthRank() > 1) return false;
    const Value right = anchor_->getOperand(1);
    const Dims lhs = ShapeOf(anchor_->getOperand(0));
    const Dims rhs = ShapeOf(right);
    const Dim batch = Product(rhs.first(rhs.size() - 2));
    const Dim rows = Product(lhs.first(lhs.size() - 1).subspan(dot ? rhs.size() - 2 : 0));
    const Shape matrices = {batch, lhs.back(), rhs.back()};
    const bool is_quantized = dot && rhs.size() == 2 && !kernel_.getOps<DequantizeOp>().empty() &&
                              !View::OfReshaped(right, matrices);
    if (is_quantized && rows.range().max < kFewestRowsToWiden) return false;
    return call_.Add(Role::kLhs, IfMatrices(View::OfReshaped(anchor_->getOperand(0),
                                                             {batch, rows, lhs.back()}))) &&
           call_.Add(Role::kRhs, is_quantized ? Widened(right, rows)
                                              : IfMatrices(View::OfReshaped(right, matrices))) &&
           AddWritten(Role::kResult, {batch, rows, rhs.back()});
  }

  // The matrix in scratch memory, column by column as its codes are.
  View Widened(Value matrix, const Dim& rows) {
    const Shape& shape = ShapeOf(matrix);
    const int64_t lanes = FullLanes(ElementOf(matrix));
    View view = call_.Allocate(ElementOf(matrix), {1, shape[1], CeilDiv(shape[0], lanes) * lanes});
    view.sizes = {1, shape[0], shape[1]};
    std::swap(view.strides[1], view.strides[2]);
    call_.prepares = true;
    call_.guards.push_back(rows - kFewestRowsToWiden);
    return view;
  }

  bool Convolution(ConvOp conv) {
    return SetWindow(Kind::kConvolution, conv) && AddDense(Role::kLhs, conv.getInput()) &&
           AddFilter(conv.getFilter()) && AddWritten(Role::kResult, ShapeOf(conv));
  }

  bool Gradient(ConvGradientOp op) {
    if (!SetWindow(op.getOfFilter() ? Kind::kFilterGradient : Kind::kImageGradient, op) ||
        !AddDense(Role::kResult, op.getGradient()))
      return false;
    return op.getOfFilter()
               ? AddDense(Role::kLhs, op.getOther()) && AddWritten(Role::kRhs, ShapeOf(op))
               : AddFilter(op.getOther()) && AddWritten(Role::kLhs, ShapeOf(op));
  }

  bool SetWindow(Kind kind, auto op) {
    manifest::LibraryCall& form = call_.form;
    form.kind = kind;
    form.groups = static_cast<int64_t>(op.getGroups());
    form.strides = op.getStrides();
    form.dilations = op.getDilations();
    form.low = op.getLow();
    form.high = op.getHigh();
    return form.strides.size() <= 3;
  }

  bool AddFilter(Value filter) {
    Shape sizes = ShapeOf(filter);
    std::ranges::rotate(sizes, sizes.end() - 1);
    Index index = Positions("v", sizes);
    std::ranges::rotate(index, index.begin() + 1);
    return call_.Add(Role::kRhs, IfDense(View::Of(filter, sizes, index)));
  }

  bool AddDense(Role role, Value tensor) { return AddDense(role, tensor, ShapeOf(tensor)); }
  bool AddDense(Role role, Value tensor, const Shape& sizes) {
    return call_.Add(role, IfDense(View::OfReshaped(tensor, sizes)));
  }

  bool AddWritten(Role role, const Shape& sizes) {
    return call_.Add(role, View::At(kernel_.getNumOperands(), ElementOf(kernel_.getResult(0)),
                                    sizes, Linearize(Positions("v", sizes), sizes)));
  }

  KernelOp kernel_;
  mlir::Operation* anchor_;
  LibraryCall call_;
};

}  // namespace

std::optional<LibraryCall> DescribeContraction(KernelOp kernel) {
  return CallBuilder(kernel).Build();
}

void PrepareContraction(Code& code, const LibraryCall& call) {
  const Value matrix = AnchorsOf(code.kernel()).front()->getOperand(1);
  const View& widened = *call.Find(Role::kRhs);
  const int64_t lanes = LanesFor(widened.type, widened.sizes[1]);
  const Shape vectors = {widened.sizes[2], FloorDiv(widened.sizes[1], lanes)};
  code.GridLoop(Product(vectors), [&](const Dim& number) {
    const Index at = Delinearize(number, vectors);
    Elements elements(code, lanes);
    const Val vector = elements.Compute(matrix, {elements.Along(at[1]), at[0]});
    code.Store(Code::Scratch(widened.type), widened.OffsetOf({0, at[1] * lanes, at[0]}),
               code.Spread(vector, lanes));
  });
}

}  // namespace ingot::cuda
