// The axes on which an operator works, which data may choose. The answers are expressions, and
// these come to constants if the axes are constant, so one formula serves both cases.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_AXIS_LIST_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_AXIS_LIST_H_

#include <optional>

#include "compiler/frontend/onnx/node.h"

namespace ingot::frontend::onnx {

class AxisList {
 public:
  // Negative axes count from the end. One that is out of range or named twice is an error.
  AxisList(Dims axes, int64_t rank, Builder& graph);

  int64_t size() const { return std::ssize(axes_); }
  // Nothing if data chooses them.
  std::optional<Sizes> Fixed() const;

  // 1 if the axis is in the list, and otherwise 0.
  Dim Has(int64_t axis) const;
  // The one of `entries`, which are in the order of the list, that is for `axis`.
  Dim EntryFor(int64_t axis, Dims entries, const Dim& otherwise) const;

  // `shape` with these axes at `size`, or without them.
  Shape SetIn(Dims shape, const Dim& size) const;
  Shape RemoveFrom(Dims shape) const;
  // The shape that has 1 on these axes, and the sizes of `shape` on the others.
  Shape InsertInto(Dims shape) const;

 private:
  // The place of `axis` among those that are not in the list.
  Dim PlaceAmongOthers(int64_t axis) const;

  Shape axes_;
  int64_t rank_;
  Builder& graph_;
};

// Brings one of the first `rank` axes of a tensor to the end of those, and takes it back.
class AxisMover {
 public:
  AxisMover(const Dim& axis, int64_t rank, Builder& graph);

  // If data chooses the axis, the others are merged into two: those before it, and those after.
  Value ToEnd(Value input);
  // The axis may have changed its size, and so may those that follow it.
  Value Back(Value moved);

 private:
  AxisList axis_;
  int64_t rank_;
  Builder& graph_;
  // Of what ToEnd was given: the first `rank` sizes, and that of the axis.
  Shape shape_;
  Dim length_;
};

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_AXIS_LIST_H_
