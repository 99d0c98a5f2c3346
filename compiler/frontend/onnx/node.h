// One node, as the code that expands its operator sees it. Every accessor rejects what is missing
// or of the wrong kind; the caller adds the node's name and type to the message.
//
// A node remembers which of its inputs and attributes have been read. One that is left over is an
// error, since it may have been meant to change the result.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_NODE_H_
#define INGOT_COMPILER_FRONTEND_ONNX_NODE_H_

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/imported_model.h"
#include "compiler/frontend/onnx/file/onnx_model.h"
#include "compiler/frontend/onnx/sequence.h"
#include "ops/term.h"

namespace ingot::frontend::onnx {

// A tensor of a narrow type, in that type's carrier.
struct Narrow {
  Value tensor;
  const NarrowType* type;
};

// A tensor of strings or a sequence of maps, as the numbers that Labels describes.
struct Labelled {
  bool holds_strings() const { return !IsFloat(ElementOf(tensor)); }

  Value tensor;
  Labels labels;
};

// What passes between nodes. The first stands for an omitted input, and for an empty optional.
using Operand = std::variant<std::monostate, Value, Sequence, Narrow, Labelled>;
using Operands = std::vector<Operand>;
using Attributes = std::map<std::string_view, const Attribute*>;
// Imports a subgraph of the node into a function, and gives its outputs.
using SubgraphImporter = llvm::function_ref<Operands(const GraphDef&, Builder&, const Operands&)>;

// `type` is null for a tensor of an ordinary type.
inline Operand Carrying(Value tensor, const NarrowType* type) {
  return type != nullptr ? Operand(Narrow{tensor, type}) : tensor;
}

class Node {
 public:
  Node(const NodeDef& definition, std::string name, int64_t opset, std::vector<Operand> inputs,
       Attributes attributes, Builder& graph, SubgraphImporter import)
      : definition_(definition),
        name_(std::move(name)),
        opset_(opset),
        inputs_(std::move(inputs)),
        attributes_(std::move(attributes)),
        graph_(graph),
        import_(import) {}

  // Copies for another operator to expand. A null input is an omitted one.
  Node WithInputs(const Values& inputs) const;
  Node WithAttributes(Attributes attributes) const;

  const std::string& name() const { return name_; }
  int64_t opset() const { return opset_; }
  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return definition_.outputs.size(); }
  bool HasOutput(size_t position) const;

  // Asking this does not count as reading the input.
  bool HasInput(size_t position) const;
  // An input of any kind, or none.
  Operand InputOperand(size_t position) const;
  Term Input(size_t position) const;
  // Null if it is omitted.
  Value InputIfGiven(size_t position) const;
  Term InputOfRank(size_t position, int64_t least, int64_t most) const;
  // An input of integers, as i64.
  Term Indices(size_t position) const;
  // There is at least one.
  Values Inputs() const;
  const Sequence& SequenceInput(size_t position) const;

  // The outputs of the subgraph in `attribute`, built in `graph`.
  Operands Run(std::string_view attribute, Builder& graph, const Operands& inputs) const;

  // Inputs that have to be known at compile time, as expressions or as numbers.
  Shape KnownDims(size_t position) const;
  Dim KnownDim(size_t position) const;
  Sizes KnownInts(size_t position) const;
  int64_t KnownInt(size_t position) const;
  // For a value that is computed from the input at `position`.
  Shape KnownDims(Value value, size_t position) const;

  // An input of one element, without axes.
  Term Scalar(size_t position) const;
  // An input that lists sizes, which may come from data.
  Shape ListedSizes(size_t position) const;
  // A list that is an attribute in older opsets and an input in newer ones. See Builder::IntegerOf.
  std::optional<Shape> DimsFrom(std::string_view attribute, size_t position) const;

  // Null if the node lacks it.
  const Attribute* FindAttribute(std::string_view name) const;
  // T is one of the types in Attribute::value.
  template <typename T>
  std::optional<T> Find(std::string_view name) const {
    const Attribute* attribute = FindAttribute(name);
    if (attribute == nullptr) return std::nullopt;
    if (const T* value = std::get_if<T>(&attribute->value)) return *value;
    Reject("the attribute '{}' has the wrong type", name);
  }
  template <typename T>
  T Get(std::string_view name) const {
    if (std::optional<T> value = Find<T>(name)) return *std::move(value);
    Reject("the attribute '{}' is missing", name);
  }
  int64_t Int(std::string_view name, int64_t otherwise) const;
  bool Flag(std::string_view name, bool otherwise = false) const;
  double Float(std::string_view name, double otherwise) const;
  // One of `choices`, of which the first is the default.
  std::string_view Choice(std::string_view name, const Names& choices) const;
  // The attribute `axis`, as Axis() gives it.
  int64_t AxisAttribute(int64_t otherwise, int64_t rank) const;

  // For what cannot change the result. The caller says why not.
  void IgnoreAttributes(const Names& names) const;
  void IgnoreInput(size_t position) const { read_inputs_.insert(position); }
  // Rejects the first input or attribute that was neither read nor ignored.
  void CheckAllRead() const;

 private:
  [[noreturn]] void RejectUnknown(size_t position) const;

  const NodeDef& definition_;
  std::string name_;
  int64_t opset_;
  std::vector<Operand> inputs_;
  Attributes attributes_;
  Builder& graph_;
  SubgraphImporter import_;
  mutable std::set<size_t> read_inputs_;
  // Shared with the copies that have these attributes.
  std::shared_ptr<Names> read_attributes_ = std::make_shared<Names>();
};

// Checks an axis, and counts a negative one from the end.
int64_t Axis(int64_t axis, int64_t rank);
// The same for several, which must differ.
Sizes DistinctAxes(Sizes axes, int64_t rank);
// Checks a count or an extent that is an attribute.
int64_t Positive(int64_t value, std::string_view name);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_NODE_H_
