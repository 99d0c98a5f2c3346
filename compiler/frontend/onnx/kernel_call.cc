#include "compiler/frontend/onnx/kernel_call.h"

#include <deque>
#include <set>

#include "base/libraries/op_library.h"
#include "compiler/frontend/builder/limits.h"
#include "llvm/Support/CrashRecoveryContext.h"

struct ingot_op_expression {
  ingot::Dim dim;
};

namespace ingot::frontend::onnx {
namespace {

static_assert(kMostAxes == INGOT_OP_MAX_RANK);

constexpr std::string_view kNoSize = "a plain integer as a size, without passing it to `constant`";

// The values of the attributes that an operator declares, as its C functions and the graph take
// them.
class Settings {
 public:
  Settings(const ingot_op& op, const Node& node, Builder& graph) {
    for (const auto [name, kind] : op.attributes) {
      if (name == nullptr) break;
      if (node.FindAttribute(name) == nullptr) {
        Add(graph.getUnitAttr(), {});
      } else if (kind == INGOT_OP_INTS) {
        const auto ints = graph.getDenseI64ArrayAttr(ListOf<int64_t>(name, node));
        Add(ints, {.count = ints.size(), .ints = ints.asArrayRef().data()});
      } else if (kind == INGOT_OP_FLOATS) {
        const auto floats = graph.getDenseF64ArrayAttr(ListOf<double>(name, node));
        Add(floats, {.count = floats.size(), .floats = floats.asArrayRef().data()});
      } else {
        const auto text = graph.getStringAttr(node.Get<std::string_view>(name));
        Add(text, {.count = static_cast<int64_t>(text.size()), .text = text.data()});
      }
    }
  }

  llvm::ArrayRef<mlir::Attribute> attributes() const { return attributes_; }
  const ingot_op_value* values() const { return values_.data(); }

 private:
  template <typename T>
  static std::vector<T> ListOf(std::string_view name, const Node& node) {
    const T* one = std::get_if<T>(&node.FindAttribute(name)->value);
    return one != nullptr ? std::vector{*one} : node.Get<std::vector<T>>(name);
  }

  void Add(mlir::Attribute attribute, ingot_op_value value) {
    attributes_.push_back(attribute);
    values_.push_back(value);
  }

  std::vector<mlir::Attribute> attributes_;
  std::vector<ingot_op_value> values_;
};

// One run of a shape rule. No exception may pass through the user's code, so its callbacks only
// take notes.
class ShapeRule : ingot_op_rule {
 public:
  // A null input is an omitted one.
  ShapeRule(const ingot_op& op, const Values& given, const Settings& settings)
      : ingot_op_rule{.constant = Constant,
                      .combine = Combine,
                      .is_fixed = IsFixed,
                      .require_equal = RequireEqual},
        outputs_(op.outputs) {
    std::vector<ingot_op_type> types;
    for (const Value input : given) types.push_back(Describe(input));
    inputs = types.data();
    attributes = settings.values();
    outputs = outputs_.data();
    tasks = New(1);
    const char* message = nullptr;
    llvm::CrashRecoveryContext::Enable();
    if (!llvm::CrashRecoveryContext().RunSafely([&] { message = op.shape_rule(this); })) {
      Reject("its shape rule crashed");
    }
    if (message != nullptr) Reject("its shape rule says: {}", message);
    if (!mistake_.empty()) Reject("its shape rule {}", mistake_);
  }

  void AddRequirements(Builder& graph) const {
    for (const auto& [a, b] : equalities_) graph.Unify(a, b);
  }

  Shape Tasks(Builder& graph) const { return Checked({tasks}, "the tasks", graph); }

  TensorType OutputType(size_t position, Builder& graph) const {
    const ingot_op_type& type = outputs_[position];
    const std::optional<ElementType> element = ElementTypeNumbered(type.element);
    if (!element || type.rank < 0 || type.rank > kMostAxes) {
      Reject("its shape rule gives output {} no valid element type and rank", position);
    }
    const Shape shape = Checked({type.shape, static_cast<size_t>(type.rank)},
                                std::format("output {}", position), graph);
    return TensorType::get(graph.getContext(), *element, shape);
  }

 private:
  static ShapeRule& Self(ingot_op_rule* rule) { return static_cast<ShapeRule&>(*rule); }

  static ingot_op_size Constant(ingot_op_rule* rule, int64_t value) {
    return Self(rule).New(value);
  }

  static ingot_op_size Combine(ingot_op_rule* rule, ingot_op_size a, char how, ingot_op_size b) {
    ShapeRule& self = Self(rule);
    return self.New(self.Apply(self.DimOf(a), how, self.DimOf(b)));
  }

  static int IsFixed(ingot_op_rule* rule, ingot_op_size size, int64_t* value) {
    const Dim dim = Self(rule).DimOf(size);
    if (dim.is_constant() && value != nullptr) *value = dim.constant();
    return dim.is_constant() ? 1 : 0;
  }

  static void RequireEqual(ingot_op_rule* rule, ingot_op_size a, ingot_op_size b) {
    ShapeRule& self = Self(rule);
    self.equalities_.emplace_back(self.DimOf(a), self.DimOf(b));
  }

  Shape Checked(llvm::ArrayRef<ingot_op_size> sizes, std::string_view what, Builder& graph) const {
    if (llvm::is_contained(sizes, nullptr)) Reject("its shape rule leaves out a size of {}", what);
    Shape shape;
    for (const ingot_op_size size : sizes) {
      if (!sizes_.contains(size)) Reject("its shape rule gives {} {}", what, kNoSize);
      shape.push_back(size->dim);
    }
    return graph.AsShape(shape);
  }

  ingot_op_size New(const Dim& dim) {
    return *sizes_.insert(&expressions_.emplace_back(dim)).first;
  }

  Dim DimOf(ingot_op_size size) {
    if (size == nullptr) return Mistake("uses a size that is not set");
    return sizes_.contains(size) ? size->dim : Mistake(std::format("uses {}", kNoSize));
  }

  Dim Mistake(std::string what) {
    if (mistake_.empty()) mistake_ = std::move(what);
    return 1;
  }

  Dim Apply(const Dim& a, char how, const Dim& b) {
    if ((how == '/' || how == '%') && (b == 0 || !IsKnownAtMost(0, b))) {
      return Mistake(std::format("divides by {}, which must be positive", b.ToString()));
    }
    // clang-format off
    switch (how) {
      case '+': return a + b;
      case '-': return a - b;
      case '*': return a * b;
      case '/': return FloorDiv(a, b);
      case '%': return Mod(a, b);
      case '<': return Min(a, b);
      case '>': return Max(a, b);
      default: return Mistake(std::format("combines sizes by the unknown '{}'", how));
    }
    // clang-format on
  }

  ingot_op_type Describe(Value input) {
    if (!input) return {};
    ingot_op_type type{static_cast<int32_t>(ElementOf(input)), static_cast<int32_t>(RankOf(input))};
    for (const auto [axis, size] : llvm::enumerate(ShapeOf(input))) type.shape[axis] = New(size);
    return type;
  }

  std::deque<ingot_op_expression> expressions_;
  std::set<ingot_op_size> sizes_;  // Their addresses.
  std::vector<ingot_op_type> outputs_;
  std::vector<std::pair<Dim, Dim>> equalities_;
  std::string mistake_;
};

}  // namespace

Values CallKernel(const ingot_op& op, Value library, const Node& node, Builder& graph) {
  Values declared;
  Values inputs;
  Sizes places;
  for (int32_t i = 0; i < op.inputs + op.optional_inputs; ++i) {
    declared.push_back(i < op.inputs ? node.Input(i) : node.InputIfGiven(i));
    places.push_back(declared.back() ? std::ssize(inputs) : -1);
    if (declared.back()) inputs.push_back(declared.back());
  }
  const Settings settings(op, node, graph);
  const ShapeRule rule(op, declared, settings);
  rule.AddRequirements(graph);
  std::vector<TensorType> types;
  Sizes elements;
  Sizes ranks;
  Shape sizes;
  for (int32_t i = 0; i < op.outputs; ++i) {
    types.push_back(rule.OutputType(i, graph));
    elements.push_back(static_cast<int64_t>(types.back().element()));
    ranks.push_back(std::ssize(types.back().shape()));
    llvm::append_range(sizes, types.back().shape());
  }
  const Shape tasks = rule.Tasks(graph);
  Values outputs;
  for (const auto [gives, type] : llvm::enumerate(types)) {
    outputs.push_back(graph.create<ExternalOp>(type, QualifiedName(op), gives, library, inputs,
                                               places, graph.getArrayAttr(settings.attributes()),
                                               elements, ranks, sizes, tasks));
  }
  return outputs;
}

}  // namespace ingot::frontend::onnx
