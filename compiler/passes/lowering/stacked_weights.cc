#include "compiler/passes/lowering/stacked_weights.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"
#include "ops/attribute_keys.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;

constexpr size_t kMostOperations = 128;
// From 2 bits to f32. What grows more than that is not worth storing for every row.
constexpr int64_t kMostGrowth = 16;

struct Pick {
  Dim position;
  Dim count;

  bool operator==(const Pick&) const = default;
};

// The pick that `op` is, if it slices one row off a constant.
std::optional<Pick> AsPick(Operation* op, Constants& constants) {
  auto slice = mlir::dyn_cast<SliceOp>(op);
  if (!slice || RankOf(slice) == 0 || ShapeOf(slice)[0] != 1 ||
      !constants.Contains(slice.getInput()) || !IsStatic(Dims(slice.getStarts()).subspan(1))) {
    return std::nullopt;
  }
  return Pick{slice.getStarts()[0], ShapeOf(slice.getInput())[0]};
}

bool CanStack(Operation* op) {
  if (auto slice = mlir::dyn_cast<SliceOp>(op)) return IsStatic(slice.getStarts());
  if (auto pad = mlir::dyn_cast<PadOp>(op)) return IsStatic(pad.getLow()) && SplatOf(pad.getFill());
  return mlir::isa<BroadcastOp, DequantizeOp, MapOp, PackOp, ReduceOp, ReshapeOp, TransposeOp>(op);
}

// The one pick from which `value` follows. Nothing if it is a constant, or depends on more.
std::optional<Pick> PickBehind(Value value, Constants& constants) {
  std::optional<Pick> found;
  Dim picked_bytes = 0;
  llvm::SetVector<Value> values;
  values.insert(value);
  for (size_t i = 0; i < values.size(); ++i) {
    if (constants.Contains(values[i])) continue;
    Operation* op = values[i].getDefiningOp();
    if (op == nullptr || i > kMostOperations || !IsStatic(ShapeOf(values[i]))) return std::nullopt;
    if (const std::optional<Pick> pick = AsPick(op, constants)) {
      if (found && found != pick) return std::nullopt;
      found = pick;
      picked_bytes = picked_bytes + BytesOf(values[i]);
    } else if (CanStack(op)) {
      values.insert_range(op->getOperands());
    } else {
      return std::nullopt;
    }
  }
  return IsKnownAtMost(BytesOf(value), picked_bytes * kMostGrowth) ? found : std::nullopt;
}

// Gives a value for every position of the pick, along a new first axis.
class Stacker {
 public:
  Stacker(const Dim& count, Constants& constants, GraphBuilder& graph)
      : count_(count), constants_(constants), graph_(graph) {}

  Value Stack(Value value) {
    const Shape shape = Join({Shape{count_}, ShapeOf(value)});
    if (constants_.Contains(value)) return graph_.Broadcast(value, shape);
    if (const Value known = stacks_.lookup(value)) return known;
    const Value stack = Build(value.getDefiningOp(), shape);
    return stacks_[value] = stack;
  }

 private:
  Value Build(Operation* op, const Shape& shape) {
    if (AsPick(op, constants_)) {
      auto slice = mlir::cast<SliceOp>(op);
      Index starts = slice.getStarts();
      Shape sizes = ShapeOf(slice);
      Sizes steps = slice.getSteps().vec();
      std::tie(starts[0], sizes[0], steps[0]) = std::tuple(0, count_, 1);
      return graph_.Reshape(graph_.Slice(slice.getInput(), starts, sizes, steps), shape);
    }
    const Value input = Stack(op->getOperand(0));
    const auto after = [](const auto& first, auto rest) {
      rest.insert(rest.begin(), first);
      return rest;
    };
    const auto shifted = [](llvm::ArrayRef<int64_t> axes) {
      Sizes later = axes.vec();
      for (int64_t& axis : later) ++axis;
      return later;
    };
    return llvm::TypeSwitch<Operation*, Value>(op)
        .Case([&](BroadcastOp) { return graph_.Broadcast(input, shape); })
        .Case([&](ReshapeOp) { return graph_.Reshape(input, shape); })
        .Case([&](TransposeOp turn) {
          return graph_.Transpose(input, after(0, shifted(turn.getPermutation())));
        })
        .Case([&](SliceOp slice) {
          return graph_.Slice(input, after(0, slice.getStarts()), shape,
                              after(1, slice.getSteps().vec()));
        })
        .Case([&](PadOp pad) {
          return graph_.Pad(input, pad.getFill(), after(0, pad.getLow()), after(0, pad.getHigh()));
        })
        .Case([&](ReduceOp reduce) {
          return graph_.Reduce(reduce.getFn(), input, shifted(reduce.getAxes()), reduce.getMean());
        })
        .Default([&](Operation*) { return WithStackedOperands(op, shape); });
  }

  Value WithStackedOperands(Operation* op, const Shape& shape) {
    const auto operands = llvm::map_to_vector(op->getOperands(), [&](Value x) { return Stack(x); });
    Operation* copy = graph_.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(WithShape(op->getResult(0), shape));
    if (auto pack = mlir::dyn_cast<PackOp>(copy)) pack.setBatchRank(pack.getBatchRank() + 1);
    return copy->getResult(0);
  }

  Dim count_;
  Constants& constants_;
  GraphBuilder& graph_;
  llvm::DenseMap<Value, Value> stacks_;
};

}  // namespace

bool IsWeight(Value value, Constants& constants) {
  return constants.Contains(value) || PickBehind(value, constants);
}

void PrepareWholeStacks(mlir::func::FuncOp function) {
  Constants constants;
  bool has_changed = false;
  for (Operation& op : function.front()) {
    if (!mlir::isa<UnpackOp, QuantizedDotOp>(op) && !kWidensAttribute.Of(&op)) continue;
    for (mlir::OpOperand& operand : op.getOpOperands()) {
      const std::optional<Pick> pick = PickBehind(operand.get(), constants);
      if (!pick) continue;
      GraphBuilder graph(&op);
      const Value stack = Stacker(pick->count, constants, graph).Stack(operand.get());
      operand.set(
          graph.Reshape(graph.SliceAxis(stack, 0, pick->position, 1), ShapeOf(operand.get())));
      has_changed = true;
    }
  }
  if (has_changed) RemoveUnused(function);
}

}  // namespace ingot
