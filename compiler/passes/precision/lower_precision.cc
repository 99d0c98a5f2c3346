// Runs matmuls and convolutions in f16 or bf16. passes.td has an example.

#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/precision/exact_sums.h"
#include "compiler/passes/rewrite.h"
#include "llvm/ADT/SetVector.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using enum Fn;

bool IsF32(Value value) { return ElementOf(value) == ElementType::kF32; }

// Whether a softmax reads `value`, perhaps after more element-wise steps.
bool IsScore(Value value) {
  if (llvm::any_of(value.getUsers(), llvm::IsaPred<SoftmaxOp>)) return true;
  auto map = value.hasOneUse() ? mlir::dyn_cast<MapOp>(*value.user_begin()) : MapOp();
  return map && IsScore(map);
}

class Narrower {
 public:
  Narrower(ElementType half, bool has_libraries)
      : half_(half),
        has_libraries_(has_libraries),
        least_(half == ElementType::kF16 ? 0x1p-14 : 0x1p-126),
        greatest_(half == ElementType::kF16 ? 0x1.ffcp15 : 0x1.fep127) {}

  Value operator()(Operation* op, GraphBuilder& graph) {
    if (op->getNumResults() != 1 || !IsF32(op->getResult(0))) return {};
    if (auto attention = mlir::dyn_cast<AttentionOp>(op)) return Narrow(attention, graph);
    const bool multiplies = mlir::isa<DotOp, ConvOp>(op);
    if (multiplies && MustBeExact(op->getResult(0))) return {};
    // A processor multiplies a first layer's few channels in f32 anyway, so only its result
    // narrows.
    if (auto conv = mlir::dyn_cast<ConvOp>(op); conv && conv.HasThinInput() && !has_libraries_) {
      return Widened(graph.Cast(graph.clone(*op)->getResult(0), half_), graph);
    }
    const auto is_narrow = [&](Value operand) { return narrow_.contains(operand); };
    if (!multiplies && !(llvm::any_of(op->getOperands(), is_narrow) && StaysInRange(op))) return {};

    llvm::SmallVector<Value> operands;
    for (const Value operand : op->getOperands()) {
      if (is_narrow(operand)) {
        operands.push_back(narrow_.at(operand));
      } else if (IsF32(operand)) {
        operands.push_back(graph.Cast(multiplies ? operand : Saturate(operand, graph), half_));
      } else {
        operands.push_back(operand);
      }
    }
    Operation* copy = graph.clone(*op);
    copy->setOperands(operands);
    Value result = copy->getResult(0);
    result.setType(TensorType::get(graph.getContext(), half_, ShapeOf(result)));
    return Widened(result, graph);
  }

 private:
  Value Widened(Value narrow, GraphBuilder& graph) {
    const Value wide = graph.Cast(narrow, ElementType::kF32);
    narrow_[wide] = narrow;
    return wide;
  }

  // The scores stay in f32, and so do their masks and biases.
  Value Narrow(AttentionOp op, GraphBuilder& graph) {
    if (op.getGives() != AttentionResult::kOutput || !IsF32(op.queries())) return {};
    auto copy = mlir::cast<AttentionOp>(graph.clone(*op));
    GraphBuilder before(copy);
    for (mlir::OpOperand& matrix : copy->getOpOperands().take_front(3))
      matrix.set(before.Cast(matrix.get(), half_));
    copy.getResult().setType(WithShape(copy.queries(), ShapeOf(op)));
    return Widened(copy, graph);
  }

  bool StaysInRange(Operation* op) const {
    if (auto reduce = mlir::dyn_cast<ReduceOp>(op)) {
      return reduce.getMean() || reduce.getFn() == kMax || reduce.getFn() == kMin;
    }
    if (auto pool = mlir::dyn_cast<PoolOp>(op)) return pool.getFn() == kMax;
    if (auto softmax = mlir::dyn_cast<SoftmaxOp>(op)) return !softmax.getLog();
    auto map = mlir::dyn_cast<MapOp>(op);
    if (!map) return mlir::isa<IndexMapOp, GatherOp, NormalizeOp>(op);

    const Fn fn = map.getFn();
    // A softmax turns a score's absolute error into a relative one, so a bias needs all its digits.
    if ((fn == kAdd || fn == kSub) && IsScore(map)) return false;
    const Value last = map.getInputs().back();
    if (fn == kMul || fn == kDiv) {
      return (fn == kMul ? map.getOperand(0) != last : SplatOf(last).has_value()) &&
             llvm::all_of(map.getInputs(), [&](Value input) { return Fits(input, greatest_); });
    }
    return llvm::is_contained({kAdd, kSub, kMax, kMin, kNeg, kAbs, kSelect, kTanh, kErf, kSigmoid,
                               kGelu, kGeluTanh},
                              fn) &&
           llvm::all_of(map.getInputs(), [&](Value input) { return Fits(input, INFINITY); });
  }

  // False for a constant that would vanish, as an epsilon may, or that passes `limit`.
  bool Fits(Value value, double limit) const {
    const std::optional<HostTensor> splat = SplatOf(value);
    const double size = splat ? std::abs(splat->Get<double>(0)) : 0;
    return size == 0 || (size >= least_ && size <= limit);
  }

  // Masks are often the lowest f32. As infinities they would make NaN of a row that is all masked.
  Value Saturate(Value value, GraphBuilder& graph) const {
    const Value capped = graph.Map(kMin, {value, graph.Splat(value, greatest_)});
    const Value clamped = graph.Map(kMax, {capped, graph.Splat(value, -greatest_)});
    const Value is_finite =
        graph.Map(kLess, {graph.Map(kAbs, {value}), graph.Splat(value, INFINITY)});
    return graph.Map(kSelect, {is_finite, clamped, value});
  }

  ElementType half_;
  bool has_libraries_;
  double least_;  // Of the half type's normal numbers.
  double greatest_;
  // For each f32 value that only widens one of the half type, that one.
  llvm::DenseMap<Value, Value> narrow_;
};

// A state, such as a KV cache, that is only moved about and then read in the half type is stored in
// it. The results are the same, and no call converts the whole state.
void NarrowState(mlir::BlockArgument state, mlir::OpOperand& next, ElementType half) {
  llvm::SetVector<Value> moved;
  llvm::SmallVector<MapOp> casts;
  moved.insert(state);
  for (size_t i = 0; i < moved.size(); ++i) {
    for (mlir::OpOperand& use : Value(moved[i]).getUses()) {
      Operation* user = use.getOwner();
      auto scatter = mlir::dyn_cast<ScatterOp>(user);
      if (auto map = mlir::dyn_cast<MapOp>(user);
          map && map.getFn() == kCast && ElementOf(map) == half) {
        casts.push_back(map);
      } else if (mlir::isa<IndexMapOp, GatherOp, ConcatOp, AppendOp>(user) ||
                 (scatter && !scatter.getFn())) {
        moved.insert(user->getResult(0));
      } else if (&use != &next) {
        return;
      }
    }
  }
  if (casts.empty() || !moved.contains(next.get())) return;
  for (Value value : moved)
    value.setType(TensorType::get(state.getContext(), half, ShapeOf(value)));
  for (const Value value : llvm::drop_begin(moved)) {
    GraphBuilder graph(value.getDefiningOp());
    for (mlir::OpOperand& operand : value.getDefiningOp()->getOpOperands()) {
      if (IsF32(operand.get())) operand.set(graph.Cast(operand.get(), half));
    }
  }
  for (MapOp cast : casts) cast.replaceAllUsesWith(cast.getOperand(0));
}

}  // namespace

#define GEN_PASS_DEF_LOWERPRECISION
#include "compiler/passes/passes.h.inc"

struct LowerPrecisionPass : impl::LowerPrecisionBase<LowerPrecisionPass> {
  using LowerPrecisionBase::LowerPrecisionBase;

  void Rewrite(mlir::func::FuncOp function) override {
    Narrower narrower(half, target.has_libraries);
    RewriteInOrder(function, narrower);
    RemoveUnused(function);
    for (const mlir::BlockArgument state : function.getArguments()) {
      const std::optional<unsigned> next = NextOf(function, state.getArgNumber());
      if (next && IsF32(state) && function.getName() == kPredictFunction)
        NarrowState(state, function.front().getTerminator()->getOpOperand(*next), half);
    }
    UpdateType(function);
    RemoveUnused(function);
    MergeEqual(function);
  }
};

}  // namespace ingot
