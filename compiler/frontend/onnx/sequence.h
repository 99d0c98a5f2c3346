// An ONNX sequence, which the importer resolves into tensors.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_SEQUENCE_H_
#define INGOT_COMPILER_FRONTEND_ONNX_SEQUENCE_H_

#include <optional>
#include <string>

#include "compiler/frontend/builder/builder.h"

namespace ingot::frontend::onnx {

// The rows of one tensor, if there is one, and then some more items. Only the rows may be of a
// number that is not fixed.
struct Sequence {
  bool empty() const { return !rows && items.empty(); }
  Dim Length() const;
  int64_t ItemRank() const;
  // All as the rows of one tensor, for which they need one shape.
  Value Stacked(Builder& graph) const;
  Value Joined(int64_t axis, Builder& graph) const;

  Value rows;
  Values items;
  // The name under which a loop has collected the rows.
  std::string origin;
  // If their items differ in size: the axis along which `rows` holds them concatenated.
  std::optional<int64_t> joined_axis;
  // In a loop's body: this is only what one iteration adds to the sequence of that name.
  std::string tail_of;
};

// The axis along which the loop is to concatenate the sequence `origin`, if an earlier pass of the
// import has found that it must.
std::optional<int64_t> AxisToJoin(const std::string& origin, const DimSolver& solver);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_SEQUENCE_H_
