#include "compiler/frontend/onnx/graph_importer.h"

#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "base/option.h"
#include "compiler/frontend/onnx/file/tensor_reader.h"
#include "compiler/frontend/onnx/kernel_call.h"
#include "compiler/frontend/onnx/op_libraries.h"
#include "compiler/frontend/onnx/operators/operators.h"
#include "compiler/frontend/onnx/rank_doubts.h"
#include "compiler/frontend/onnx/schemas.h"
#include "compiler/frontend/onnx/strings.h"
#include "compiler/frontend/onnx/training/gradient_operators.h"

namespace ingot::frontend::onnx {
namespace {

Expander FindExpander(const NodeDef& node, const Model& model) {
  if (model.user_defined.contains(node.id())) return nullptr;
  if (node.domain == kOwnDomain && GradientOperators().contains(node.type)) {
    return GradientOperators().at(node.type);
  }
  const auto found = AllOperators().find(
      node.domain.empty() ? std::string(node.type) : std::format("{}.{}", node.domain, node.type));
  return found != AllOperators().end() ? found->second : nullptr;
}

Operand Capture(Operand operand, Builder& graph) {
  if (auto* tensor = std::get_if<Value>(&operand)) *tensor = graph.Capture(*tensor);
  if (auto* narrow = std::get_if<Narrow>(&operand)) narrow->tensor = graph.Capture(narrow->tensor);
  if (auto* named = std::get_if<Labelled>(&operand)) named->tensor = graph.Capture(named->tensor);
  if (auto* sequence = std::get_if<Sequence>(&operand)) {
    if (sequence->rows) sequence->rows = graph.Capture(sequence->rows);
    for (Value& item : sequence->items) item = graph.Capture(item);
  }
  return operand;
}

// An operator that only moves elements works on the carrier of a narrow type, and keeps that type.
Outputs KeepNarrowType(std::string_view type, const Node& node, Outputs outputs) {
  static const std::set<std::string_view> kMovers = {
      "Concat", "Expand", "Flatten", "Gather", "Pad",       "Reshape",
      "Slice",  "Split",  "Squeeze", "Tile",   "Transpose", "Unsqueeze"};
  if (!kMovers.contains(type)) return outputs;
  const Operand first = node.InputOperand(0);
  const auto* narrow = std::get_if<Narrow>(&first);
  if (narrow == nullptr) return outputs;
  for (Operand& output : outputs.operands) output = Narrow{std::get<Value>(output), narrow->type};
  return outputs;
}

// Running statistics stay as they are, since they are known by their values.
void MarkAll(Operands& operands, int64_t first, const NodeDef& node, const std::string& name,
             Builder& graph) {
  for (auto [position, operand] : llvm::enumerate(operands)) {
    auto* tensor = std::get_if<Value>(&operand);
    if (tensor == nullptr || graph.behaviour().statistics.contains(*tensor)) continue;
    *tensor =
        Mark(*tensor, name, first + static_cast<int64_t>(position), std::ssize(node.inputs), graph);
  }
}

// The main graph, or one call of a function.
struct Frame {
  std::string prefix;  // Of the names of its nodes and weights.
  const Opsets& opsets;
  const Node* call = nullptr;
  const FunctionDef* function = nullptr;

  int64_t DefaultOpset() const { return opsets.contains("") ? opsets.at("") : 0; }

  // The value of one of the function's attributes, or null.
  const Attribute* Argument(std::string_view name) const {
    if (const Attribute* given = call->FindAttribute(name)) return given;
    const auto fallback = std::ranges::find(function->defaults, name, &Attribute::name);
    if (fallback != function->defaults.end()) return &*fallback;
    // ONNX Runtime lets a model's own function leave it undeclared. In a library it is a slip.
    if (function->is_from_library && !llvm::is_contained(function->attributes, name)) {
      Reject("it refers to the attribute '{}', which its function does not declare", name);
    }
    return nullptr;
  }
};

// A frame's graph, or a subgraph within it.
struct Scope {
  const GraphDef& graph;
  const Frame& frame;
  Builder& builder;
  Scope* parent = nullptr;
  std::unordered_map<std::string_view, Operand> values;
  RankDoubts doubts{builder};
};

class GraphImporter {
 public:
  GraphImporter(const Model& model, NodeMarks& marks, Builder& main)
      : model_(model), marks_(marks), main_(main) {}

  Operands Import(Scope& scope) {
    if (++nesting_ > kMostNesting) {
      Reject("functions and subgraphs nest more than {} deep", kMostNesting);
    }
    for (const NodeDef& node : scope.graph.nodes) {
      const std::string name = scope.frame.prefix + std::string(node.name);
      try {
        ImportNode(node, name, scope);
      } catch (const Rejection& rejection) {
        if (std::exchange(located_, true)) throw;
        Reject("node '{}' ({}): {}", name, node.type, rejection.what());
      }
    }
    Operands outputs;
    for (const std::string_view name : scope.graph.outputs) outputs.push_back(Lookup(name, scope));
    scope.doubts.Check(scope.graph.outputs);
    --nesting_;
    return outputs;
  }

 private:
  void ImportNode(const NodeDef& definition, const std::string& name, Scope& scope) {
    if (++nodes_ > kMostNodes) Reject("the model expands to more than {} nodes", kMostNodes);
    scope.builder.setLoc(mlir::NameLoc::get(scope.builder.getStringAttr(name)));
    Operands inputs;
    for (const std::string_view input : definition.inputs) {
      inputs.push_back(input.empty() ? Operand() : Lookup(input, scope));
    }
    const std::optional<Labels> moved_strings = UnwrapStrings(definition, inputs);
    const Marking marking = marks_.Of(name);
    if (marking != Marking::kNone) MarkAll(inputs, 0, definition, name, scope.builder);
    const auto import_subgraph = [&](const GraphDef& graph, Builder& builder,
                                     const Operands& given) {
      Scope inner{graph, scope.frame, builder, &scope};
      for (const auto [input, operand] : llvm::zip(graph.inputs, given)) {
        inner.values[input.name] = operand;
      }
      return Import(inner);
    };
    const Node node(definition, name, scope.frame.DefaultOpset(), std::move(inputs),
                    ResolveAttributes(definition, scope.frame), scope.builder, import_subgraph);
    Outputs expanded = Expand(definition, node, scope);
    node.CheckAllRead();
    scope.doubts.Follow(definition, node, expanded);
    Operands& outputs = expanded.operands;
    if (moved_strings) WrapStrings(*moved_strings, outputs);
    if (marking == Marking::kInputsAndOutputs) {
      MarkAll(outputs, std::ssize(definition.inputs), definition, name, scope.builder);
    }
    for (const auto [position, output] : llvm::enumerate(definition.outputs)) {
      if (output.empty()) continue;
      if (position >= outputs.size()) Reject("output {} ('{}') is not supported", position, output);
      if (const auto* tensor = std::get_if<Value>(&outputs[position])) CheckShape(ShapeOf(*tensor));
      scope.values.emplace(output, outputs[position]);
    }
  }

  Outputs Expand(const NodeDef& definition, const Node& node, Scope& scope) {
    if (const Expander expand = FindExpander(definition, model_)) {
      CheckSchema(definition, scope.frame.opsets);
      return KeepNarrowType(definition.type, node, expand(node, scope.builder));
    }
    if (const auto kernel = model_.kernels.find(definition.id()); kernel != model_.kernels.end()) {
      const Value library = scope.builder.Capture(FileOf(*kernel->second.library));
      return CallKernel(*kernel->second.op, library, node, scope.builder);
    }
    const auto function = model_.functions.find(definition.id());
    if (function == model_.functions.end()) Reject("unsupported operator");
    return Call(function->second, node, scope.builder);
  }

  // Like an initializer, it enters the main function when it is first used.
  Value FileOf(const KernelLibrary& library) {
    Value& file = library_files_[&library];
    if (!file) file = main_.Stored(library.name, library.file);
    return file;
  }

  Operands Call(const FunctionDef& function, const Node& node, Builder& graph) {
    const Frame frame{node.name() + "/", function.opsets, &node, &function};
    // The body says all that the function does, so it may leave a declared attribute unused.
    node.IgnoreAttributes(function.attributes);
    for (const Attribute& declared : function.defaults) node.IgnoreAttributes({declared.name});
    Scope body{function.body, frame, graph};
    for (const auto [position, parameter] : llvm::enumerate(function.body.inputs)) {
      body.values[parameter.name] = node.InputOperand(position);
    }
    return Import(body);
  }

  static Attributes ResolveAttributes(const NodeDef& node, const Frame& frame) {
    Attributes attributes;
    for (const Attribute& attribute : node.attributes) {
      const bool refers = !attribute.reference.empty();
      if (refers && frame.call == nullptr) {
        Reject("the attribute '{}' refers to a caller's, outside any function", attribute.name);
      }
      const Attribute* value = refers ? frame.Argument(attribute.reference) : &attribute;
      if (value != nullptr && !attributes.emplace(attribute.name, value).second) {
        Reject("the attribute '{}' is given twice", attribute.name);
      }
    }
    return attributes;
  }

  // An initializer enters the graph when it is first used.
  Operand Lookup(std::string_view name, Scope& innermost) {
    for (Scope* scope = &innermost; scope != nullptr; scope = scope->parent) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) {
        return Capture(found->second, innermost.builder);
      }
      const auto stored = scope->graph.initializers.find(name);
      if (stored == scope->graph.initializers.end()) continue;
      if (const auto strings = scope->graph.strings.find(name);
          strings != scope->graph.strings.end()) {
        return Capture(scope->values[name] = StoredStrings(strings->second, scope->builder),
                       innermost.builder);
      }
      const StoredTensor& tensor = stored->second;
      if (!tensor.ok()) Reject("initializer '{}': {}", name, tensor.status().message());
      const Value value = scope->builder.Stored(scope->frame.prefix + std::string(name), *tensor);
      return Capture(scope->values[name] = Carrying(value, tensor->narrow), innermost.builder);
    }
    Reject("nothing defines the value '{}'", name);
  }

  const Model& model_;
  NodeMarks& marks_;
  Builder& main_;
  llvm::DenseMap<const KernelLibrary*, Value> library_files_;
  int64_t nesting_ = 0;
  int64_t nodes_ = 0;
  bool located_ = false;  // Whether the rejection in flight names its node.
};

// The nodes of each unsupported operator, in all graphs that the main one can reach.
std::map<OperatorId, Names> FindUnsupported(const Model& model) {
  std::map<OperatorId, Names> unsupported;
  std::set<OperatorId> called;
  for (std::vector<const GraphDef*> pending = {&model.graph}; !pending.empty();) {
    const GraphDef& graph = *pending.back();
    pending.pop_back();
    for (const NodeDef& node : graph.nodes) {
      for (const Attribute& attribute : node.attributes) {
        if (const auto* subgraph = std::get_if<Subgraph>(&attribute.value)) {
          pending.push_back(subgraph->get());
        }
      }
      if (FindExpander(node, model) != nullptr || model.kernels.contains(node.id())) continue;
      if (!model.functions.contains(node.id())) {
        unsupported[node.id()].push_back(node.name);
      } else if (called.insert(node.id()).second) {
        pending.push_back(&model.functions.at(node.id()).body);
      }
    }
  }
  return unsupported;
}

}  // namespace

const OperatorTable& AllOperators() {
  static const OperatorTable kAll = [] {
    OperatorTable all;
    for (const auto family : {AttentionOperators,
                              BlockedOperators,
                              ControlOperators,
                              ElementwiseOperators,
                              ExpertOperators,
                              FeatureOperators,
                              FusedOperators,
                              GreedyOperators,
                              GroupedAttentionOperators,
                              IndexingOperators,
                              LegacyOperators,
                              LinearModelOperators,
                              MatrixOperators,
                              NgramOperators,
                              NormalizationOperators,
                              PackingOperators,
                              PartitionOperators,
                              PoolOperators,
                              QuantizationOperators,
                              QuantizedMatmulOperators,
                              RandomOperators,
                              RecurrentOperators,
                              ReductionOperators,
                              ResizeOperators,
                              SamplingOperators,
                              SelectionOperators,
                              SequenceOperators,
                              ShapeOperators,
                              SignalOperators,
                              StateSpaceOperators,
                              TrainingOperators,
                              TreeOperators,
                              VendorAttentionOperators,
                              WindowOperators}) {
      all.merge(family());
    }
    return all;
  }();
  return kAll;
}

std::vector<NamedValue> ImportGraph(const Model& model, const GraphInputs& inputs,
                                    ImportContext& context, Builder& graph) {
  if (model.graph.outputs.empty()) Reject("the model has no outputs");
  const Frame frame{.opsets = model.opsets};
  Scope scope{model.graph, frame, graph, nullptr, {inputs.begin(), inputs.end()}};
  const Operands operands = GraphImporter(model, context.marks, graph).Import(scope);
  std::vector<NamedValue> outputs;
  for (const auto [name, operand] : llvm::zip(model.graph.outputs, operands)) {
    if (const auto* tensor = std::get_if<Value>(&operand)) {
      outputs.push_back({std::string(name), *tensor});
    } else if (const auto* labelled = std::get_if<Labelled>(&operand)) {
      outputs.push_back({std::string(name), labelled->tensor});
      context.labels[std::string(name)] = labelled->labels;
    } else if (const auto* narrow = std::get_if<Narrow>(&operand)) {
      Reject("output '{}': {}", name, ElementTypeFromOnnx(narrow->type->number).status().message());
    } else if (const auto* sequence = std::get_if<Sequence>(&operand)) {
      if (sequence->rows) {
        outputs.push_back({std::string(name), sequence->Stacked(graph)});
        continue;
      }
      for (const auto [i, item] : llvm::enumerate(sequence->items)) {
        const std::string item_name = std::format("{}.{}", name, i);
        if (llvm::is_contained(model.graph.outputs, item_name)) {
          Reject("output '{}' has the name of an item of the sequence '{}'", item_name, name);
        }
        outputs.push_back({item_name, item});
      }
    } else {
      Reject("output '{}' is an empty optional value, which a bundle cannot give", name);
    }
  }
  return outputs;
}

void CheckOperators(const Model& model) {
  std::string list;
  for (const auto& [id, nodes] : FindUnsupported(model)) {
    const auto& [domain, type, overload] = id;
    list += std::format("\n  {} (domain {}) in node '{}'", type,
                        domain.empty() ? "ai.onnx" : domain, nodes[0]);
    if (nodes.size() > 1) list += std::format(" and {} more", nodes.size() - 1);
    for (const auto& [other_domain, other_type, other_overload] : model.user_defined) {
      if (other_type != type || other_domain == domain) continue;
      list += std::format("; a library has one of that name in the domain '{}'", other_domain);
    }
  }
  if (list.empty()) return;
  Reject("the model has unsupported operators:{}\n  {} can define them, as ONNX functions or in C",
         list, Option("op-library"));
}

}  // namespace ingot::frontend::onnx
