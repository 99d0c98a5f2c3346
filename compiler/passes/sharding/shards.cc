#include "compiler/passes/sharding/shards.h"

namespace ingot::sharding {

int64_t Shards::View::AxisOf(const Split& split) const {
  return llvm::find_if(places, [&](const auto& place) { return place.first.IsAt(split); })->second;
}

Shape Shards::ShapeOf(Dims whole, const Layout& layout) {
  Shape shape(whole.begin(), whole.end());
  for (const Split& split : layout.splits()) {
    if (split.depth == 0) shape[split.axis] = *Quotient(shape[split.axis], split.extent);
  }
  for (const Split& split : layout.splits()) {
    if (split.depth == 0)
      shape[split.axis] = shape[split.axis] * SizeOf(split.extent, layout.At(split));
  }
  return shape;
}

Shards::View Shards::ViewOf(Dims whole, const Layout& layout, const Splits& more) {
  Layout places;
  for (const Split& split : llvm::concat<const Split>(layout.splits(), more)) {
    if (places.At(split).empty()) places.Add(split);
  }
  View view;
  for (int64_t axis = 0; axis < std::ssize(whole); ++axis) {
    Dim top = whole[axis];
    for (const Split& place : places.Along(axis)) {
      view.shape.push_back(*Quotient(top, place.top()));
      view.places.emplace_back(place, view.shape.size());
      view.shape.push_back(SizeOf(place.extent, layout.At(place)));
      top = place.stride;
    }
    view.shape.push_back(top);
  }
  return view;
}

Dim Shards::StartOf(const Split& split, const Layout& layout) {
  Splits splits = layout.At(split);
  splits.resize(split.depth);
  const Dim room = Expression(split.extent, splits);
  const int64_t most = SizeOf(split.extent, splits).range().max;
  splits.push_back(split);
  const Dim part = Coordinate(split.sub_axis);
  return Derive("start of ", splits, {0, most - most / split.radix}, [&] {
    return part * FloorDiv(room, split.radix) + Min(part, Mod(room, split.radix));
  });
}

void Shards::Declare(mlir::ModuleOp module) const {
  llvm::SmallVector<mlir::Attribute> pairs;
  for (const auto& [name, pair] : derived_)
    pairs.push_back(DimsAttr::get(module.getContext(), pair));
  kDerivedAttribute.Set(module, mlir::ArrayAttr::get(module.getContext(), pairs));
}

Dim Shards::Coordinate(SubAxisId sub_axis) const {
  const Dim rank = Dim::Symbol(std::string(kRankSymbol), 0, mesh_.ranks() - 1);
  return Mod(FloorDiv(rank, mesh_.sub_axes()[sub_axis].stride), mesh_.sub_axes()[sub_axis].radix);
}

// This is BlockOf, with its divisions taken together.
Dim Shards::Expression(const Dim& extent, const Splits& splits) const {
  Dim dividend = extent;
  int64_t parts = 1;
  for (const Split& split : splits) {
    dividend = dividend + (split.radix - 1 - Coordinate(split.sub_axis)) * parts;
    parts *= split.radix;
  }
  return FloorDiv(dividend, parts);
}

Dim Shards::SizeOf(const Dim& extent, const Splits& splits) {
  if (splits.empty()) return extent;
  const int64_t parts = mesh_.GroupSize(SubAxesOf(splits));
  const auto [least, most] = extent.range();
  return Derive("", splits, {std::max<int64_t>(least, 0) / parts, (most - 1) / parts + 1},
                [&] { return Expression(extent, splits); });
}

Dim Shards::Derive(std::string_view what, const Splits& splits, Dim::Range range,
                   llvm::function_ref<Dim()> expression) {
  const Dim& extent = splits.front().extent;
  const std::string name = std::format("{}{}({})/{}", extent.is_constant() ? kRankPrefix : "", what,
                                       extent.ToString(), mesh_.NameOf(SubAxesOf(splits)));
  const Dim symbol = Dim::Symbol(name, range.min, range.max);
  if (!symbol.is_constant() && !derived_.contains(name)) derived_[name] = {symbol, expression()};
  return symbol;
}

}  // namespace ingot::sharding
