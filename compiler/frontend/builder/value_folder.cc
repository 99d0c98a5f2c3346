#include "compiler/frontend/builder/value_folder.h"

#include <cmath>
#include <utility>

#include "compiler/frontend/builder/dim_solver.h"
#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/builder/rejection.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"
#include "ops/evaluator/evaluator.h"
#include "ops/model.h"

namespace ingot::frontend {
namespace {

using mlir::Value;
using enum Fn;
using Element = std::optional<KnownNumber>;

// Of a tensor whose elements are expressions.
constexpr int64_t kMostNumbers = 8 * kMostAxes;
constexpr int kReach = 6;
constexpr double kTrivialCost = 0x1p16;

bool HasAtMost(Value value, int64_t elements) {
  return IsStatic(ShapeOf(value)) && Product(ShapeOf(value)).constant() <= elements;
}

Sizes Constants(Dims dims) {
  Sizes sizes;
  for (const Dim& dim : dims) sizes.push_back(dim.constant());
  return sizes;
}

KnownNumber ElementAt(const HostTensor& tensor, int64_t position) {
  if (IsFloat(tensor.type())) return {1, tensor.Get<double>(position)};
  return {tensor.Get<int64_t>(position)};
}

Element ApplyToIntegers(Fn fn, ElementType type, const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return {{ApplyFn(fn, type, a.constant(), b.constant())}};
  if (fn == kDiv || fn == kRem) {
    if (fn == kRem && IsKnownAtMost(0, a) && IsKnownAtMost(0, b)) return {{Mod(a, b)}};
    const std::optional<Dim> quotient = TruncatingDiv(a, b);
    if (!quotient) return std::nullopt;
    return {{fn == kDiv ? *quotient : a - *quotient * b}};
  }
  // clang-format off
  switch (fn) {
    case kNeg: return {{-a}};
    case kAbs: return {{Max(a, -a)}};
    case kAdd: return {{a + b}};
    case kSub: return {{a - b}};
    case kMul: return {{a * b}};
    case kMax: return {{Max(a, b)}};
    case kMin: return {{Min(a, b)}};
    case kEqual: return {{IndicateEqual(a, b)}};
    case kLess: return {{IndicateLess(a, b)}};
    case kLessEqual: return {{1 - IndicateLess(b, a)}};
    default: if (type != ElementType::kBool) return std::nullopt;
  }
  switch (fn) {
    case kNot: return {{1 - a}};
    case kAnd: return {{Min(a, b)}};
    case kOr: return {{Max(a, b)}};
    case kXor: return {{Max(a, b) - Min(a, b)}};
    default: return std::nullopt;
  }
  // clang-format on
}

// Whether a float holds the number without rounding, for any ordinary size.
bool IsExact(const KnownNumber& number) {
  constexpr double kFinestStep = 0x1p-10;
  return std::fmod(number.dim.is_constant() ? number.real() : number.scale, kFinestStep) == 0;
}

// A size that passes through floats is followed as a fraction. That is sound while the floats give
// a whole number wherever the fraction is one, as in floor(n / 3 + 1) and not in floor(n / 41 * 41)
// or floor(n * 0.7). Any other size is left for the run to compute.
bool KeepsWholeNumbers(Fn fn, const KnownNumber& a, const KnownNumber& b) {
  const auto is_exact_constant = [](const KnownNumber& x) {
    return x.dim.is_constant() && IsExact(x);
  };
  const auto is_power_of_two = [](const KnownNumber& x) {
    int exponent = 0;
    return x.dim.is_constant() && std::abs(std::frexp(x.real(), &exponent)) == 0.5;
  };
  if (IsExact(a) && IsExact(b)) return true;
  if (fn == kMul) return is_power_of_two(a) || is_power_of_two(b);
  if (fn == kFloor || fn == kCeil || fn == kNeg || fn == kAbs) return true;
  if (fn == kDiv) return is_exact_constant(b);
  return fn != kRem &&
         ((IsExact(a) && !b.dim.is_constant()) || (IsExact(b) && !a.dim.is_constant()));
}

Element ApplyToFloats(Fn fn, ElementType type, const KnownNumber& a, const KnownNumber& b) {
  const bool compares = fn == kEqual || fn == kLess || fn == kLessEqual;
  if (a.dim.is_constant() && b.dim.is_constant()) {
    HostTensor result(compares ? ElementType::kBool : type, {});
    result.Set(0, ApplyFn(fn, type, a.real(), b.real()));
    return ElementAt(result, 0);
  }
  if (!KeepsWholeNumbers(fn, a, b)) return std::nullopt;
  if (fn == kMul) return {{a.dim * b.dim, a.scale * b.scale}};
  if (fn == kDiv && b.dim.is_constant()) return {{a.dim, a.scale / b.real()}};

  const std::optional<KnownRatio> x = AsRatio(a);
  const std::optional<KnownRatio> y = AsRatio(b);
  if (!x || !y) return std::nullopt;
  if (fn == kFloor) return {{FloorDiv(x->numerator, x->denominator)}};
  if (fn == kCeil) return {{CeilDiv(x->numerator, x->denominator)}};
  if (fn == kDiv) return std::nullopt;
  Element result = ApplyToIntegers(fn, ElementType::kI64, x->numerator * y->denominator,
                                   y->numerator * x->denominator);
  if (result && !compares) result->scale /= static_cast<double>(x->denominator * y->denominator);
  return result;
}

Element ApplyToNumbers(Fn fn, ElementType type, const KnownNumber& a, const KnownNumber& b) {
  const Element result =
      IsFloat(type) ? ApplyToFloats(fn, type, a, b) : ApplyToIntegers(fn, type, a.dim, b.dim);
  return result && CountAtoms(result->dim) <= kMostAtoms ? result : std::nullopt;
}

Element CastNumber(const KnownNumber& number, ElementType to) {
  if (number.dim.is_constant()) {
    HostTensor result(to, {});
    number.scale == 1 ? result.Set(0, number.dim.constant()) : result.Set(0, number.real());
    return ElementAt(result, 0);
  }
  const std::optional<KnownRatio> ratio = AsRatio(number);
  if (!ratio) return std::nullopt;
  if (to == ElementType::kBool) return {{1 - IndicateEqual(ratio->numerator, 0)}};
  if (to == ElementType::kF32 || to == ElementType::kF64) return number;
  if (to != ElementType::kI32 && to != ElementType::kI64) return std::nullopt;
  if (ratio->denominator == 1) return {{ratio->numerator}};
  const std::optional<Dim> whole = TruncatingDiv(ratio->numerator, ratio->denominator);
  return whole ? Element({*whole}) : std::nullopt;
}

Element SelectNumber(const Dim& condition, const KnownNumber& a, const KnownNumber& b) {
  if (condition.is_constant()) return condition == 0 ? b : a;
  const Dim blend = b.dim + condition * (a.dim - b.dim);
  if (a.scale != b.scale || CountAtoms(blend) > kMostAtoms) return std::nullopt;
  return {{blend, a.scale}};
}

// Marks the weights from which the folder has computed `root`.
template <typename Known>
void MarkSources(Value root, const Known& known) {
  llvm::SetVector<Value> sources;
  sources.insert(root);
  for (size_t i = 0; i < sources.size(); ++i) {
    const auto found = known.find(sources[i]);
    if (found == known.end() || std::holds_alternative<std::monostate>(found->second)) continue;
    mlir::Operation* op = sources[i].getDefiningOp();
    sources.insert_range(op->getOperands());
    auto weight = mlir::dyn_cast<WeightOp>(op);
    if (auto module = op->getParentOfType<mlir::ModuleOp>(); weight && module) {
      MarkCompiledIn(module, weight.getName());
    }
  }
}

}  // namespace

std::optional<HostTensor> ValueFolder::AsConstant(Value value) {
  const auto* tensor = std::get_if<HostTensor>(&Fold(value));
  // Integers are also asked for on the chance that they are uniform, and stay weights if not.
  if (IsFloat(ElementOf(value))) MarkSources(value, known_);
  return tensor != nullptr ? std::optional(*tensor) : std::nullopt;
}

std::optional<Shape> ValueFolder::AsDims(Value value) {
  const Knowledge& knowledge = Fold(value);
  MarkSources(value, known_);
  Shape dims;
  if (const auto* tensor = std::get_if<HostTensor>(&knowledge)) {
    for (int64_t i = 0; i < tensor->count(); ++i) dims.emplace_back(tensor->Get<int64_t>(i));
  } else if (const auto* numbers = std::get_if<Numbers>(&knowledge)) {
    for (const KnownNumber& number : *numbers) dims.push_back(number.dim);
  } else {
    return std::nullopt;
  }
  return dims;
}

const ValueFolder::Knowledge& ValueFolder::Fold(Value root) {
  // A depth-first walk on a stack of its own, since graphs can be deeper than the call stack.
  for (std::vector<std::pair<Value, bool>> stack = {{root, false}}; !stack.empty();) {
    const auto [value, operands_done] = stack.back();
    stack.pop_back();
    if (operands_done) {
      known_[value] = FoldOne(value);
    } else if (known_.try_emplace(value).second && value.getDefiningOp<GraphOp>() &&
               (HasAtMost(value, kMostFoldedElements) || ElementOf(value) == ElementType::kI64)) {
      stack.emplace_back(value, true);
      for (const Value operand : value.getDefiningOp()->getOperands()) {
        stack.emplace_back(operand, false);
      }
    }
  }
  return known_.at(root);
}

ValueFolder::Knowledge ValueFolder::FoldOne(Value value) {
  if (const std::optional<HostTensor> tensor = Evaluate(value)) return *tensor;
  if (!HasAtMost(value, kMostNumbers)) return {};
  HostTensor tensor(ElementOf(value), Constants(ShapeOf(value)));
  Numbers numbers;
  Sizes index(RankOf(value));
  for (int64_t i = 0; i < tensor.count(); ++i, Advance(index, tensor.sizes())) {
    const Element element =
        Derive(value.getDefiningOp(), Index(index.begin(), index.end()), kReach);
    if (!element) return {};
    numbers.push_back(*element);
  }
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const KnownNumber& number = numbers[i];
    if (!number.dim.is_constant()) return numbers;
    IsFloat(tensor.type()) ? tensor.Set(i, number.real()) : tensor.Set(i, number.dim.constant());
  }
  return tensor;
}

std::optional<HostTensor> ValueFolder::Evaluate(Value value) {
  if (!HasAtMost(value, kMostFoldedElements)) return std::nullopt;
  mlir::Operation* op = value.getDefiningOp();
  for (const mlir::NamedAttribute attribute : op->getAttrDictionary()) {
    const auto dims = mlir::dyn_cast<DimsAttr>(attribute.getValue());
    if (dims && !IsStatic(dims.dims())) return std::nullopt;
  }
  Evaluator evaluator(weights_);
  for (const Value operand : op->getOperands()) {
    const auto* tensor = std::get_if<HostTensor>(&known_.at(operand));
    if (tensor == nullptr) return std::nullopt;
    evaluator.Bind(operand, *tensor);
  }
  const double cost = CountSteps(op) + static_cast<double>(BytesOf(value).constant());
  if (cost > kTrivialCost && !mlir::isa<WeightOp>(op)) {
    if (spent_ + cost > kMostFoldingCost) return std::nullopt;
    spent_ += cost;
  }
  return ValueOrReject(evaluator.Evaluate(value));
}

Element ValueFolder::Lookup(Value value, const Index& index, int reach) const {
  const auto found = known_.find(value);
  if (found == known_.end() || !value.getDefiningOp<GraphOp>()) return std::nullopt;
  const Knowledge& knowledge = found->second;
  if (std::holds_alternative<std::monostate>(knowledge) || !IsStatic(index)) {
    return reach > 0 ? Derive(value.getDefiningOp(), index, reach - 1) : std::nullopt;
  }
  const int64_t position = Linearize(index, ShapeOf(value)).constant();
  if (position < 0 || position >= Product(ShapeOf(value)).constant()) return std::nullopt;
  if (const auto* tensor = std::get_if<HostTensor>(&knowledge)) return ElementAt(*tensor, position);
  return std::get<Numbers>(knowledge)[position];
}

Element ValueFolder::Derive(mlir::Operation* op, const Index& index, int reach) const {
  return llvm::TypeSwitch<mlir::Operation*, Element>(op)
      .Case([](DimOp dim) { return KnownNumber{dim.getValue()[0]}; })
      .Case([&](IotaOp) { return KnownNumber{index[0]}; })
      .Case<IndexMapOp, MapOp, GatherOp, ReduceOp>(
          [&](auto typed) { return Derive(typed, index, reach); })
      .Default(Element());
}

Element ValueFolder::Derive(IndexMapOp op, const Index& index, int reach) const {
  for (const auto& [tensor, source, guards] : op.Sources(index)) {
    if (llvm::any_of(guards, [](const Dim& guard) { return IsKnownAtMost(guard, -1); })) continue;
    if (!llvm::all_of(guards, [](const Dim& guard) { return IsKnownAtMost(0, guard); })) break;
    return Lookup(tensor, source, reach);
  }
  return std::nullopt;
}

Element ValueFolder::Derive(MapOp op, const Index& index, int reach) const {
  Numbers inputs;
  for (const Value input : op.getInputs()) {
    const Element element = Lookup(input, index, reach);
    if (!element) return std::nullopt;
    inputs.push_back(*element);
  }
  if (op.getFn() == kBitcast) return std::nullopt;
  if (op.getFn() == kCast) return CastNumber(inputs[0], ElementOf(op));
  if (op.getFn() == kSelect) return SelectNumber(inputs[0].dim, inputs[1], inputs[2]);
  return ApplyToNumbers(op.getFn(), ElementOf(op.getInputs()[0]), inputs.front(), inputs.back());
}

Element ValueFolder::Derive(GatherOp op, const Index& index, int reach) const {
  Index looked_up;
  for (const Value indices : op.getIndices()) {
    const Element element = Lookup(indices, op.LookupIndex(index), reach);
    if (!element) return std::nullopt;
    const Dim& size = ShapeOf(op.getInput())[op.getAxis() + looked_up.size()];
    looked_up.push_back(element->dim + size * IndicateLess(element->dim, 0));
  }
  return Lookup(op.getInput(), op.InputIndex(index, looked_up), reach);
}

Element ValueFolder::Derive(ReduceOp op, const Index& index, int reach) const {
  const Value input = op.getInput();
  if (op.getMean() || !HasAtMost(input, kMostNumbers) || Product(ShapeOf(input)) == 0) {
    return std::nullopt;
  }
  const Sizes extents = Permute(Constants(ShapeOf(input)), op.getAxes());
  Element total;
  Sizes step(extents.size());
  do {
    Index source = index;
    for (const auto [axis, position] : llvm::zip(op.getAxes(), step)) {
      source.insert(source.begin() + axis, position);
    }
    const Element term = Lookup(input, source, /*reach=*/0);
    total = total && term ? ApplyToNumbers(op.getFn(), ElementOf(op), *total, *term) : term;
  } while (total && Advance(step, extents));
  return total;
}

}  // namespace ingot::frontend
