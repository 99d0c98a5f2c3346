// Each operand of a call is found by asking where the kernel reads an element of it. If that offset
// is linear in the element's index, its coefficients are the strides.

#include "compiler/driver/manifest/library_call.h"

#include <cmath>

#include "compiler/codegen/access.h"
#include "compiler/codegen/kernel_source.h"
#include "compiler/passes/fusion/library_epilogue.h"

namespace ingot {
namespace {

using manifest::LibraryCall;
using mlir::Value;
using Role = manifest::Operand::Role;

// The strides that a library takes.
enum class Layout : uint8_t {
  kDense,
  kMatrices,  // Along rows or along columns, which do not overlap.
  kRows,      // The last is 1, and nothing repeats.
  kRepeatedRows,
};

bool IsViewOfOperand(Value tensor) {
  mlir::Operation* op = tensor.getDefiningOp();
  return op == nullptr ||
         ((IsView(op) || mlir::isa<UnpackOp>(op)) && IsViewOfOperand(op->getOperand(0)));
}

bool Suits(Layout layout, Dims sizes, Dims strides) {
  if (layout == Layout::kMatrices) {
    const auto runs_along = [&](size_t inner, size_t outer) {
      return strides[inner] == 1 && IsKnownAtMost(sizes[inner], strides[outer]);
    };
    return runs_along(2, 1) || runs_along(1, 2);
  }
  if (layout == Layout::kRows && llvm::is_contained(strides, Dim(0))) return false;
  for (size_t axis = 0; layout == Layout::kDense && axis < sizes.size(); ++axis) {
    if (strides[axis] != Product(sizes.subspan(axis + 1))) return false;
  }
  return strides.back() == 1;
}

Value Uncast(Value scalar) {
  MapOp cast = DefiningMap(scalar, Fn::kCast);
  return cast && IsFloat(ElementOf(cast.getOperand(0))) ? Uncast(cast.getOperand(0)) : scalar;
}

// Takes factors and divisors that are constants off `scalar`, and into `scale`.
Value Unscaled(Value scalar, double& scale) {
  scalar = Uncast(scalar);
  auto map = scalar.getDefiningOp<MapOp>();
  if (!map || (map.getFn() != Fn::kMul && map.getFn() != Fn::kDiv)) return scalar;
  for (size_t side = map.getFn() == Fn::kMul ? 0 : 1; side < 2; ++side) {
    if (const std::optional<HostTensor> splat = SplatOf(map.getOperand(side))) {
      scale *= std::pow(splat->Get<double>(0), map.getFn() == Fn::kMul ? 1 : -1);
      return Unscaled(map.getOperand(1 - side), scale);
    }
  }
  return scalar;
}

class CallBuilder {
 public:
  CallBuilder(KernelOp kernel, std::span<const manifest::BufferId> buffers,
              ExpressionTable& expressions)
      : kernel_(kernel),
        result_(kernel.Yielded().front()),
        buffers_(buffers),
        expressions_(expressions) {}

  std::optional<LibraryCall> Build() && {
    if (kernel_.getNumResults() > 1 || result_ != kernel_.Computed() || kernel_.getTies() ||
        !IsLibraryType(ElementOf(result_)))
      return std::nullopt;
    const std::vector<mlir::Operation*> anchors = AnchorsOf(kernel_);
    const bool fits = (kernel_.getAnchor() == Anchor::kContraction && Contraction(anchors[0])) ||
                      (kernel_.getAnchor() == Anchor::kAttention &&
                       Attention(mlir::cast<AttentionOp>(anchors[0])));
    return fits ? std::optional(std::move(call_)) : std::nullopt;
  }

 private:
  using Place = llvm::function_ref<Index(const Index&)>;

  bool Contraction(mlir::Operation* anchor) {
    if (auto dot = mlir::dyn_cast<DotOp>(anchor); dot && dot.getDepthRank() > 1) return false;
    const LibraryEpilogue epilogue = FindLibraryEpilogue(anchor);
    if (epilogue.group.back()->getResult(0) != result_) return false;
    if (epilogue.activation) {
      call_.activation = epilogue.activation == Fn::kMax ? LibraryCall::Activation::kRelu
                                                         : LibraryCall::Activation::kGelu;
    }
    auto conv = mlir::dyn_cast<ConvOp>(anchor);
    const std::optional<Shape> result =
        conv && !IsPointwise(conv) ? Convolution(conv) : Matmul(anchor);
    return result && AddResult(*result) &&
           (!epilogue.bias || AddReshaped(Role::kBias, epilogue.bias, {result->back()})) &&
           (!epilogue.residual || AddReshaped(Role::kResidual, epilogue.residual, *result));
  }

  // Such a convolution is a matmul, for which cuBLASLt has the quicker plans.
  static bool IsPointwise(ConvOp conv) {
    return conv.getGroups() == 1 && llvm::all_of(conv.window(), [](const WindowAxis& axis) {
             return axis.size == 1 && axis.stride == 1 && axis.low + axis.high == 0;
           });
  }

  // These two add the factors, and give the shape of the result.
  std::optional<Shape> Matmul(mlir::Operation* anchor) {
    const Dims rhs = ShapeOf(anchor->getOperand(1));
    const Dim batch = Product(rhs.first(rhs.size() - 2));
    const Dims lhs = ShapeOf(anchor->getOperand(0));
    const Dim rows =
        Product(lhs.first(lhs.size() - 1).subspan(mlir::isa<DotOp>(anchor) ? rhs.size() - 2 : 0));
    if (!AddReshaped(Role::kLhs, anchor->getOperand(0), {batch, rows, lhs.back()},
                     Layout::kMatrices) ||
        !AddReshaped(Role::kRhs, anchor->getOperand(1), {batch, lhs.back(), rhs.back()},
                     Layout::kMatrices)) {
      return std::nullopt;
    }
    return Shape{batch, rows, rhs.back()};
  }

  std::optional<Shape> Convolution(ConvOp conv) {
    call_.kind = LibraryCall::Kind::kConvolution;
    call_.groups = static_cast<int64_t>(conv.getGroups());
    call_.strides = conv.getStrides();
    call_.dilations = conv.getDilations();
    call_.low = conv.getLow();
    call_.high = conv.getHigh();
    Shape filter = ShapeOf(conv.getFilter());
    std::ranges::rotate(filter, filter.end() - 1);
    const auto filters_last = [](Index index) {
      std::ranges::rotate(index, index.begin() + 1);
      return index;
    };
    if (call_.strides.size() > 3 ||
        !AddReshaped(Role::kLhs, conv.getInput(), ShapeOf(conv.getInput())) ||
        !Add(Role::kRhs, conv.getFilter(), filter, Layout::kDense, filters_last)) {
      return std::nullopt;
    }
    return ShapeOf(conv);
  }

  bool Attention(AttentionOp op) {
    if (!IsHalf(ElementOf(result_)) || op.getGives() != AttentionResult::kOutput ||
        op.getRanged() || op.getGuard() != RowGuard::kNone || op.HasFactor() ||
        op.batch().empty()) {
      return false;
    }
    call_.kind = LibraryCall::Kind::kAttention;
    const Shape heads = {Product(op.batch().first(op.batch().size() - 1)), op.batch().back()};
    const auto sizes_of = [&](Value tensor) {
      const Dims matrix = Dims(ShapeOf(tensor)).subspan(op.batch().size());
      return Join({heads, Shape{Product(matrix.first(matrix.size() - 1)), matrix.back()}});
    };
    const auto add = [&](Role role, Value tensor, Layout layout = Layout::kRows) {
      return AddReshaped(role, tensor, sizes_of(tensor), layout);
    };

    Value logit = Uncast(op.score());
    if (MapOp sum = DefiningMap(logit, Fn::kAdd)) {
      const auto is_extra = [&](Value term) {
        return Uncast(term) != op.product() && mlir::isa<mlir::BlockArgument>(Uncast(term));
      };
      const size_t bias = is_extra(sum.getOperand(0)) ? 0 : 1;
      if (op.extras().size() != 1 || !is_extra(sum.getOperand(bias)) ||
          !add(Role::kBias, op.extras()[0], Layout::kRepeatedRows)) {
        return false;
      }
      logit = sum.getOperand(1 - bias);
    }
    double scale = 1;
    if (Unscaled(logit, scale) != op.product()) return false;
    call_.scale = static_cast<float>(scale);

    const Shape sizes = sizes_of(op);
    const std::vector<Placement> trace =
        TraceEpilogue(op, Reindex(Positions("v", sizes), sizes, ShapeOf(op)));
    const auto only_moves = [](const Placement& step) {
      return IsView(step.tensor.getDefiningOp());
    };
    return add(Role::kLhs, op.queries()) && add(Role::kRhs, op.keys()) &&
           add(Role::kValue, op.values()) && llvm::all_of(llvm::drop_begin(trace), only_moves) &&
           AddAt(Role::kResult, buffers_.back(), sizes, Layout::kRows,
                 Linearize(trace.back().index, ShapeOf(result_)));
  }

  bool AddResult(const Shape& sizes) {
    return AddAt(Role::kResult, buffers_.back(), sizes, Layout::kDense,
                 Linearize(Positions("v", sizes), sizes));
  }

  bool AddReshaped(Role role, Value tensor, const Shape& sizes, Layout layout = Layout::kDense) {
    return Add(role, tensor, sizes, layout,
               [&](const Index& at) { return Reindex(at, sizes, ShapeOf(tensor)); });
  }

  // `place` takes an index into `sizes` to one into `tensor`.
  bool Add(Role role, Value tensor, const Shape& sizes, Layout layout, Place place) {
    if (!IsViewOfOperand(tensor) || ElementOf(tensor) != ElementOf(result_)) return false;
    const Location location = Locate(tensor, place(Positions("v", sizes)));
    return AddAt(role, buffers_[location.operand.getArgNumber()], sizes, layout, location.offset);
  }

  // `offset` is that of the element at Positions("v", sizes).
  bool AddAt(Role role, manifest::BufferId buffer, const Shape& sizes, Layout layout, Dim offset) {
    if (Product(sizes) == 0) return false;
    const Index at = Positions("v", sizes);
    Shape strides;
    for (const auto [axis, position] : llvm::enumerate(at)) {
      const std::optional<Dim> stride = position.is_constant()
                                            ? Product(Dims(sizes).subspan(axis + 1))
                                            : offset.StrideOf(position);
      if (!stride || !IsKnownAtMost(0, *stride)) return false;
      strides.push_back(*stride);
      offset = offset - *stride * position;
    }
    if (!Suits(layout, sizes, strides)) return false;
    manifest::Operand& operand = call_.operands.emplace_back(role, buffer, ElementOf(result_));
    operand.offset = expressions_.Of(offset);
    for (const Dim& size : sizes) operand.sizes.push_back(expressions_.Of(size));
    for (const Dim& stride : strides) operand.strides.push_back(expressions_.Of(stride));
    return true;
  }

  KernelOp kernel_;
  Value result_;
  std::span<const manifest::BufferId> buffers_;
  ExpressionTable& expressions_;
  LibraryCall call_;
};

}  // namespace

std::optional<LibraryCall> DescribeLibraryCall(KernelOp kernel,
                                               std::span<const manifest::BufferId> buffers,
                                               ExpressionTable& expressions) {
  return CallBuilder(kernel, buffers, expressions).Build();
}

}  // namespace ingot
