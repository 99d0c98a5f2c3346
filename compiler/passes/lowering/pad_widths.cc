// Gives tensor cores rows that are multiples of 16 bytes. passes.td has an example.

#include "compiler/passes/fusion/libraries.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/quantized/quantized_matrix.h"
#include "compiler/passes/rewrite.h"
#include "llvm/ADT/TypeSwitch.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Value;

constexpr int64_t kRowBytes = 16;
// With fewer multiplications, the copies would cost more than the tensor cores save.
constexpr int64_t kFewestMultiplications = int64_t{1} << 26;

class Padder {
 public:
  Padder(mlir::Operation* op, GraphBuilder& graph)
      : op_(op), graph_(graph), multiple_(kRowBytes / ByteSize(ElementOf(op->getOperand(0)))) {}

  Value Rewrite(DotOp dot) {
    const int64_t last = RankOf(dot) - 1;
    const bool is_integer = !IsFloat(ElementOf(dot));
    if (QuantizedMatrixOf(dot.getRhs()) || (!is_integer && !IsLarge(dot.depth().front())))
      return {};
    Value lhs = Padded(dot.getLhs(), last);
    if (IsTransposed(lhs)) lhs = Padded(lhs, last - 1);
    const int64_t rank = RankOf(dot.getRhs());
    const Value rhs = Padded(Padded(dot.getRhs(), rank - 2), rank - 1);
    if (lhs == dot.getLhs() && rhs == dot.getRhs()) return {};
    return Cropped(graph_.Dot(lhs, rhs, 1, ElementOf(dot)));
  }

  Value Rewrite(ConvOp conv) {
    const int64_t last = RankOf(conv) - 1;
    if (conv.getGroups() > 1 || !IsLarge(Product(Dims(ShapeOf(conv.getFilter())).first(last))))
      return {};
    const Value filter = Padded(Padded(conv.getFilter(), last - 1), last);
    if (filter == conv.getFilter()) return {};
    return Cropped(graph_.Conv(Padded(conv.getInput(), last), filter, conv.window(), 1));
  }

  Value Rewrite(ConvGradientOp op) {
    const int64_t last = RankOf(op) - 1;
    if (op.getGroups() > 1) return {};
    const Value gradient = Padded(op.getGradient(), last);
    const Value other =
        Padded(op.getOfFilter() ? op.getOther() : Padded(op.getOther(), last - 1), last);
    if (gradient == op.getGradient() && other == op.getOther()) return {};
    Shape shape = ShapeOf(op);
    shape.back() = shape.back() + Lacking(shape.back());
    if (op.getOfFilter()) shape.front() = ShapeOf(gradient).back();
    return Cropped(graph_.ConvGradient(gradient, other, op.getOfFilter(), op.window(), 1, shape));
  }

 private:
  static bool IsTransposed(Value matrix) {
    auto transpose = matrix.getDefiningOp<TransposeOp>();
    return transpose && transpose.getPermutation().end()[-2] == RankOf(matrix) - 1;
  }

  bool IsLarge(const Dim& depth) const {
    return Ample(depth * Product(ShapeOf(op_->getResult(0)))) >= kFewestMultiplications;
  }

  // A dynamic size stays as it is: it is seldom that of a row, and to pad it would always copy.
  Dim Lacking(const Dim& size) const { return size.is_constant() ? Mod(-size, multiple_) : 0; }

  // The zeros go beneath a transpose, which a library can then still read in place.
  Value Padded(Value tensor, int64_t axis) {
    Shape high(RankOf(tensor));
    high[axis] = Lacking(ShapeOf(tensor)[axis]);
    if (high[axis] == 0) return tensor;
    if (auto transpose = tensor.getDefiningOp<TransposeOp>()) {
      return graph_.Transpose(Padded(transpose.getInput(), transpose.getPermutation()[axis]),
                              transpose.getPermutation());
    }
    return graph_.Pad(tensor, graph_.Scalar(ElementOf(tensor), 0), Shape(high.size()), high);
  }

  Value Cropped(Value result) {
    const Shape& shape = ShapeOf(op_->getResult(0));
    return graph_.Slice(result, Index(shape.size()), shape, Sizes(shape.size(), 1));
  }

  mlir::Operation* op_;
  GraphBuilder& graph_;
  int64_t multiple_;
};

}  // namespace

#define GEN_PASS_DEF_PADWIDTHS
#include "compiler/passes/passes.h.inc"

struct PadWidthsPass : impl::PadWidthsBase<PadWidthsPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    RewriteInOrder(function, [](mlir::Operation* op, GraphBuilder& graph) -> Value {
      if (!LibraryWins(op) || ByteSize(ElementOf(op->getOperand(0))) > 2) return {};
      return llvm::TypeSwitch<mlir::Operation*, Value>(op)
          .Case<DotOp, ConvOp, ConvGradientOp>(
              [&](auto anchor) { return Padder(op, graph).Rewrite(anchor); })
          .Default(Value());
    });
    MergeEqual(function);
  }
};

}  // namespace ingot
