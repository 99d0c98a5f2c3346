// The part of Builder that turns the elements of tensors into sizes.

#include <algorithm>

#include "compiler/frontend/builder/builder.h"
#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/builder/rejection.h"
#include "ops/term.h"

namespace ingot::frontend {
namespace {

constexpr int64_t kMostListedSizes = 1 << 16;

// A size that needs no symbol in this pass may have had one in the last. It uses up a name all the
// same, or what the solver has learned about later symbols would pass to the wrong ones.
Dim WithoutSymbol(const Dim& size, Builder& graph) {
  graph.UniqueName("size");
  return size;
}

// The tensor of one integer of which this one is only another form.
Value Origin(Value integer) {
  while (true) {
    MapOp cast = DefiningMap(integer, Fn::kCast);
    const bool widens = cast && ElementOf(cast.getInputs()[0]) == ElementType::kI32 &&
                        ElementOf(integer) == ElementType::kI64;
    if (!widens && !integer.getDefiningOp<ReshapeOp>()) return integer;
    integer = integer.getDefiningOp()->getOperand(0);
  }
}

}  // namespace

Dim Builder::SizeOf(Value scalar, int64_t most) {
  scalar = Cast(Regroup(scalar, {}), ElementType::kI64);
  if (const std::optional<Shape> known = folder_.AsDims(scalar)) {
    RequireAtMost(0, known->front());
    return WithoutSymbol(known->front(), *this);
  }
  const Dim symbol = NewSymbol({0, most});
  Assign(symbol, scalar);
  return Settle(symbol);
}

Shape Builder::SizesOf(Value tensor, int64_t most) {
  Shape sizes;
  for (const Value scalar : Scalars(tensor)) sizes.push_back(SizeOf(scalar, most));
  return sizes;
}

Dim Builder::IntegerOf(Value scalar) {
  const Term integer = Term(*this, Regroup(scalar, {})).As(ElementType::kI64);
  if (const std::optional<Shape> known = folder_.AsDims(integer)) return known->front();
  // `i` and `i + 1` share a symbol, so that their distance is known.
  Value origin = Origin(integer);
  Dim offset = 0;
  if (MapOp sum = DefiningMap(origin, Fn::kAdd)) {
    const std::optional<Shape> known = folder_.AsDims(sum.getInputs()[1]);
    if (known && IsKnownAtMost(Max(known->front(), -known->front()), kDefaultDimBound)) {
      origin = Origin(sum.getInputs()[0]);
      offset = known->front();
    }
  }
  const auto [entry, is_new] = integers_.try_emplace(origin);
  if (is_new) {
    entry->second = DeclareInteger("integer", {-kMostElements, kMostElements});
    const Term read = Term(*this, Reshape(origin, {})).As(ElementType::kI64);
    Assign(entry->second, Clamp(read, Dim(-kMostElements), Dim(kMostElements)));
  }
  return entry->second + offset;
}

Shape Builder::IntegersOf(Value tensor) {
  if (std::optional<Shape> known = folder_.AsDims(tensor)) return *std::move(known);
  Shape integers;
  for (const Value scalar : Scalars(tensor)) integers.push_back(IntegerOf(scalar));
  return integers;
}

Dim Builder::NewInteger(std::string_view what, Dim::Range bounds, const Dim& value) {
  const Dim symbol = DeclareInteger(what, bounds);
  create<LetOp>(Shape{symbol}, Shape{value});
  return symbol;
}

// The solver's reasoning is for sizes, so it is to learn nothing about these.
Dim Builder::DeclareInteger(std::string_view what, Dim::Range bounds) {
  return *unresolved_.insert(solver_.DeclareChanging(UniqueName(what), bounds)).first;
}

Values Builder::Scalars(Value list) {
  const Dim count = Product(ShapeOf(list));
  if (!count.is_constant() || count.constant() > kMostListedSizes) {
    Reject("a list of {} sizes must have a fixed length of at most {}", count.ToString(),
           kMostListedSizes);
  }
  list = Reshape(list, {count});
  Values scalars;
  for (int64_t i = 0; i < count.constant(); ++i) scalars.push_back(Row(list, i));
  return scalars;
}

bool Builder::IsUnresolved(const Dim& dim) const {
  std::vector<Dim> symbols;
  dim.CollectSymbols(symbols);
  return llvm::any_of(symbols, [&](const Dim& symbol) { return unresolved_.contains(symbol); });
}

Dim Builder::Resolved(const Dim& size) {
  return IsUnresolved(size) ? Abbreviated(size) : WithoutSymbol(size, *this);
}

Shape Builder::AsShape(Dims sizes) {
  Shape shape;
  for (const Dim& size : sizes) shape.push_back(Resolved(size));
  CheckShape(shape);
  for (const Dim& size : shape) RequireAtMost(0, size);
  return shape;
}

Dim Builder::Abbreviated(const Dim& size) {
  return NewSize({0, std::clamp<int64_t>(size.range().max, 1, kMostElements)}, size);
}

// Sizes that would cancel in the usual graph may have two names in the general one. The solver can
// find them equal again only if their quotient is a symbol.
Dim Builder::Quotient(const Dim& count, const Dim& part) {
  Dim quotient = FloorDiv(count, part);
  if (options_.size_rule != SizeRule::kGeneral) return quotient;
  return part.is_constant() || quotient * part == count ? WithoutSymbol(quotient, *this)
                                                        : Abbreviated(quotient);
}

Dim Builder::NewSize(Dim::Range bounds, const Dim& size) {
  if (size.is_constant()) return WithoutSymbol(size, *this);
  const Dim symbol = NewSymbol(bounds);
  create<LetOp>(Shape{symbol}, Shape{size});
  return Settle(symbol);
}

Dim Builder::NewSymbol(const std::string& name, Dim::Range bounds) {
  solver_.DeclareInner(name, bounds);
  Dim size = solver_.ValueOf(name);
  // One that has been solved for is still read, to be checked against its solution.
  if (size.AsSymbol() != nullptr && size.AsSymbol()->name == name) return size;
  const auto [min, max] = solver_.BoundsOf(name);
  return min < max ? Dim::Symbol(name, min, max) : Dim::Symbol(name, 0, max + 1);
}

void Builder::Assign(const Dim& symbol, Value scalar) {
  scalar = Cast(scalar, ElementType::kI64);
  if (const std::optional<Shape> known = folder_.AsDims(scalar)) {
    create<LetOp>(Shape{symbol}, *known);
  } else {
    create<ReadOp>(scalar, Shape{symbol});
  }
}

Dim Builder::Settle(const Dim& symbol) {
  const Dim size = solver_.Refresh(symbol);
  if (size != symbol) Require(symbol, size);
  return size;
}

}  // namespace ingot::frontend
