// Sequences and optional values. They exist only during the import; see sequence.h.

#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

constexpr int64_t kMostItems = 1 << 16;

Outputs One(Operand operand) { return Operands{std::move(operand)}; }

// The items of a sequence whose length is fixed.
Values Items(const Node& node, size_t position, Builder& graph) {
  const Sequence& sequence = node.SequenceInput(position);
  const Dim length = sequence.Length();
  if (!length.is_constant() || length.constant() > kMostItems) {
    Reject("the sequence has {} items, but must have a fixed number, at most {}", length.ToString(),
           kMostItems);
  }
  Values items;
  for (int64_t i = 0; i < length.constant() - std::ssize(sequence.items); ++i) {
    items.push_back(graph.Row(sequence.rows, i));
  }
  llvm::append_range(items, sequence.items);
  return items;
}

// Input `position` as a place in a sequence of `length`, from 0 to `last`.
int64_t Place(const Node& node, size_t position, int64_t length, int64_t last) {
  const int64_t place = node.HasInput(position) ? node.KnownInt(position) : last;
  if (place < -length || place > last || last < 0) {
    Reject("position {} is out of range for a sequence of {}", place, length);
  }
  return place < 0 ? place + length : place;
}

Outputs SequenceEmpty(const Node& node, Builder&) {
  node.IgnoreAttributes({"dtype"});  // The first item brings the type.
  return One(Sequence());
}

Outputs SequenceConstruct(const Node& node, Builder&) {
  return One(Sequence{.items = node.Inputs()});
}

Outputs SequenceLength(const Node& node, Builder& graph) {
  return graph.DimValue(node.SequenceInput(0).Length());
}

Outputs SequenceAt(const Node& node, Builder& graph) {
  const Sequence& sequence = node.SequenceInput(0);
  const Value position = graph.Regroup(node.Indices(1), {});
  if (sequence.Length() == std::ssize(sequence.items) && graph.folder().AsConstant(position)) {
    const int64_t length = std::ssize(sequence.items);
    return sequence.items[Place(node, 1, length, length - 1)];
  }
  return graph.Gather(sequence.Stacked(graph), {position}, 0);
}

Outputs SequenceInsert(const Node& node, Builder& graph) {
  if (!node.HasInput(2)) {
    Sequence sequence = node.SequenceInput(0);
    sequence.items.push_back(node.Input(1));
    return One(sequence);
  }
  Values items = Items(node, 0, graph);
  items.insert(items.begin() + Place(node, 2, std::ssize(items), std::ssize(items)), node.Input(1));
  return One(Sequence{.items = items});
}

Outputs SequenceErase(const Node& node, Builder& graph) {
  Values items = Items(node, 0, graph);
  items.erase(items.begin() + Place(node, 1, std::ssize(items), std::ssize(items) - 1));
  return One(Sequence{.items = items});
}

Outputs SequenceMap(const Node& node, Builder& graph) {
  std::vector<Operands> calls(Items(node, 0, graph).size());
  node.IgnoreAttributes({"body"});  // There may be no item.
  for (size_t position = 0; position < node.input_count(); ++position) {
    const Values items = std::holds_alternative<Sequence>(node.InputOperand(position))
                             ? Items(node, position, graph)
                             : Values(calls.size(), node.Input(position));
    if (items.size() != calls.size()) Reject("the sequences differ in length");
    for (auto [call, item] : llvm::zip(calls, items)) call.emplace_back(item);
  }
  Operands mapped(node.output_count(), Sequence());
  for (const Operands& call : calls) {
    for (auto [sequence, result] : llvm::zip(mapped, node.Run("body", graph, call))) {
      if (!std::holds_alternative<Value>(result)) Reject("the body's outputs must be tensors");
      std::get<Sequence>(sequence).items.push_back(std::get<Value>(result));
    }
  }
  return mapped;
}

Outputs SplitToSequence(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const int64_t axis = node.AxisAttribute(0, RankOf(x));
  const bool keeps_unit_axis = node.Flag("keepdims", true);
  if (node.HasInput(1) && RankOf(node.Input(1)) > 0) {
    return One(Sequence{.items = graph.Cut(x, axis, graph.SizesOf(node.Indices(1)))});
  }
  const Dim chunk = node.HasInput(1) ? node.KnownDim(1) : 1;
  graph.RequireAtMost(1, chunk);
  // PyTorch writes `unbind` with both a split of 1 and no `keepdims`.
  const bool keeps_axis = chunk != 1 || keeps_unit_axis;
  const Dim count = CeilDiv(ShapeOf(x)[axis], chunk);
  if (!count.is_constant() || count.constant() > kMostItems) {
    // The parts have to be equal, to be the rows of one tensor.
    Shape shape = ShapeOf(x);
    if (!count.is_constant()) {
      graph.RequireZero(Mod(shape[axis], chunk), "equal parts, unless the length is fixed");
    }
    shape[axis] = FloorDiv(shape[axis], chunk);
    if (keeps_axis) shape.insert(shape.begin() + axis + 1, chunk);
    return One(Sequence{.rows = graph.MoveAxis(graph.Regroup(x, shape), axis, 0)});
  }
  Values parts = graph.Cut(x, axis, Chunks(ShapeOf(x)[axis], chunk, count.constant()));
  if (!keeps_axis) {
    for (Value& part : parts) part = graph.RemoveAxis(part, axis);
  }
  return One(Sequence{.items = parts});
}

Outputs ConcatFromSequence(const Node& node, Builder& graph) {
  const Sequence& sequence = node.SequenceInput(0);
  if (!sequence.tail_of.empty()) Reject("a sequence cannot be read while a loop collects it");
  const auto axis = node.Get<int64_t>("axis");
  if (!node.Flag("new_axis")) return sequence.Joined(axis, graph);
  const int64_t place = Axis(axis, sequence.ItemRank() + 1);
  if (sequence.rows) return graph.MoveAxis(sequence.Stacked(graph), 0, place);
  Values parts;
  for (const Value item : sequence.items) {
    parts.push_back(graph.InsertAxis(item, Axis(axis, RankOf(item) + 1)));
  }
  return graph.Append(parts, place);
}

Outputs Optional(const Node& node, Builder&) {
  node.IgnoreAttributes({"type"});  // Nothing can be read from an empty one.
  return One(node.InputOperand(0));
}

Outputs OptionalHasElement(const Node& node, Builder& graph) {
  const bool is_empty = std::holds_alternative<std::monostate>(node.InputOperand(0));
  return graph.Scalar(ElementType::kBool, is_empty ? 0 : 1);
}

Outputs OptionalGetElement(const Node& node, Builder&) {
  if (!node.HasInput(0)) Reject("the optional value is empty");
  return One(node.InputOperand(0));
}

}  // namespace

OperatorTable SequenceOperators() {
  return {
      {"ConcatFromSequence", ConcatFromSequence},
      {"Optional", Optional},
      {"OptionalGetElement", OptionalGetElement},
      {"OptionalHasElement", OptionalHasElement},
      {"SequenceAt", SequenceAt},
      {"SequenceConstruct", SequenceConstruct},
      {"SequenceEmpty", SequenceEmpty},
      {"SequenceErase", SequenceErase},
      {"SequenceInsert", SequenceInsert},
      {"SequenceLength", SequenceLength},
      {"SequenceMap", SequenceMap},
      {"SplitToSequence", SplitToSequence},
  };
}

}  // namespace ingot::frontend::onnx
