// The count goes backwards from the result, all of which is written. Each operation needs a number
// of elements of its operands, and no tensor gives more than it has. So a slice or a gather charges
// its input only with what it takes, through any work in between.

#include "compiler/codegen/kernel_work.h"

#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

// For each element. A softmax compares, subtracts, exponentiates, adds and scales. A normalisation
// adds, subtracts, squares, adds and scales.
constexpr int64_t kRowOperations = 5;

Dim ElementsOf(Value value) { return Product(ShapeOf(value)); }

// How many elements of one channel of its image a convolution or a pool reads for each result.
Dim TapsOf(Operation* op) {
  if (auto pool = mlir::dyn_cast<PoolOp>(op)) {
    return Product(Shape(pool.getSizes().begin(), pool.getSizes().end()));
  }
  const Shape filter = ShapeOf(mlir::cast<ConvOp>(op).getFilter());
  return Product(Dims(filter).first(filter.size() - 2));
}

// Those of the plain form, with no key skipped and no score computed again.
Dim OperationsOf(AttentionOp op) {
  const Dim depth = ShapeOf(op.keys()).back();
  const Dim width = ShapeOf(op.values()).back();
  const std::array<Dim, 5> per_score = {2 * (depth + width) + kRowOperations, 0,
                                        2 * (depth + width), 2 * depth, 2 * width};
  return Product(op.batch()) * Product(op.rows()) * op.key_count() *
         per_score[static_cast<size_t>(op.getGives())];
}

// `needed` is how many elements of the result are computed.
Dim OperationsOf(Operation* op, const Dim& needed) {
  if (auto map = mlir::dyn_cast<MapOp>(op)) {
    return map.getFn() == Fn::kCast || map.getFn() == Fn::kBitcast ? 0 : needed;
  }
  if (auto dot = mlir::dyn_cast<DotOp>(op)) return 2 * needed * Product(dot.depth());
  if (auto dot = mlir::dyn_cast<QuantizedDotOp>(op)) return 2 * needed * dot.depth();
  if (auto attention = mlir::dyn_cast<AttentionOp>(op)) return OperationsOf(attention);
  if (auto conv = mlir::dyn_cast<ConvOp>(op)) {
    return 2 * needed * TapsOf(op) * ShapeOf(conv.getFilter()).end()[-2];
  }
  if (auto gradient = mlir::dyn_cast<ConvGradientOp>(op)) {
    const Shape filter = gradient.filter_shape();
    return 2 * ElementsOf(gradient.getGradient()) * Product(Dims(filter).first(filter.size() - 1));
  }
  if (auto scatter = mlir::dyn_cast<ScatterOp>(op)) {
    return scatter.getFn() ? ElementsOf(scatter.getUpdates()) : 0;
  }
  // Estimates: each multiplication by the matrix skips about half of its factors.
  if (auto tiles = mlir::dyn_cast<ToTilesOp>(op))
    return needed * static_cast<int64_t>(tiles.getSize());
  if (auto tiles = mlir::dyn_cast<FromTilesOp>(op))
    return 2 * needed * static_cast<int64_t>(tiles.getSize());
  if (auto fft = mlir::dyn_cast<FftOp>(op)) return FloorDiv(5 * needed, 2) * fft.Stages();
  if (auto forest = mlir::dyn_cast<ForestOp>(op)) {
    return ShapeOf(forest)[0] * static_cast<int64_t>(forest.getSteps());
  }
  if (mlir::isa<PoolOp>(op)) return needed * TapsOf(op);
  if (mlir::isa<SoftmaxOp, NormalizeOp, QuantizeOp>(op)) return kRowOperations * needed;
  return mlir::isa<ReduceOp, ScanOp, SortOp>(op) ? ElementsOf(op->getOperand(0)) : 0;
}

// At least as many elements of `operand` as it takes to compute `needed` of its user's result.
Dim DemandOn(mlir::OpOperand& operand, const Dim& needed) {
  Operation* op = operand.getOwner();
  const Value result = op->getResult(0);
  const bool is_first = operand.getOperandNumber() == 0;
  if (is_first && mlir::isa<ConvOp, PoolOp>(op)) {
    // Windows that are narrower than their stride skip pixels.
    Shape pixels = ShapeOf(result);
    pixels.back() = ShapeOf(operand.get()).back();
    return Product(pixels) * TapsOf(op);
  }
  const bool selects = is_first && mlir::isa<SliceOp, GatherOp, WindowsOp, UnpackOp>(op);
  const bool is_partial = IsPointwise(op) && needed != ElementsOf(result);
  return selects || is_partial ? needed : ElementsOf(operand.get());
}

}  // namespace

KernelWork WorkOf(KernelOp kernel) {
  llvm::DenseMap<Value, Dim> needed;
  // A convolution that computes on demand is a fallback, which mostly just reads its condition.
  const Value demand = kernel.getOps<ConvOp>().empty() ? Value() : DemandOf(kernel);
  const auto scatters = kernel.getOps<ScatterOp>();
  // A scatter in place touches only the places of its updates.
  ScatterOp in_place = kernel.getTies() && !scatters.empty() ? *scatters.begin() : ScatterOp();
  for (const unsigned result : llvm::seq(kernel.getNumResults())) {
    needed[demand ? demand : kernel.Computed(result)] = ElementsOf(kernel.Computed(result));
  }
  KernelWork work;
  for (Operation& op : llvm::reverse(kernel.getBody()->without_terminator())) {
    if (!needed.contains(op.getResult(0))) continue;
    const Dim of_result = needed.lookup(op.getResult(0));
    work.operations = work.operations + OperationsOf(&op, of_result);
    for (mlir::OpOperand& operand : op.getOpOperands().drop_front(&op == in_place ? 1 : 0)) {
      const Dim all = ElementsOf(operand.get());
      const Dim wanted = DemandOn(operand, of_result);
      Dim& sum = needed[operand.get()];
      sum = sum == all || wanted == all ? all : Min(all, sum + wanted);
    }
  }
  for (const Value input : kernel.getBody()->getArguments()) {
    work.traffic.push_back(needed.lookup(input) * ByteSize(ElementOf(input)));
  }
  for (const unsigned result : llvm::seq(kernel.getNumResults())) {
    work.traffic.push_back(
        demand ? 0 : BytesOf(in_place ? in_place.getUpdates() : kernel.Computed(result)));
  }
  return work;
}

}  // namespace ingot
