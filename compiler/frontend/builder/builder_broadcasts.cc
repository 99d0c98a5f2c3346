// The part of Builder that broadcasts.
//
// Where a dynamic size meets another, ONNX lets it be equal to that, or 1. Nearly always it is
// equal, and SizeRule::kAssumeEqual builds on that. Under kGeneral the result has a size of its
// own, and each operand is read through a `gather` that repeats a lone element.

#include "base/hash.h"
#include "base/text/join.h"
#include "compiler/frontend/builder/builder.h"
#include "compiler/frontend/builder/known_number.h"
#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend {
namespace {

// How many of a symbol's least values are tried. A size that is 1 beyond these is not looked for.
constexpr int64_t kTriedValues = 1024;

std::vector<Dim> SymbolsOf(std::initializer_list<Dim> sizes) {
  std::vector<Dim> symbols;
  for (const Dim& size : sizes) size.CollectSymbols(symbols);
  return symbols;
}

// For example, min(n, 512) is 1 only where n is 1 too.
bool CanBeUnitAlone(const Dim& size, const Dim& other) {
  if (size == other || other == 1 || IsKnownAtMost(2, size) || IsKnownAtMost(size, 0)) return false;
  const std::vector<Dim> symbols = SymbolsOf({size, other});
  if (symbols.size() != 1) return !symbols.empty();
  const auto [min, max] = symbols[0].range();
  return llvm::any_of(llvm::seq_inclusive(min, std::min(max, min + kTriedValues)), [&](int64_t n) {
    const SymbolValues values = {{symbols[0].AsSymbol()->name, n}};
    return size.Evaluate(values) == 1 && other.Evaluate(values) != 1;
  });
}

}  // namespace

// This holds too for a size such as min(1, n), that of the last element of a dynamic axis.
bool Builder::IsUnit(const Dim& size) const {
  return size.is_constant() ? size == 1 : IsKnownAtMost(solver_.Refresh(size), 1);
}

// Whether the graph must allow for `size` being 1 where `other` is not.
bool Builder::MayBroadcast(const Dim& size, const Dim& other) {
  const bool is_general = options_.size_rule == SizeRule::kGeneral;
  if (!is_general && findings_.has_doubtful_sizes) return false;
  if (!CanBeUnitAlone(solver_.Refresh(size), solver_.Refresh(other))) return false;
  findings_.has_doubtful_sizes = true;
  return is_general;
}

// Sizes that have met before give the same symbol again, so each residual connection of a network
// adds none. Its name follows from those sizes alone, and so means the same in each pass.
Dim Builder::JointSize(const Dim& a, const Dim& b) {
  const bool a_may = MayBroadcast(a, b);
  const bool b_may = MayBroadcast(b, a);
  if (!a_may && !b_may) return Unify(a, b);
  if (!a_may || !b_may) return a_may ? b : a;

  std::set<Dim> parts;
  for (const Dim& size : {a, b}) {
    const auto known = joined_sizes_.find(size);
    parts.merge(known != joined_sizes_.end() ? std::set(known->second) : std::set{size});
  }
  if (const auto known = joint_sizes_.find(parts); known != joint_sizes_.end())
    return known->second;

  const std::string function = mlir::SymbolTable::getSymbolName(getBlock()->getParentOp()).str();
  const Digest digest =
      Hash(function + Join(parts, ",", [](const Dim& d) { return d.ToString(); }));
  const std::string stem = SymbolsOf({*parts.begin(), a, b}).front().AsSymbol()->name;
  const Dim symbol =
      NewSymbol(std::format("{}~{}", stem, digest.Hex().substr(0, 8)),
                {std::min(a.range().min, b.range().min), std::max(a.range().max, b.range().max)});
  create<LetOp>(Shape{symbol}, Shape{Choose(IndicateEqual(a, 1), b, a)});
  const Dim joint = Settle(symbol);
  joined_sizes_[joint].insert(parts.begin(), parts.end());
  joint_sizes_[joined_sizes_[joint]] = joint;
  return joint_sizes_[parts] = joint;
}

Value Builder::RepeatIfUnit(Value input, int64_t axis, const Dim& size) {
  const Dim own = ShapeOf(input)[axis];
  const auto known = joined_sizes_.find(size);
  std::set<Dim> others = known != joined_sizes_.end() ? known->second : std::set{size};
  others.erase(own);
  RequireZero(Min(Max(own - 1, 1 - own), Max(own - size, size - own)),
              std::format("{} to be 1, or to equal {}", own.ToString(),
                          Join(others, " and ", [](const Dim& d) { return d.ToString(); })));
  return Gather(input, {Min(Term(*this, Iota(size)), own - 1)}, axis);
}

Shape Builder::BroadcastShape(Dims a, Dims b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape shape = Join({a});
  for (auto [joint, size] : llvm::zip(llvm::reverse(shape), llvm::reverse(b))) {
    if (joint == size || size == 1) continue;
    if (IsUnit(joint)) {
      joint = size;
    } else if (AreDifferentConstants(joint, size)) {
      Reject("cannot broadcast {} with {}", ToString(a), ToString(b));
    } else if (!IsUnit(size)) {
      joint = JointSize(joint, size);
    }
  }
  return shape;
}

Value Builder::Stretch(Value input, const Shape& shape) {
  const int64_t added = std::ssize(shape) - RankOf(input);
  if (added < 0) Reject("cannot broadcast {} to {}", ToString(ShapeOf(input)), ToString(shape));
  Shape narrow = ShapeOf(input);
  for (int64_t axis = 0; axis < std::ssize(narrow); ++axis) {
    Dim& size = narrow[axis];
    const Dim& target = shape[added + axis];
    if (size == target) continue;
    const bool is_unit = IsUnit(size);
    if (!is_unit && MayBroadcast(size, target)) input = RepeatIfUnit(input, axis, target);
    size = is_unit ? 1 : target;
  }
  return Broadcast(Conform(input, narrow), shape);
}

Value Builder::Combine(Fn fn, llvm::ArrayRef<Value> operands) {
  Shape shape;
  for (const Value operand : operands) shape = BroadcastShape(shape, ShapeOf(operand));
  Values stretched;
  for (const Value operand : operands) stretched.push_back(Stretch(operand, shape));
  return Map(fn, stretched);
}

}  // namespace ingot::frontend
