#include "compiler/frontend/onnx/node.h"

#include <limits>

#include "base/option.h"
#include "base/text/join.h"

namespace ingot::frontend::onnx {
namespace {

template <typename T>
T Only(const std::vector<T>& elements, size_t position) {
  if (elements.size() != 1) {
    Reject("input {} must have 1 element, not {}", position, elements.size());
  }
  return elements[0];
}

}  // namespace

Node Node::WithInputs(const Values& inputs) const {
  Node copy = *this;
  copy.inputs_.clear();
  for (const Value input : inputs) copy.inputs_.push_back(input ? Operand(input) : Operand());
  return copy;
}

Node Node::WithAttributes(Attributes attributes) const {
  Node copy = *this;
  copy.attributes_ = std::move(attributes);
  copy.read_attributes_ = std::make_shared<Names>();
  return copy;
}

bool Node::HasOutput(size_t position) const {
  return position < output_count() && !definition_.outputs[position].empty();
}

bool Node::HasInput(size_t position) const {
  return position < inputs_.size() && !std::holds_alternative<std::monostate>(inputs_[position]);
}

Operand Node::InputOperand(size_t position) const {
  read_inputs_.insert(position);
  return HasInput(position) ? inputs_[position] : Operand();
}

Term Node::Input(size_t position) const {
  if (!HasInput(position)) Reject("input {} is missing", position);
  read_inputs_.insert(position);
  if (const auto* tensor = std::get_if<Value>(&inputs_[position])) return {graph_, *tensor};
  if (const auto* narrow = std::get_if<Narrow>(&inputs_[position])) return {graph_, narrow->tensor};
  if (const auto* labelled = std::get_if<Labelled>(&inputs_[position])) {
    Reject("input {} holds {}, which this operator cannot take", position,
           labelled->holds_strings() ? "strings" : "maps");
  }
  Reject("input {} is a sequence, but must be a tensor", position);
}

Value Node::InputIfGiven(size_t position) const {
  return HasInput(position) ? Input(position) : Value();
}

Term Node::InputOfRank(size_t position, int64_t least, int64_t most) const {
  const Term input = Input(position);
  if (RankOf(input) < least || RankOf(input) > most) {
    Reject("input {} is {}, but must have {} {} axes", position, ToString(TypeOf(input)),
           RankOf(input) < least ? "at least" : "at most", RankOf(input) < least ? least : most);
  }
  return input;
}

Term Node::Indices(size_t position) const {
  const Term input = Input(position);
  if (IsFloat(ElementOf(input))) {
    Reject("input {} is {}, but must hold integers", position, ToString(TypeOf(input)));
  }
  return input.As(ElementType::kI64);
}

Values Node::Inputs() const {
  Values inputs = {Input(0)};
  while (inputs.size() < inputs_.size()) inputs.push_back(Input(inputs.size()));
  return inputs;
}

const Sequence& Node::SequenceInput(size_t position) const {
  const auto* sequence = HasInput(position) ? std::get_if<Sequence>(&inputs_[position]) : nullptr;
  if (sequence == nullptr) Reject("input {} must be a sequence", position);
  read_inputs_.insert(position);
  return *sequence;
}

Operands Node::Run(std::string_view attribute, Builder& graph, const Operands& inputs) const {
  const auto subgraph = Get<Subgraph>(attribute);
  // Old files list a subgraph's initializers as further inputs.
  const auto is_stored = [&](const InputDef& input) {
    return subgraph->initializers.contains(input.name);
  };
  if (subgraph->inputs.size() < inputs.size() ||
      !llvm::all_of(llvm::drop_begin(subgraph->inputs, inputs.size()), is_stored)) {
    Reject("the {} has {} inputs, but needs {}", attribute, subgraph->inputs.size(), inputs.size());
  }
  const mlir::Location location = graph.getLoc();
  const Operands outputs = import_(*subgraph, graph, inputs);
  graph.setLoc(location);
  return outputs;
}

void Node::RejectUnknown(size_t position) const {
  Reject("input {} ('{}') must be known at compile time; fix what it depends on with {} or {}",
         position, definition_.inputs[position], Option("bind"), Option("dim"));
}

Shape Node::KnownDims(Value value, size_t position) const {
  if (std::optional<Shape> dims = graph_.folder().AsDims(value)) return *std::move(dims);
  RejectUnknown(position);
}

Shape Node::KnownDims(size_t position) const { return KnownDims(Indices(position), position); }

Dim Node::KnownDim(size_t position) const { return Only(KnownDims(position), position); }

Sizes Node::KnownInts(size_t position) const {
  Sizes ints;
  for (const Dim& dim : KnownDims(position)) {
    if (!dim.is_constant()) RejectUnknown(position);
    ints.push_back(dim.constant());
  }
  return ints;
}

int64_t Node::KnownInt(size_t position) const { return Only(KnownInts(position), position); }

Term Node::Scalar(size_t position) const { return {graph_, graph_.Regroup(Input(position), {})}; }

Shape Node::ListedSizes(size_t position) const {
  return graph_.AsShape(graph_.IntegersOf(Indices(position)));
}

std::optional<Shape> Node::DimsFrom(std::string_view attribute, size_t position) const {
  if (HasInput(position)) return graph_.IntegersOf(Indices(position));
  const std::optional<Sizes> ints = Find<Sizes>(attribute);
  return ints ? std::optional(Shape(ints->begin(), ints->end())) : std::nullopt;
}

const Attribute* Node::FindAttribute(std::string_view name) const {
  const auto found = attributes_.find(name);
  if (found == attributes_.end()) return nullptr;
  if (!llvm::is_contained(*read_attributes_, name)) read_attributes_->push_back(found->first);
  return found->second;
}

int64_t Node::Int(std::string_view name, int64_t otherwise) const {
  return Find<int64_t>(name).value_or(otherwise);
}

bool Node::Flag(std::string_view name, bool otherwise) const {
  return Int(name, otherwise ? 1 : 0) != 0;
}

double Node::Float(std::string_view name, double otherwise) const {
  return Find<double>(name).value_or(otherwise);
}

std::string_view Node::Choice(std::string_view name, const Names& choices) const {
  const std::string_view choice = Find<std::string_view>(name).value_or(choices.front());
  if (!llvm::is_contained(choices, choice)) {
    Reject("{} '{}' is not supported, only {}", name, choice, Join(choices, ", "));
  }
  return choice;
}

int64_t Node::AxisAttribute(int64_t otherwise, int64_t rank) const {
  return Axis(Int("axis", otherwise), rank);
}

void Node::IgnoreAttributes(const Names& names) const {
  for (const std::string_view name : names) FindAttribute(name);
}

void Node::CheckAllRead() const {
  for (size_t position = 0; position < inputs_.size(); ++position) {
    if (HasInput(position) && !read_inputs_.contains(position)) {
      Reject("input {} ('{}') is not supported", position, definition_.inputs[position]);
    }
  }
  for (const auto& [name, attribute] : attributes_) {
    // ONNX leaves names with two underscores to tools, for their own notes.
    if (!llvm::is_contained(*read_attributes_, name) && !name.starts_with("__")) {
      Reject("the attribute '{}' is not supported; remove it if it cannot change the result", name);
    }
  }
}

int64_t Axis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) Reject("axis {} is out of range for rank {}", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

Sizes DistinctAxes(Sizes axes, int64_t rank) {
  std::vector<bool> seen(rank);
  for (int64_t& axis : axes) {
    axis = Axis(axis, rank);
    if (seen[axis]) Reject("axis {} is named twice", axis);
    seen[axis] = true;
  }
  return axes;
}

int64_t Positive(int64_t value, std::string_view name) {
  if (value < 1 || value > std::numeric_limits<int32_t>::max()) {
    Reject("{} must be positive and below 2^31, not {}", name, value);
  }
  return value;
}

}  // namespace ingot::frontend::onnx
