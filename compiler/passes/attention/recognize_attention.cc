// Raises a matmul, a softmax and a matmul to an `attention`. passes.td has an example.

#include <cmath>

#include "compiler/passes/attention/formula.h"
#include "compiler/passes/attention/key_range.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "llvm/ADT/SetVector.h"
#include "ops/reads.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using enum ElementType;

constexpr size_t kLongestStretch = 48;
// Fewer keys fill a tile or two, so there is nothing to skip.
constexpr int64_t kFewestSkipped = 128;
constexpr int64_t kLargestGroup = 128;

// A batch of matmuls, in a type that is computed as f32. With one head of keys, all of them may
// have one right-hand side, which its dynamic size tells from a weight.
DotOp AsBatchedMatmul(Operation* op) {
  auto dot = mlir::dyn_cast<DotOp>(op);
  if (!dot || dot.getDepthRank() != 1 || RankOf(dot) < 3) return {};
  const Shape& rhs = ShapeOf(dot.getRhs());
  const bool is_batched = std::ssize(rhs) == RankOf(dot) || (rhs.size() == 2 && !IsStatic(rhs));
  return is_batched && IsFloat(ElementOf(dot)) && ElementOf(dot) != kF64 ? dot : DotOp();
}

Value RhsOfEach(DotOp dot, GraphBuilder& graph) {
  return graph.Broadcast(dot.getRhs(), Join({Dims(ShapeOf(dot)).first(RankOf(dot) - 2),
                                             Dims(ShapeOf(dot.getRhs())).last(2)}));
}

// What follows from a matrix of scores or weights element by element, and who else reads that.
// Reshapes may regroup the batch axes, as long as each matrix stays what it is.
struct Stretch {
  explicit Stretch(Value start) {
    values.insert(start);
    for (size_t i = 0; i < values.size(); ++i) {
      for (Operation* user : values[i].getUsers()) {
        const Value result = mlir::isa<MapOp, ReshapeOp>(user) ? user->getResult(0) : Value();
        if (result && i < kLongestStretch && ElementOf(result) != kF64 && RankOf(result) >= 2 &&
            std::ranges::equal(Dims(ShapeOf(result)).last(2), Dims(ShapeOf(start)).last(2))) {
          values.insert(result);
        } else {
          readers.insert(user);
        }
      }
    }
  }

  llvm::SetVector<Value> values;
  llvm::SetVector<Operation*> readers;
};

bool IsSplatOf(Value value, double number) {
  const std::optional<HostTensor> splat = SplatOf(value);
  return splat && splat->Get<double>(0) == number;
}

bool IsFloatCast(Value value) {
  MapOp cast = DefiningMap(value, Fn::kCast);
  return cast && IsFloat(ElementOf(cast)) && IsFloat(ElementOf(cast.getOperand(0)));
}

// What `value` is except for its shape and its rounding.
Value Bare(Value value) {
  while (value.getDefiningOp<ReshapeOp>() || IsFloatCast(value)) {
    value = value.getDefiningOp()->getOperand(0);
  }
  return value;
}

// Exporters spell "all" and "any" with negations, and with casts to integers and back. This gives
// the boolean under those, and flips `holds` for each negation.
Value BareCondition(Value value, bool& holds) {
  for (;;) {
    Operation* op = value.getDefiningOp();
    const bool negates = DefiningMap(value, Fn::kNot) && ElementOf(value) == kBool;
    if (!negates && !mlir::isa_and_present<ReshapeOp, BroadcastOp>(op) &&
        !DefiningMap(value, Fn::kCast)) {
      return value;
    }
    holds ^= negates;
    value = op->getOperand(0);
  }
}

// Applies the views at the end of `value` to what `replace` makes of the tensor under them.
Value UnderViews(Value value, llvm::function_ref<Value(Value)> replace, GraphBuilder& graph) {
  Operation* op = value.getDefiningOp();
  if (!IsView(op)) return replace(value);
  const Value inner = UnderViews(op->getOperand(0), replace, graph);
  return inner == op->getOperand(0) ? value : Through(op, inner, graph);
}

// What `map` multiplies its first operand by, if that is a constant of moderate size.
std::optional<double> ConstantFactorOf(MapOp map) {
  const std::optional<HostTensor> splat = map ? SplatOf(map.getInputs().back()) : std::nullopt;
  if (!splat || (map.getFn() != Fn::kMul && map.getFn() != Fn::kDiv)) return std::nullopt;
  const double factor = std::pow(splat->Get<double>(0), map.getFn() == Fn::kMul ? 1 : -1);
  return factor >= 0x1p-12 && factor <= 0x1p12 ? std::optional(factor) : std::nullopt;
}

// Exporters scale the queries and the keys. This takes such factors off, and into `scale`.
Value Unscaled(Value matrix, double& scale, GraphBuilder& graph) {
  const auto unscale = [&](Value value) {
    const std::optional<double> factor = ConstantFactorOf(value.getDefiningOp<MapOp>());
    scale *= factor.value_or(1);
    return factor ? value.getDefiningOp()->getOperand(0) : value;
  };
  return UnderViews(matrix, unscale, graph);
}

// The half type that `value` is rounded to before anything computes with it.
std::optional<ElementType> RoundedTo(Value value) {
  if (IsHalf(ElementOf(value))) return ElementOf(value);
  if (!value.hasOneUse()) return std::nullopt;
  Operation* user = *value.user_begin();
  const bool passes =
      IsView(user) || (mlir::isa<MapOp>(user) && (IsFloatCast(user->getResult(0)) ||
                                                  DefiningMap(user->getResult(0), Fn::kSelect)));
  return passes ? RoundedTo(user->getResult(0)) : std::nullopt;
}

// Where halves were widened only to be multiplied, they stay as they are.
void KeepNarrow(llvm::SmallVector<Value>& matrices, Value output, GraphBuilder& graph) {
  const auto narrow = llvm::map_to_vector(matrices, [&](Value matrix) {
    return UnderViews(
        matrix,
        [](Value value) {
          return IsFloatCast(value) ? value.getDefiningOp()->getOperand(0) : value;
        },
        graph);
  });
  const auto is_half = [&](Value matrix) { return ElementOf(matrix) == RoundedTo(output); };
  if (ElementOf(matrices[0]) == kF32 && llvm::all_of(narrow, is_half)) matrices.assign(narrow);
}

// How many neighbouring heads have equal keys and equal values.
int64_t GroupSize(AttentionOp op) {
  const size_t axis = op.batch().size() - 1;
  const Dim heads = op.batch().back();
  for (int64_t size = kLargestGroup; size > 1; --size) {
    if (heads == 0 || Mod(heads, size) != 0) continue;
    const Dim member = Dim::Position("member", size);
    const auto repeats = [&](Value matrix) {
      Index index = Positions("i", ShapeOf(matrix));
      index[axis] = Dim::Position("group", FloorDiv(heads, size)) * size + member;
      return IsRepeated(matrix, index, member);
    };
    if (repeats(op.keys()) && repeats(op.values())) return size;
  }
  return 1;
}

// Makes rows of the heads that share their keys.
Value GroupHeads(AttentionOp op, GraphBuilder& graph) {
  const int64_t size = GroupSize(op);
  if (size == 1) return op;
  const int64_t axis = std::ssize(op.batch()) - 1;
  const Dim groups = FloorDiv(op.batch().back(), size);
  llvm::SmallVector<Value> inputs;
  for (const auto [position, input] : llvm::enumerate(op.getInputs())) {
    Shape shape = ShapeOf(input);
    shape[axis] = size;
    shape.insert(shape.begin() + axis, groups);
    inputs.push_back(graph.Reshape(input, shape));
    if (position != 1 && position != 2) continue;
    // Not as a strided slice of the heads, which sharding could not follow.
    shape.erase(shape.begin() + axis + 1);
    inputs.back() = graph.Reshape(graph.SliceAxis(inputs.back(), axis + 1, 0, 1), shape);
  }
  return op.Variant(graph, AttentionResult::kOutput, inputs, op.getRanged());
}

class Raiser {
 public:
  Raiser(DotOp product, SoftmaxOp softmax, DotOp mix, const Stretch& scores, const Stretch& weights)
      : product_(product),
        softmax_(softmax),
        mix_(mix),
        scores_(scores),
        weights_(weights),
        graph_(mix),
        formula_(graph_, ShapeOf(product)) {}

  // Gives what replaces the second matmul, or null. `trained` has the tensors that need a gradient.
  Value Raise(const llvm::DenseSet<Value>& trained, const TargetDescription& target) {
    llvm::SmallVector<mlir::Location> locations;
    for (const Value value : llvm::concat<const Value>(scores_.values, weights_.values)) {
      locations.push_back(value.getLoc());
      const auto is_trained_extra = [&](Value input) {
        return IsOutside(input) && trained.contains(input);
      };
      if (value != product_ &&
          llvm::any_of(value.getDefiningOp()->getOperands(), is_trained_extra)) {
        return {};
      }
    }
    locations.push_back(mix_.getLoc());
    formula_.scalars().setLoc(graph_.getFusedLoc(locations));

    const Value factor = FactorOf(mix_.getLhs());
    // The softmax is one reader of the scores. Only the guard may be another.
    if (!factor || scores_.readers.size() != (guard_ == RowGuard::kEmpty ? 2 : 1)) return {};
    const llvm::SmallVector<Value> matrices = Matrices();

    KeyRange range{.score = formula_.scalars().Cast(ScoreOf(softmax_.getInput()), kF32)};
    // A library takes a mask in the inputs as it is, so a search of one would gain nothing.
    const bool reads_masks =
        Ample(formula_.shape().back()) > kFewestSkipped && !target.has_libraries;
    if (formula_.shape().back() != 1)
      range = FindKeyRange(formula_, range.score, reads_masks, graph_);
    const AttentionOp op = formula_.Build(matrices, range.bounds, range.score, factor, guard_);
    Term output(graph_, graph_.Cast(graph_.Reshape(GroupHeads(op, graph_), ShapeOf(mix_)),
                                    ElementOf(mix_)));
    for (const Value keeps : kept_rows_) output = Select(Term(graph_, keeps), output, 0.0);
    return output;
  }

 private:
  bool IsOutside(Value value) const {
    return !scores_.values.contains(value) && !weights_.values.contains(value);
  }

  // The queries, the keys and the values.
  llvm::SmallVector<Value> Matrices() {
    const int64_t last = RankOf(product_) - 1;
    Shape values = ShapeOf(product_);
    values[last - 1] = std::exchange(values[last], ShapeOf(mix_).back());
    llvm::SmallVector<Value> matrices = {
        Unscaled(product_.getLhs(), scale_, graph_),
        graph_.MoveAxis(Unscaled(RhsOfEach(product_, graph_), scale_, graph_), last, last - 1),
        graph_.Reshape(RhsOfEach(mix_, graph_), values)};
    KeepNarrow(matrices, mix_, graph_);
    if (ElementOf(matrices[2]) == ElementOf(matrices[0])) return matrices;
    for (Value& matrix : matrices) matrix = graph_.Widen(matrix);
    return matrices;
  }

  Value ScoreOf(Value value) {
    if (IsOutside(value)) return formula_.Lift(value);
    if (value == product_)
      return (Term(formula_.scalars(), formula_.product()) * scale_).As(ElementOf(value));
    if (lifted_.contains(value)) return lifted_.at(value);
    auto map = value.getDefiningOp<MapOp>();
    if (!map) return ScoreOf(value.getDefiningOp()->getOperand(0));
    // A division would take as long as the rest of the softmax.
    if (const std::optional<double> factor =
            ElementOf(map) == kF32 ? ConstantFactorOf(map) : std::nullopt) {
      return lifted_[value] = Term(formula_.scalars(), ScoreOf(map.getOperand(0))) * *factor;
    }
    const auto score_of = [&](Value input) { return ScoreOf(input); };
    const Value scalar = formula_.Apply(map, llvm::map_to_vector(map.getInputs(), score_of));
    return lifted_[value] = scalar;
  }

  // The factor by which `weights` differ from the softmax. Null if they are no multiple of it.
  Value FactorOf(Value weights) {
    GraphBuilder& scalars = formula_.scalars();
    weights = Bare(weights);
    if (weights == softmax_) return scalars.Scalar(kF32, 1);
    auto map = weights.getDefiningOp<MapOp>();
    if (!map || IsOutside(weights)) return {};
    if (map.getFn() == Fn::kSelect) return FactorOfSelection(map);
    if (map.getFn() != Fn::kMul && map.getFn() != Fn::kDiv) return {};
    const unsigned inner = map.getFn() == Fn::kMul && IsOutside(map.getOperand(0)) ? 1 : 0;
    const Value factor =
        IsOutside(map.getOperand(1 - inner)) ? FactorOf(map.getOperand(inner)) : Value();
    if (!factor) return {};
    return scalars.Map(map.getFn(),
                       {factor, scalars.Cast(formula_.Lift(map.getOperand(1 - inner)), kF32)});
  }

  Value FactorOfSelection(MapOp select) {
    const bool keeps_if_true = IsSplatOf(select.getOperand(2), 0);
    if (!keeps_if_true && !IsSplatOf(select.getOperand(1), 0)) return {};
    const Value factor = FactorOf(select.getOperand(keeps_if_true ? 1 : 2));
    const Value condition = select.getOperand(0);
    if (!factor || TakeGuard(condition, keeps_if_true)) return factor;
    if (!IsOutside(condition)) return {};
    if (!VariesAlongKeys(condition)) {
      Shape rows = ShapeOf(condition);
      rows.back() = 1;
      const Value whole = graph_.Broadcast(Unbroadcast(condition), rows);
      rows = ShapeOf(mix_);
      rows.back() = 1;
      const Term of_rows(graph_, graph_.Reshape(whole, rows));
      kept_rows_.push_back(keeps_if_true ? of_rows : ~of_rows);
      return factor;
    }
    const Term keeps(formula_.scalars(), formula_.Lift(condition));
    return Select(keeps_if_true ? keeps : ~keeps, Term(formula_.scalars(), factor), 0.0);
  }

  // A weight stays where `condition` has the value `holds`. That is a guard if it means that the
  // weight is a number, or that not all of the row's scores are minus infinity.
  bool TakeGuard(Value condition, bool holds) {
    if (guard_ != RowGuard::kNone) return false;
    const Value bare = BareCondition(condition, holds);
    if (MapOp equal = DefiningMap(bare, Fn::kEqual)) {
      const auto is_weight = [&](Value side) { return Bare(side) == softmax_; };
      if (holds && llvm::all_of(equal.getInputs(), is_weight)) guard_ = RowGuard::kNan;
    } else if (auto reduce = bare.getDefiningOp<ReduceOp>()) {
      bool counts_masked = true;
      MapOp is_masked = DefiningMap(BareCondition(reduce.getInput(), counts_masked), Fn::kEqual);
      Shape rows = ShapeOf(condition);
      rows.back() = 1;
      // A row stays unless all are masked, or if any is not.
      if (is_masked && Bare(is_masked.getOperand(0)) == Bare(softmax_.getInput()) &&
          IsSplatOf(is_masked.getOperand(1), -HUGE_VAL) && reduce.getAxes().size() == 1 &&
          reduce.getAxes()[0] == RankOf(reduce) && ShapeOf(Unbroadcast(condition)) == rows &&
          holds != counts_masked && reduce.getFn() == (counts_masked ? Fn::kMin : Fn::kMax)) {
        guard_ = RowGuard::kEmpty;
      }
    }
    return guard_ != RowGuard::kNone;
  }

  DotOp product_;
  SoftmaxOp softmax_;
  DotOp mix_;
  const Stretch& scores_;
  const Stretch& weights_;
  GraphBuilder graph_;
  Formula formula_;
  llvm::DenseMap<Value, Value> lifted_;
  double scale_ = 1;
  RowGuard guard_ = RowGuard::kNone;
  std::vector<Value> kept_rows_;  // Where one of these is false, the output's row is zero.
};

// Gives whether `product` is the first matmul of an attention, which has been raised.
bool Raise(DotOp product, const llvm::DenseSet<Value>& trained, const TargetDescription& target) {
  if (product->use_empty() || !product.depth().front().is_constant()) return false;
  const Stretch scores(product);
  const auto found = llvm::find_if(scores.readers, llvm::IsaPred<SoftmaxOp>);
  if (found == scores.readers.end() || mlir::cast<SoftmaxOp>(*found).getLog()) return false;
  auto softmax = mlir::cast<SoftmaxOp>(*found);
  const Stretch weights(softmax);
  DotOp mix = weights.readers.size() == 1 ? AsBatchedMatmul(weights.readers[0]) : DotOp();
  if (!mix || weights.values.contains(mix.getRhs()) || !ShapeOf(mix).back().is_constant())
    return false;
  const Value output = Raiser(product, softmax, mix, scores, weights).Raise(trained, target);
  if (output) mix.replaceAllUsesWith(output);
  return static_cast<bool>(output);
}

}  // namespace

#define GEN_PASS_DEF_RECOGNIZEATTENTION
#include "compiler/passes/passes.h.inc"

struct RecognizeAttentionPass : impl::RecognizeAttentionBase<RecognizeAttentionPass> {
  using RecognizeAttentionBase::RecognizeAttentionBase;

  void Rewrite(mlir::func::FuncOp function) override {
    llvm::DenseSet<Value> trained;
    for (GradientOp request : function.getOps<GradientOp>()) {
      trained.insert_range(request.getInputs());
      for (Operation* op : request.Path()) trained.insert_range(op->getResults());
    }
    bool has_raised = false;
    // Backwards, so that what a raised attention replaces has been looked at already.
    const auto dots = llvm::to_vector(function.getOps<DotOp>());
    for (DotOp dot : llvm::reverse(dots)) {
      has_raised |= AsBatchedMatmul(dot) && Raise(dot, trained, target);
    }
    if (!has_raised) return;
    RemoveUnused(function);
    MergeEqual(function);
  }
};

}  // namespace ingot
