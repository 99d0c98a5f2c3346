// There are two kinds of mask.
//
// - A *hard* one gives a key the score of minus infinity. The key then never weighs anything.
// - A *soft* one gives it a huge negative score, such as the lowest f32. The key weighs exactly
//   nothing too, unless the whole row is masked: then all keys weigh alike. So a row in which soft
//   masks leave nothing keeps all that the hard ones leave.
//
// A penalty such as -10000 is no mask, since a large score could outweigh it.

#include "compiler/passes/attention/key_range.h"

#include <cmath>

#include "compiler/passes/rewrite.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Value;
using enum ElementType;

constexpr double kHidden = -1e30;
// Sums of a few positions within this do not overflow.
constexpr double kFarthest = 0x1p60;

// What a key must satisfy. The bounds have one element for each row, or broadcast to that.
struct Conditions {
  bool empty() const { return begins.empty() && ends.empty() && others.empty(); }

  std::vector<Value> begins;
  std::vector<Value> ends;
  std::vector<Value> others;  // Booleans for each row and key.
};

// slope * key + rest
struct Line {
  int64_t slope;
  Value rest;
};

std::optional<double> PenaltyOf(Value scalar) {
  const std::optional<HostTensor> splat = SplatOf(scalar);
  if (!splat || !(splat->Get<double>(0) <= kHidden)) return std::nullopt;
  return splat->Get<double>(0);
}

class RangeFinder {
 public:
  RangeFinder(Formula& formula, GraphBuilder& graph)
      : formula_(formula), graph_(graph), keys_(formula.shape().back()) {}

  // Follows the score back through the steps that keep a masked key masked. Gives the score without
  // what the hard bounds say.
  Value Collect(Value score, bool may_be_hard = true) {
    auto map = score.getDefiningOp<MapOp>();
    if (!map) return score;
    llvm::SmallVector<Value> inputs = map.getInputs();
    const auto depends = [&](Value input) { return formula_.DependsOnProduct(input); };
    if (llvm::count_if(inputs, depends) != 1) return score;
    const size_t position = llvm::find_if(inputs, depends) - inputs.begin();
    const size_t other = map.getFn() == Fn::kAdd ? 1 - position : 0;
    if (map.getFn() == Fn::kAdd) {
      inputs[other] = AddBias(inputs[other], may_be_hard);
    } else if (map.getFn() == Fn::kSelect && position > 0 && PenaltyOf(inputs[3 - position])) {
      may_be_hard = may_be_hard && std::isinf(*PenaltyOf(inputs[3 - position]));
      inputs[other] = AddMask(inputs[other], position == 1, may_be_hard);
    } else if (map.getFn() != Fn::kCast || !IsFloat(ElementOf(inputs[0]))) {
      return score;
    }
    inputs[position] = Collect(inputs[position], may_be_hard);
    return inputs[other] ? map.Reapply(formula_.scalars(), inputs) : inputs[position];
  }

  llvm::SmallVector<Value> Bounds(bool reads_masks) {
    if (!biases_.empty() && reads_masks &&
        llvm::none_of(biases_, [&](Value bias) { return IsOfEachHead(bias); })) {
      Term sum(graph_, graph_.Cast(biases_.front(), kF32));
      for (const Value bias : llvm::drop_begin(biases_)) sum = sum + graph_.Cast(bias, kF32);
      soft_.others.push_back(~(sum <= kHidden));
    } else if (!biases_.empty() ||
               (!reads_masks && !(soft_.others.empty() && hard_.others.empty()))) {
      soft_ = {};  // What is not looked at could hide all that these leave.
    }
    if (!reads_masks) hard_.others.clear();
    if (hard_.empty() && soft_.empty()) return {};

    const auto [begin, end] = BoundsOf(hard_);
    if (soft_.empty()) return {PerRow(begin), PerRow(end)};
    llvm::append_range(soft_.begins, hard_.begins);
    llvm::append_range(soft_.ends, hard_.ends);
    llvm::append_range(soft_.others, hard_.others);
    if (!soft_.others.empty()) {
      // Only a search of all conditions at once shows whether any key is left.
      for (const Value bound : std::exchange(soft_.begins, {}))
        soft_.others.push_back(Keys() >= bound);
      for (const Value bound : std::exchange(soft_.ends, {}))
        soft_.others.push_back(Keys() < bound);
    }
    const auto [soft_begin, soft_end] = BoundsOf(soft_);
    const Term has_keys = soft_begin < soft_end;
    return {PerRow(Select(has_keys, soft_begin, begin)), PerRow(Select(has_keys, soft_end, end))};
  }

 private:
  Term Keys() { return {graph_, graph_.Iota(keys_)}; }

  Value PerRow(Value bound) {
    Shape shape = formula_.shape();
    shape.back() = 1;
    return graph_.Reshape(graph_.Broadcast(bound, shape), Shape(shape.begin(), shape.end() - 1));
  }

  // To search such a bias would take a good part of the time that the attention does.
  bool IsOfEachHead(Value bias) const {
    const Shape& shape = ShapeOf(Unbroadcast(bias));
    return shape.end()[-2] != 1 && shape.size() > 3 && shape.end()[-3] != 1;
  }

  // Of an operation on two parts, of which either may be gone.
  Value Rejoin(MapOp map, Value first, Value second) {
    return first && second ? map.Reapply(formula_.scalars(), {first, second})
           : first         ? first
                           : second;
  }

  // These two give what is left of the mask within the hard bounds, or null if nothing is.
  Value AddBias(Value bias, bool may_be_hard) {
    if (SplatOf(bias) && !PenaltyOf(bias))
      return SplatOf(bias)->Get<double>(0) == 0 ? Value() : bias;
    auto map = bias.getDefiningOp<MapOp>();
    if (map && map.getFn() == Fn::kCast && IsHalf(ElementOf(map.getOperand(0)))) {
      const Value rest = AddBias(map.getOperand(0), may_be_hard);
      return rest ? map.Reapply(formula_.scalars(), {rest}) : rest;
    }
    if (map && map.getFn() == Fn::kAdd) {
      const Value first = AddBias(map.getOperand(0), may_be_hard);
      return Rejoin(map, first, AddBias(map.getOperand(1), may_be_hard));
    }
    for (const unsigned kept : {1, 2}) {
      if (!map || map.getFn() != Fn::kSelect || !PenaltyOf(map.getOperand(3 - kept))) continue;
      const bool is_hard = may_be_hard && std::isinf(*PenaltyOf(map.getOperand(3 - kept)));
      llvm::SmallVector<Value> inputs = map.getInputs();
      inputs[0] = AddMask(inputs[0], kept == 1, is_hard);
      const Value rest = AddBias(inputs[kept], is_hard);
      if (!inputs[0]) return rest;
      inputs[kept] = rest ? rest : formula_.scalars().Scalar(ElementOf(bias), 0);
      return map.Reapply(formula_.scalars(), inputs);
    }
    biases_.push_back(formula_.TensorOf(bias));
    return bias;
  }

  // A key stays if `condition` has the value `holds`.
  Value AddMask(Value condition, bool holds, bool is_hard) {
    Conditions& conditions = is_hard ? hard_ : soft_;
    auto map = condition.getDefiningOp<MapOp>();
    if (map && map.getFn() == Fn::kNot) {
      const Value rest = AddMask(map.getOperand(0), !holds, is_hard);
      return rest ? map.Reapply(formula_.scalars(), {rest}) : rest;
    }
    if (map && map.getFn() == (holds ? Fn::kAnd : Fn::kOr)) {
      const Value first = AddMask(map.getOperand(0), holds, is_hard);
      return Rejoin(map, first, AddMask(map.getOperand(1), holds, is_hard));
    }
    if (map && AddComparison(map, holds, conditions)) return is_hard ? Value() : condition;
    const Term truths(graph_, Unbroadcast(formula_.TensorOf(condition)));
    conditions.others.push_back(holds ? truths : ~truths);
    return condition;
  }

  bool AddComparison(MapOp map, bool holds, Conditions& conditions) {
    if (map.getFn() != Fn::kLess && map.getFn() != Fn::kLessEqual) return false;
    const std::optional<Line> less = LineOf(map.getOperand(holds ? 0 : 1));
    const std::optional<Line> more = LineOf(map.getOperand(holds ? 1 : 0));
    if (!less || !more || std::abs(less->slope - more->slope) != 1) return false;
    const bool is_strict = (map.getFn() == Fn::kLess) == holds;
    const Term room = Term(graph_, more->rest) - less->rest;
    if (less->slope > more->slope) {
      conditions.ends.push_back(is_strict ? room : room + 1.0);
    } else {
      conditions.begins.push_back(is_strict ? 1.0 - room : -room);
    }
    return true;
  }

  std::optional<Line> LineOf(Value scalar) {
    if (ElementOf(scalar) != kI64) return std::nullopt;
    const Value tensor = formula_.TensorOf(scalar);
    if (!VariesAlongKeys(tensor)) {
      return Line{0, Clamp(Term(graph_, Unbroadcast(tensor)), -kFarthest, kFarthest)};
    }
    auto map = scalar.getDefiningOp<MapOp>();
    if (!map) return LineOfPositions(tensor);
    if (map.getFn() != Fn::kAdd && map.getFn() != Fn::kSub) return std::nullopt;
    const std::optional<Line> a = LineOf(map.getOperand(0));
    const std::optional<Line> b = LineOf(map.getOperand(1));
    if (!a || !b) return std::nullopt;
    return Line{map.getFn() == Fn::kAdd ? a->slope + b->slope : a->slope - b->slope,
                graph_.Map(map.getFn(), {a->rest, b->rest})};
  }

  // Of a view of an `iota`.
  std::optional<Line> LineOfPositions(Value tensor) {
    const Index index = Positions("i", ShapeOf(tensor));
    ElementSource source{tensor, index};
    while (IsView(source.tensor.getDefiningOp())) {
      source = source.tensor.getDefiningOp<IndexMapOp>().Sources(source.index).front();
    }
    if (!source.tensor.getDefiningOp<IotaOp>()) return std::nullopt;
    const Dim rest = source.index[0] - index.back();
    if (llvm::any_of(index, [&](const Dim& position) { return rest.DependsOn(position); })) {
      return std::nullopt;
    }
    return Line{1, graph_.DimValue(rest)};
  }

  std::pair<Term, Term> BoundsOf(const Conditions& conditions) {
    Term begin(graph_, graph_.DimValue(0));
    Term end(graph_, graph_.DimValue(keys_));
    for (const Value bound : conditions.begins) begin = Max(begin, bound);
    for (const Value bound : conditions.ends) end = Min(end, bound);
    if (conditions.others.empty()) return {begin, end};
    Term stays(graph_, conditions.others.front());
    for (const Value other : llvm::drop_begin(conditions.others))
      stays = stays & Term(graph_, other);
    stays = {graph_, Unbroadcast(stays)};
    const Term key = Keys().As(keys_.range().max < INT32_MAX ? kI32 : kI64);
    const auto extreme = [&](Fn fn, Term positions) {
      return Term(graph_, graph_.ReduceInPlace(fn, positions, {RankOf(positions) - 1})).As(kI64);
    };
    return {Max(begin, extreme(Fn::kMin, Select(stays, key, keys_))),
            Min(end, extreme(Fn::kMax, Select(stays, key + 1.0, 0.0)))};
  }

  Formula& formula_;
  GraphBuilder& graph_;
  Dim keys_;
  Conditions hard_;
  Conditions soft_;
  std::vector<Value> biases_;  // Terms that may hold anything.
};

}  // namespace

KeyRange FindKeyRange(Formula& formula, Value score, bool reads_masks, GraphBuilder& graph) {
  RangeFinder finder(formula, graph);
  score = finder.Collect(score);
  return {finder.Bounds(reads_masks), score};
}

}  // namespace ingot
