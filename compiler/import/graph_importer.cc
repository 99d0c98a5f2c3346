#include "compiler/import/graph_importer.h"

#include <set>
#include <string>
#include <unordered_map>
#include <utility>

#include "compiler/import/operators.h"

namespace ingot::onnx {
namespace {

using Operands = std::vector<Operand>;

bool IsIf(const NodeDef& node) { return node.domain.empty() && node.type == "If"; }

Expander FindExpander(const NodeDef& node) {
  const auto found = AllOperators().find(node.type);
  return node.domain.empty() && found != AllOperators().end() ? found->second : nullptr;
}

// The main graph, or one call of a function.
struct Frame {
  std::string prefix;  // Of the names of its nodes and weights.
  int64_t opset;
  Attributes arguments;
};

// A frame's graph, or a branch within it.
struct Scope {
  const GraphDef& graph;
  const Frame& frame;
  Scope* parent = nullptr;
  std::unordered_map<std::string_view, Operand> values;
};

class GraphImporter {
 public:
  GraphImporter(const Model& model, Builder& graph) : model_(model), graph_(graph) {}

  Operands Import(Scope& scope) {
    if (++nesting_ > kMostNesting) {
      Reject("functions and branches nest more than {} deep", kMostNesting);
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
    --nesting_;
    return outputs;
  }

 private:
  void ImportNode(const NodeDef& definition, const std::string& name, Scope& scope) {
    if (++nodes_ > kMostNodes) Reject("the model expands to more than {} nodes", kMostNodes);
    graph_.setLoc(mlir::NameLoc::get(graph_.getStringAttr(name)));
    Operands inputs;
    for (const std::string_view input : definition.inputs) {
      inputs.push_back(input.empty() ? Operand() : Lookup(input, scope));
    }
    const Node node(definition, name, scope.frame.opset, std::move(inputs),
                    ResolveAttributes(definition, scope.frame), graph_);
    const Operands outputs = Expand(definition, node, scope);
    for (const auto [position, output] : llvm::enumerate(definition.outputs)) {
      if (output.empty()) continue;
      if (position >= outputs.size()) Reject("output {} ('{}') is not supported", position, output);
      if (const auto* tensor = std::get_if<Value>(&outputs[position])) CheckShape(ShapeOf(*tensor));
      scope.values.emplace(output, outputs[position]);
    }
  }

  Operands Expand(const NodeDef& definition, const Node& node, Scope& scope) {
    if (IsIf(definition)) {
      const Subgraph taken =
          node.Get<Subgraph>(node.KnownInt(0) != 0 ? "then_branch" : "else_branch");
      Scope branch{*taken, scope.frame, &scope};
      return Import(branch);
    }
    if (const Expander expand = FindExpander(definition)) {
      if (node.opset() < 1) Reject("the model imports no opset of the default domain");
      if (node.Flag("broadcast")) Reject("broadcasting as before opset 7 is not supported");
      return expand(node, graph_).operands;
    }
    const auto function = model_.functions.find(definition.id());
    if (function == model_.functions.end()) Reject("unsupported operator");
    return Call(function->second, node);
  }

  Operands Call(const FunctionDef& function, const Node& node) {
    Frame frame{node.name() + "/", function.opset, node.attributes()};
    for (const Attribute& fallback : function.defaults) {
      frame.arguments.emplace(fallback.name, &fallback);
    }
    Scope body{function.body, frame};
    for (const auto [position, parameter] : llvm::enumerate(function.body.inputs)) {
      body.values[parameter.name] = node.HasInput(position) ? node.operands()[position] : Operand();
    }
    return Import(body);
  }

  static Attributes ResolveAttributes(const NodeDef& node, const Frame& frame) {
    Attributes attributes;
    for (const Attribute& attribute : node.attributes) {
      if (attribute.reference.empty()) {
        attributes.emplace(attribute.name, &attribute);
      } else if (frame.arguments.contains(attribute.reference)) {
        attributes.emplace(attribute.name, frame.arguments.at(attribute.reference));
      }
    }
    return attributes;
  }

  // An initializer enters the graph when it is first used.
  Operand Lookup(std::string_view name, Scope& innermost) {
    for (Scope* scope = &innermost; scope != nullptr; scope = scope->parent) {
      if (const auto found = scope->values.find(name); found != scope->values.end()) {
        return found->second;
      }
      const auto stored = scope->graph.initializers.find(name);
      if (stored == scope->graph.initializers.end()) continue;
      const StoredTensor& tensor = stored->second;
      if (!tensor.ok()) Reject("initializer '{}': {}", name, tensor.status().message());
      return scope->values[name] = graph_.Stored(scope->frame.prefix + std::string(name), *tensor);
    }
    Reject("nothing defines the value '{}'", name);
  }

  const Model& model_;
  Builder& graph_;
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
      if (IsIf(node) || FindExpander(node) != nullptr) continue;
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
    for (const auto family :
         {AttentionOperators, ElementwiseOperators, IndexingOperators, MatrixOperators,
          NormalizationOperators, PartitionOperators, ReductionOperators, ResizeOperators,
          ShapeOperators, WindowOperators}) {
      all.merge(family());
    }
    return all;
  }();
  return kAll;
}

Values ImportGraph(const Model& model, const std::map<std::string_view, Value>& inputs,
                   Builder& graph) {
  if (model.graph.outputs.empty()) Reject("the model has no outputs");
  const Frame frame{.opset = model.opset};
  Scope scope{model.graph, frame, nullptr, {inputs.begin(), inputs.end()}};
  Values outputs;
  for (const Operand& output : GraphImporter(model, graph).Import(scope)) {
    const auto* tensor = std::get_if<Value>(&output);
    if (tensor == nullptr) {
      Reject("output '{}' is not a tensor", model.graph.outputs[outputs.size()]);
    }
    outputs.push_back(*tensor);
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
  }
  if (!list.empty()) Reject("the model has unsupported operators:{}", list);
}

}  // namespace ingot::onnx
