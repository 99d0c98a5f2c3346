#include "compiler/frontend/onnx/sequence.h"

#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/onnx/node.h"

namespace ingot::frontend::onnx {
namespace {

std::string JoinMark(const std::string& origin, int64_t axis) {
  return std::format("{}/joined/{}", origin, axis);
}

void RequireItems(const Sequence& sequence) {
  if (sequence.joined_axis) Reject("items that differ in size can only be concatenated");
}

}  // namespace

Dim Sequence::Length() const {
  if (!tail_of.empty()) Reject("a loop of no fixed length can only add to the end of a sequence");
  RequireItems(*this);
  return (rows ? ShapeOf(rows)[0] : 0) + std::ssize(items);
}

int64_t Sequence::ItemRank() const {
  if (empty()) Reject("the sequence is empty");
  return rows ? RankOf(rows) - (joined_axis ? 0 : 1) : RankOf(items[0]);
}

Value Sequence::Stacked(Builder& graph) const {
  if (empty()) Reject("the sequence is empty");
  RequireItems(*this);
  Values parts;
  if (rows) parts.push_back(rows);
  for (const Value item : items) parts.push_back(graph.InsertAxis(item, 0));
  return graph.Append(parts, 0);
}

Value Sequence::Joined(int64_t axis, Builder& graph) const {
  axis = Axis(axis, ItemRank());
  Values parts;
  if (joined_axis == axis) {
    parts.push_back(rows);
  } else if (rows) {
    RequireItems(*this);
    // The import starts again, and the loop then concatenates the items itself.
    if (!origin.empty() && graph.solver().Changes(ShapeOf(rows)[axis + 1])) {
      graph.solver().Mark(JoinMark(origin, axis));
    }
    const Value moved = graph.MoveAxis(rows, 0, axis);
    Shape shape = ShapeOf(moved);
    shape[axis + 1] = shape[axis] * shape[axis + 1];
    shape.erase(shape.begin() + axis);
    parts.push_back(graph.Reshape(moved, shape));
  }
  llvm::append_range(parts, items);
  for (const Value part : parts) {
    if (RankOf(part) != ItemRank()) Reject("the items differ in rank");
  }
  return graph.Append(parts, axis);
}

std::optional<int64_t> AxisToJoin(const std::string& origin, const DimSolver& solver) {
  for (int64_t axis = 0; axis < kMostAxes; ++axis) {
    if (solver.IsMarked(JoinMark(origin, axis))) return axis;
  }
  return std::nullopt;
}

}  // namespace ingot::frontend::onnx
