// Makes one matmul of neighbours that have one left-hand side. passes.td has an example.

#include "compiler/passes/passes.h"
#include "compiler/passes/quantized/quantized_matrix.h"
#include "compiler/passes/rewrite.h"
#include "ops/reads.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using Values = llvm::SmallVector<Value>;

Values OperandsAt(llvm::ArrayRef<Value> results, unsigned position) {
  return llvm::map_to_vector(
      results, [&](Value result) -> Value { return result.getDefiningOp()->getOperand(position); });
}

// Whether the two matrices can lie side by side in the form in which they are stored.
bool AreAlike(Value a, Value b) {
  DequantizeOp first = QuantizedMatrixOf(a);
  DequantizeOp second = QuantizedMatrixOf(b);
  if (ElementOf(a) != ElementOf(b) || !first || !second)
    return ElementOf(a) == ElementOf(b) && !first && !second;
  const auto same_type = [](Value x, Value y) { return ElementOf(x) == ElementOf(y); };
  return first->getAttrDictionary() == second->getAttrDictionary() &&
         std::ranges::equal(Dims(ShapeOf(first)).last(2), Dims(ShapeOf(second)).last(2)) &&
         llvm::all_of_zip(first->getOperands(), second->getOperands(), same_type);
}

class Merger {
 public:
  Merger(llvm::ArrayRef<Value> dots, Constants& constants)
      : first_(dots.front().getDefiningOp<DotOp>()),
        parts_(dots),
        graph_(first_),
        constants_(constants) {}

  void Run() {
    Locate();
    Value merged =
        graph_.Dot(first_.getLhs(), JoinMatrices(OperandsAt(parts_, 1)), 1, ElementOf(first_));
    while (const Value next = MergeUsers(merged)) merged = next;
    Dim start = 0;
    for (Value part : parts_) {
      graph_.setLoc(part.getLoc());
      part.replaceAllUsesWith(
          graph_.SliceAxis(merged, RankOf(merged) - 1, start, ShapeOf(part).back()));
      start = start + ShapeOf(part).back();
    }
  }

 private:
  void Locate() {
    graph_.setLoc(graph_.getFusedLoc(llvm::map_to_vector(parts_, std::mem_fn(&Value::getLoc))));
  }

  // Moves what computes `value` before the first matmul, if that is small or constant.
  bool MakeAvailable(Value value) {
    Operation* op = value.getDefiningOp();
    if (op == nullptr || op->isBeforeInBlock(first_)) return true;
    const bool is_small = IsPointwise(op) && (Product(ShapeOf(value)) == 1 || SplatOf(value));
    if (!is_small && !constants_.Contains(value)) return false;
    if (!llvm::all_of(op->getOperands(), [&](Value input) { return MakeAvailable(input); }))
      return false;
    op->moveBefore(first_);
    return true;
  }

  Value JoinConstants(const Values& constants, int64_t axis) {
    for (const Value constant : constants) MakeAvailable(constant);
    const std::optional<HostTensor> splat = SplatOf(constants.front());
    const auto is_equal = [&](Value other) {
      return SplatOf(other) && std::ranges::equal(SplatOf(other)->bytes(), splat->bytes());
    };
    const Value joined = graph_.Concat(constants, axis);
    return splat && llvm::all_of(constants, is_equal)
               ? graph_.Broadcast(graph_.Constant(*splat), ShapeOf(joined))
               : joined;
  }

  Value JoinMatrices(const Values& matrices) {
    DequantizeOp first = QuantizedMatrixOf(matrices.front());
    if (!first) return JoinConstants(matrices, 1);
    const Values blocks = llvm::map_to_vector(
        matrices, [](Value matrix) -> Value { return QuantizedMatrixOf(matrix); });
    const Value codes = JoinConstants(OperandsAt(blocks, 0), 0);
    const Value scales = JoinConstants(OperandsAt(blocks, 1), 0);
    const Value joined = graph_.Dequantize(codes, scales, JoinConstants(OperandsAt(blocks, 2), 0),
                                           8 / first.codes_per_byte(), ElementOf(matrices.front()),
                                           first.getRoundsActivations());
    return MatrixOfBlocks(joined, first_.depth().front(), graph_);
  }

  // One row for all the columns, from a tensor for each part that repeats a row. Null if they are
  // not constants, one shared scalar, or the same arithmetic on such.
  Value JoinRows(Values rows) {
    for (Value& row : rows) row = Unbroadcast(row);
    const auto is_row = [](Value row) {
      return RankOf(row) == 0 || Product(ShapeOf(row)) == ShapeOf(row).back();
    };
    if (!llvm::all_of(rows, is_row)) return {};
    for (Value& row : rows) {
      while (row.getDefiningOp<ReshapeOp>()) row = row.getDefiningOp()->getOperand(0);
    }
    if (llvm::all_equal(rows) && Product(ShapeOf(rows.front())) == 1) {
      return MakeAvailable(rows.front()) ? graph_.Reshape(rows.front(), {}) : Value();
    }
    if (llvm::all_of(rows,
                     [&](Value row) { return constants_.Contains(row) && MakeAvailable(row); })) {
      for (auto [row, part] : llvm::zip(rows, parts_)) {
        row =
            graph_.Broadcast(graph_.Reshape(row, {Product(ShapeOf(row))}), {ShapeOf(part).back()});
      }
      return JoinConstants(rows, 0);
    }
    return JoinMaps(rows, {});
  }

  // The same `map` of each part, as one. `merged` stands for the parts themselves.
  Value JoinMaps(const Values& results, Value merged) {
    auto first = results.front().getDefiningOp<MapOp>();
    const auto is_alike = [&](Value result) {
      return DefiningMap(result, first.getFn()) && ElementOf(result) == ElementOf(first) &&
             ElementOf(result.getDefiningOp()->getOperands().back()) ==
                 ElementOf(first.getInputs().back());
    };
    if (!first || !llvm::all_of(results, is_alike)) return {};
    Values operands;
    for (const unsigned position : llvm::seq(first.getNumOperands())) {
      const Values inputs = OperandsAt(results, position);
      operands.push_back(inputs == parts_ ? merged : JoinRows(inputs));
      if (!operands.back()) return {};
    }
    return first.Reapply(graph_, operands);
  }

  // Takes in the next step of each part's epilogue, if they all have the same.
  Value MergeUsers(Value merged) {
    Values users;
    for (const Value part : parts_) {
      if (!part.hasOneUse() || !mlir::isa<MapOp>(*part.user_begin())) return {};
      users.push_back(part.user_begin()->getResult(0));
    }
    Value joined = JoinMaps(users, merged);
    if (!joined) return {};
    parts_ = users;
    Locate();
    if (joined != merged) joined.setLoc(graph_.getLoc());
    return joined;
  }

  DotOp first_;
  Values parts_;  // What the columns of the merged tensor stand for so far.
  GraphBuilder graph_;
  Constants& constants_;
};

}  // namespace

#define GEN_PASS_DEF_MERGEMATMULS
#include "compiler/passes/passes.h.inc"

struct MergeMatmulsPass : impl::MergeMatmulsBase<MergeMatmulsPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    Constants constants;
    std::vector<Values> groups(1);
    for (Operation& op : function.front()) {
      if (!mlir::isa<DotOp, ConvOp, AttentionOp>(op) || constants.Contains(op.getResult(0)))
        continue;
      auto dot = mlir::dyn_cast<DotOp>(op);
      const auto runs_later = [&](Operation* user) {
        return user->getNumResults() != 1 || !constants.Contains(user->getResult(0));
      };
      // A matrix that has other readers would be stored twice.
      const bool may_merge = dot && RankOf(dot.getRhs()) == 2 && IsStatic(ShapeOf(dot.getRhs())) &&
                             constants.Contains(dot.getRhs()) &&
                             llvm::count_if(dot.getRhs().getUsers(), runs_later) == 1;
      DotOp last = groups.back().empty() ? DotOp() : groups.back().back().getDefiningOp<DotOp>();
      const bool joins = may_merge && last && last.getLhs() == dot.getLhs() &&
                         ElementOf(last) == ElementOf(dot) && AreAlike(last.getRhs(), dot.getRhs());
      if (last && !joins) groups.emplace_back();
      if (may_merge) groups.back().push_back(dot);
    }
    for (const Values& group : groups) {
      if (group.size() > 1) Merger(group, constants).Run();
    }
  }
};

}  // namespace ingot
