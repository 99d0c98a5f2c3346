#include "compiler/frontend/onnx/operators/helpers/axis_list.h"

#include "compiler/frontend/builder/known_number.h"
#include "compiler/frontend/builder/limits.h"

namespace ingot::frontend::onnx {

// Every size is a sum over all of them, and reasoning about such sums soon gets slow.
constexpr size_t kMostUnknownAxes = 8;

AxisList::AxisList(Dims axes, int64_t rank, Builder& graph) : rank_(rank), graph_(graph) {
  if (rank > kMostAxes) Reject("a tensor has more than {} axes", kMostAxes);
  if (std::ssize(axes) > rank && !IsStatic(axes)) Reject("names {} of {} axes", axes.size(), rank);
  if (axes.size() > kMostUnknownAxes && !IsStatic(axes)) {
    Reject("a list of more than {} axes must be known at compile time", kMostUnknownAxes);
  }
  for (const Dim& axis : axes) {
    if (axis.is_constant()) {
      axes_.emplace_back(Axis(axis.constant(), rank));
      continue;
    }
    const Dim checked = graph.NewInteger("axis", {-rank, rank - 1}, axis);
    axes_.push_back(Mod(checked + rank, rank));
  }
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (IsKnownAtMost(2, Has(axis))) Reject("axis {} is named twice", axis);
    if (size() > 1) graph.RequireAtMost(Has(axis), 1);
  }
}

std::optional<Sizes> AxisList::Fixed() const {
  if (!IsStatic(axes_)) return std::nullopt;
  Sizes axes;
  for (const Dim& axis : axes_) axes.push_back(axis.constant());
  return axes;
}

Dim AxisList::Has(int64_t axis) const {
  Dim count = 0;
  for (const Dim& listed : axes_) count = count + IndicateEqual(listed, axis);
  return count;
}

Dim AxisList::EntryFor(int64_t axis, Dims entries, const Dim& otherwise) const {
  if (IsStatic(axes_)) {
    const auto found = std::ranges::find(axes_, axis);
    return found != axes_.end() ? entries[found - axes_.begin()] : otherwise;
  }
  Dim chosen = (1 - Has(axis)) * otherwise;
  for (const auto [listed, entry] : llvm::zip(axes_, entries)) {
    chosen = chosen + IndicateEqual(listed, axis) * Min(Max(entry, -kMostElements), kMostElements);
  }
  return graph_.NewInteger("entry", {-kMostElements, kMostElements}, chosen);
}

Dim AxisList::PlaceAmongOthers(int64_t axis) const {
  Dim place = axis;
  for (const Dim& listed : axes_) place = place - IndicateLess(listed, axis);
  return place;
}

Shape AxisList::SetIn(Dims shape, const Dim& size) const {
  Shape changed;
  for (int64_t axis = 0; axis < rank_; ++axis) {
    changed.push_back(Choose(Has(axis), size, shape[axis]));
  }
  return graph_.AsShape(changed);
}

Shape AxisList::RemoveFrom(Dims shape) const {
  Shape rest(rank_ - size());
  for (int64_t axis = 0; axis < rank_; ++axis) {
    const Dim size = graph_.Resolved(Choose(Has(axis), 0, shape[axis]));
    const Dim place = graph_.Resolved(PlaceAmongOthers(axis));
    for (int64_t i = 0; i < std::ssize(rest); ++i) {
      rest[i] = rest[i] + IndicateEqual(place, i) * size;
    }
  }
  if (IsStatic(axes_)) return rest;
  for (Dim& size : rest) size = graph_.Abbreviated(size);
  return rest;
}

Shape AxisList::InsertInto(Dims shape) const {
  Shape longer;
  for (int64_t axis = 0; axis < rank_; ++axis) {
    const Dim place = PlaceAmongOthers(axis);
    Dim size = 0;
    for (int64_t i = 0; i < std::ssize(shape); ++i) {
      size = size + IndicateEqual(place, i) * shape[i];
    }
    longer.push_back(Choose(Has(axis), 1, graph_.Resolved(size)));
  }
  return graph_.AsShape(longer);
}

AxisMover::AxisMover(const Dim& axis, int64_t rank, Builder& graph)
    : axis_(Shape{axis}, rank, graph), rank_(rank), graph_(graph) {}

Value AxisMover::ToEnd(Value input) {
  if (const std::optional<Sizes> fixed = axis_.Fixed()) {
    return graph_.MoveAxis(input, fixed->front(), rank_ - 1);
  }
  const Dims shape = ShapeOf(input);
  shape_ = Join({shape.first(rank_)});
  Shape parts(3);
  for (int64_t axis = 0; axis < rank_; ++axis) {
    parts[0] = parts[0] + axis_.Has(axis) * Product(shape.first(axis));
    parts[1] = parts[1] + axis_.Has(axis) * shape[axis];
    parts[2] = parts[2] + axis_.Has(axis) * Product(Dims(shape_).subspan(axis + 1));
  }
  const Value split = graph_.Regroup(input, Join({graph_.AsShape(parts), shape.subspan(rank_)}));
  length_ = ShapeOf(split)[1];
  return graph_.MoveAxis(split, 1, 2);
}

Value AxisMover::Back(Value moved) {
  if (const std::optional<Sizes> fixed = axis_.Fixed()) {
    return graph_.MoveAxis(moved, rank_ - 1, fixed->front());
  }
  const Dims shape = ShapeOf(moved);
  const bool same = shape[2] == length_;
  return graph_.Regroup(graph_.MoveAxis(moved, 2, 1),
                        Join({same ? shape_ : axis_.SetIn(shape_, shape[2]), shape.subspan(3)}));
}

}  // namespace ingot::frontend::onnx
