// Replaces arithmetic on sizes and positions by its result. passes.td has an example.

#include <cmath>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "ops/term.h"

namespace ingot {
namespace {

using mlir::Operation;
using mlir::Value;
using enum ElementType;

// A boolean is 0 or 1.
using Element = std::optional<Dim>;

// How many operations the search for one element may visit.
constexpr int64_t kMostVisits = 256;
constexpr int64_t kFarthest = INT32_MAX;

// Whether an integer of this type holds the expression, with room for arithmetic on it.
bool Fits(const Dim& number, ElementType type) {
  const auto [min, max] = number.range();
  if (type == kBool) return min >= 0 && max <= 1;
  return (type == kI32 || type == kI64) && min >= -kFarthest && max <= kFarthest;
}

Element AtMost(const Dim& a, const Dim& b) {
  if (IsKnownAtMost(a, b)) return 1;
  return IsKnownAtMost(b + 1, a) ? Element(0) : std::nullopt;
}

Element AreEqual(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  return AtMost(a, b) == Dim(0) || AtMost(b, a) == Dim(0) ? Element(0) : std::nullopt;
}

Element Apply(Fn fn, ElementType type, const Dim& a, const Dim& b) {
  const bool is_logical = type == kBool;
  // clang-format off
  switch (fn) {
    case Fn::kCast:      return is_logical ? AtMost(1, Max(a, -a)) : a;
    case Fn::kNeg:       return -a;
    case Fn::kAbs:       return Max(a, -a);
    case Fn::kAdd:       return a + b;
    case Fn::kSub:       return a - b;
    case Fn::kMul:       return a * b;
    case Fn::kMax:       return Max(a, b);
    case Fn::kMin:       return Min(a, b);
    case Fn::kEqual:     return AreEqual(a, b);
    case Fn::kLess:      return AtMost(a + 1, b);
    case Fn::kLessEqual: return AtMost(a, b);
    case Fn::kNot:       return is_logical ? Element(1 - a) : std::nullopt;
    case Fn::kAnd:       return is_logical ? Element(Min(a, b)) : std::nullopt;
    case Fn::kOr:        return is_logical ? Element(Max(a, b)) : std::nullopt;
    default:             return std::nullopt;
  }
  // clang-format on
}

bool DependsOnAny(const Dim& number, Dims positions) {
  return llvm::any_of(positions, [&](const Dim& position) {
    return !position.is_constant() && number.DependsOn(position);
  });
}

class ElementFinder {
 public:
  Element Find(Value tensor, const Index& index) {
    Operation* op = tensor.getDefiningOp();
    if (op == nullptr || IsFloat(ElementOf(tensor)) || ++visits_ > kMostVisits) return std::nullopt;
    const Element element = OfOperation(op, index);
    return element && Fits(*element, ElementOf(tensor)) ? element : std::nullopt;
  }

 private:
  Element OfOperation(Operation* op, const Index& index) {
    if (mlir::isa<IotaOp>(op)) return index[0];
    if (auto dim = mlir::dyn_cast<DimOp>(op)) return dim.getValue()[0];
    if (auto constant = mlir::dyn_cast<ConstantOp>(op)) {
      if (!IsStatic(index) || BytesOf(constant) == 0) return std::nullopt;
      return constant.Tensor().Get<int64_t>(Linearize(index, ShapeOf(constant)).constant());
    }
    if (auto map = mlir::dyn_cast<MapOp>(op)) return OfMap(map, index);
    if (auto move = mlir::dyn_cast<IndexMapOp>(op)) return OfSources(move.Sources(index));
    if (auto gather = mlir::dyn_cast<GatherOp>(op)) return OfGather(gather, index);
    auto reduce = mlir::dyn_cast<ReduceOp>(op);
    return reduce ? OfReduction(reduce, index) : std::nullopt;
  }

  Element OfMap(MapOp map, const Index& index) {
    const Element first = Find(map.getInputs().front(), index);
    if (!first) return std::nullopt;
    if (map.getFn() == Fn::kSelect) {
      return first->is_constant() ? Find(map.getOperand(*first == 0 ? 2 : 1), index) : std::nullopt;
    }
    const Element last = map.getNumOperands() == 1 ? first : Find(map.getOperand(1), index);
    return last ? Apply(map.getFn(), ElementOf(map), *first, *last) : std::nullopt;
  }

  Element OfSources(llvm::ArrayRef<ElementSource> sources) {
    for (const auto& [tensor, index, guards] : sources) {
      if (llvm::any_of(guards, [](const Dim& guard) { return IsKnownAtMost(guard, -1); })) continue;
      const bool holds = llvm::all_of(guards, [](const Dim& g) { return IsKnownAtMost(0, g); });
      return holds ? Find(tensor, index) : std::nullopt;
    }
    return std::nullopt;
  }

  // An index that may be out of range is left to be checked.
  Element OfGather(GatherOp gather, const Index& index) {
    const Dims extents = Dims(ShapeOf(gather.getInput())).subspan(gather.getAxis());
    Index places;
    for (const auto [indices, extent] : llvm::zip(gather.getIndices(), extents)) {
      const Element given = Find(indices, gather.LookupIndex(index));
      if (!given) return std::nullopt;
      const Dim& place = places.emplace_back(IsKnownAtMost(*given, -1) ? *given + extent : *given);
      if (!IsKnownAtMost(0, place) || !IsKnownAtMost(place + 1, extent)) return std::nullopt;
    }
    return Find(gather.getInput(), gather.InputIndex(index, places));
  }

  Element OfReduction(ReduceOp reduce, Index index) {
    const Shape sizes = Permute(ShapeOf(reduce.getInput()), reduce.getAxes());
    const Index reduced = Positions(std::format("r{}.", visits_), sizes);
    for (const auto [axis, position] : llvm::zip(reduce.getAxes(), reduced)) {
      index.insert(index.begin() + axis, position);
    }
    const Element term = Find(reduce.getInput(), index);
    if (!term || DependsOnAny(*term, reduced) || !IsKnownAtMost(1, Product(sizes)) ||
        reduce.getFn() == Fn::kMul) {
      return std::nullopt;
    }
    return reduce.getFn() == Fn::kAdd ? *term * Product(sizes) : *term;
  }

  int64_t visits_ = 0;
};

// The number that every element equals, if the operation only moves copies of that.
std::optional<HostTensor> SplatMovedBy(Operation* op) {
  auto scatter = mlir::dyn_cast<ScatterOp>(op);
  const bool replaces = scatter && !scatter.getFn();
  if (!replaces && !mlir::isa<ConcatOp, PadOp, GatherOp>(op)) return std::nullopt;
  const size_t count = replaces ? 2 : mlir::isa<GatherOp>(op) ? 1 : op->getNumOperands();
  const std::optional<HostTensor> first = SplatOf(op->getOperand(0));
  const auto is_alike = [&](Value operand) {
    return SplatOf(operand) && std::ranges::equal(SplatOf(operand)->bytes(), first->bytes());
  };
  return llvm::all_of(op->getOperands().take_front(count), is_alike) ? first : std::nullopt;
}

// As in `mask[:, :, :, :length] = other`, once the length is known to be all of it.
bool ReplacesEverything(ScatterOp scatter) {
  const Index index = Positions("i", ShapeOf(scatter));
  return !scatter.getFn() && scatter.getIndices().size() == index.size() &&
         ShapeOf(scatter.getUpdates()) == ShapeOf(scatter) &&
         llvm::all_of_zip(scatter.getIndices(), index, [&](Value indices, const Dim& position) {
           return ElementFinder().Find(indices, index) == position;
         });
}

// As in `triu(lowest) * is_future`, where no key is in the future. The zero may change its sign.
bool ZeroesFiniteNumbers(MapOp product) {
  const auto is_finite = [](Value number) {
    return SplatOf(number) && std::isfinite(SplatOf(number)->Get<double>(0));
  };
  Value factor = product.getOperand(0);
  while (IsView(factor.getDefiningOp())) factor = factor.getDefiningOp()->getOperand(0);
  MapOp choice = DefiningMap(factor, Fn::kSelect);
  const std::optional<HostTensor> zero = SplatOf(product.getOperand(1));
  return choice && llvm::all_of(choice.getInputs().drop_front(), is_finite) && zero &&
         zero->Get<double>(0) == 0;
}

Value Fold(Operation* op, GraphBuilder& graph) {
  const Value tensor = op->getResult(0);
  if (SplatOf(tensor) || mlir::isa<DimOp>(op)) return {};
  if (const std::optional<HostTensor> splat = SplatMovedBy(op)) {
    return graph.Broadcast(graph.Constant(*splat), ShapeOf(tensor));
  }
  if (auto scatter = mlir::dyn_cast<ScatterOp>(op); scatter && ReplacesEverything(scatter)) {
    return scatter.getUpdates();
  }
  if (MapOp product = DefiningMap(tensor, Fn::kMul); product && ZeroesFiniteNumbers(product)) {
    return product.getOperand(1);
  }
  if (auto scan = mlir::dyn_cast<ScanOp>(op);
      scan && scan.getFn() == Fn::kAdd && SplatOf(scan.getInput())) {
    const Term counts = Term(graph, graph.Iota(ShapeOf(scan).back())) + 1.0;
    return counts.As(ElementOf(scan)) * scan.getInput();
  }
  const Index index = Positions("i", ShapeOf(tensor));
  const Element element = ElementFinder().Find(tensor, index);
  if (!element || DependsOnAny(*element, index)) return {};
  return graph.Broadcast(graph.Cast(graph.DimValue(*element), ElementOf(tensor)), ShapeOf(tensor));
}

}  // namespace

#define GEN_PASS_DEF_FOLDPOSITIONS
#include "compiler/passes/passes.h.inc"

struct FoldPositionsPass : impl::FoldPositionsBase<FoldPositionsPass> {
  void Rewrite(mlir::func::FuncOp function) override {
    RewriteInOrder(function, Fold);
    MergeEqual(function);
  }
};

}  // namespace ingot
