#include "compiler/passes/sharding/shares.h"

namespace ingot::sharding {

int64_t Shares::View::AxisOf(const Cut& cut) const {
  return llvm::find_if(places, [&](const auto& place) { return place.first.IsAt(cut); })->second;
}

Shape Shares::ShapeOf(Dims whole, const Layout& layout) {
  Shape shape(whole.begin(), whole.end());
  for (const Cut& cut : layout.cuts()) {
    if (cut.depth == 0) shape[cut.axis] = *Quotient(shape[cut.axis], cut.extent);
  }
  for (const Cut& cut : layout.cuts()) {
    if (cut.depth == 0) shape[cut.axis] = shape[cut.axis] * SizeOf(cut.extent, layout.At(cut));
  }
  return shape;
}

Shares::View Shares::ViewOf(Dims whole, const Layout& layout, const Cuts& more) {
  Layout places;
  for (const Cut& cut : llvm::concat<const Cut>(layout.cuts(), more)) {
    if (places.At(cut).empty()) places.Add(cut);
  }
  View view;
  for (int64_t axis = 0; axis < std::ssize(whole); ++axis) {
    Dim top = whole[axis];
    for (const Cut& place : places.Along(axis)) {
      view.shape.push_back(*Quotient(top, place.top()));
      view.places.emplace_back(place, view.shape.size());
      view.shape.push_back(SizeOf(place.extent, layout.At(place)));
      top = place.stride;
    }
    view.shape.push_back(top);
  }
  return view;
}

Dim Shares::StartOf(const Cut& cut, const Layout& layout) {
  Cuts cuts = layout.At(cut);
  cuts.resize(cut.depth);
  const Dim room = Expression(cut.extent, cuts);
  const int64_t most = SizeOf(cut.extent, cuts).range().max;
  cuts.push_back(cut);
  const Dim part = Coordinate(cut.digit);
  return Derive("start of ", cuts, {0, most - most / cut.radix},
                [&] { return part * FloorDiv(room, cut.radix) + Min(part, Mod(room, cut.radix)); });
}

void Shares::Declare(mlir::ModuleOp module) const {
  llvm::SmallVector<mlir::Attribute> pairs;
  for (const auto& [name, pair] : derived_)
    pairs.push_back(DimsAttr::get(module.getContext(), pair));
  kDerivedAttribute.Set(module, mlir::ArrayAttr::get(module.getContext(), pairs));
}

Dim Shares::Coordinate(DigitId digit) const {
  const Dim rank = Dim::Symbol(std::string(kRankSymbol), 0, mesh_.ranks() - 1);
  return Mod(FloorDiv(rank, mesh_.digits()[digit].stride), mesh_.digits()[digit].radix);
}

// This is BlockOf, with its divisions taken together.
Dim Shares::Expression(const Dim& extent, const Cuts& cuts) const {
  Dim dividend = extent;
  int64_t parts = 1;
  for (const Cut& cut : cuts) {
    dividend = dividend + (cut.radix - 1 - Coordinate(cut.digit)) * parts;
    parts *= cut.radix;
  }
  return FloorDiv(dividend, parts);
}

Dim Shares::SizeOf(const Dim& extent, const Cuts& cuts) {
  if (cuts.empty()) return extent;
  const int64_t parts = mesh_.GroupSize(DigitsOf(cuts));
  const auto [least, most] = extent.range();
  return Derive("", cuts, {std::max<int64_t>(least, 0) / parts, (most - 1) / parts + 1},
                [&] { return Expression(extent, cuts); });
}

Dim Shares::Derive(std::string_view what, const Cuts& cuts, Dim::Range range,
                   llvm::function_ref<Dim()> expression) {
  const Dim& extent = cuts.front().extent;
  const std::string name = std::format("{}{}({})/{}", extent.is_constant() ? kRankPrefix : "", what,
                                       extent.ToString(), mesh_.NameOf(DigitsOf(cuts)));
  const Dim symbol = Dim::Symbol(name, range.min, range.max);
  if (!symbol.is_constant() && !derived_.contains(name)) derived_[name] = {symbol, expression()};
  return symbol;
}

}  // namespace ingot::sharding
