#include "compiler/frontend/onnx/file/node_order.h"

#include <limits>
#include <unordered_map>
#include <utility>

#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend::onnx {
namespace {

// The position of the node that makes each value.
using Producers = std::unordered_map<std::string_view, size_t>;
constexpr size_t kNoNode = std::numeric_limits<size_t>::max();

Producers FindProducers(const GraphDef& graph) {
  Producers producers;
  for (const InputDef& input : graph.inputs) {
    if (!producers.emplace(input.name, kNoNode).second) {
      Reject("two inputs are named '{}'", input.name);
    }
  }
  for (const auto& [name, tensor] : graph.initializers) producers.emplace(name, kNoNode);
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    const NodeDef& node = graph.nodes[position];
    for (const std::string_view output : node.outputs) {
      if (!output.empty() && !producers.emplace(output, position).second) {
        Reject("node '{}' ({}): the value '{}' is defined twice", node.name, node.type, output);
      }
    }
  }
  return producers;
}

}  // namespace

Names ValuesRead(const NodeDef& node) {
  Names names = node.inputs;
  for (const Attribute& attribute : node.attributes) {
    if (const auto* subgraph = std::get_if<Subgraph>(&attribute.value)) {
      names.insert(names.end(), (*subgraph)->captures.begin(), (*subgraph)->captures.end());
    }
  }
  std::erase(names, "");
  return names;
}

void OrderNodes(GraphDef& graph) {
  Producers producers = FindProducers(graph);
  const auto producer_of = [&](std::string_view name) {
    const auto [entry, is_new] = producers.emplace(name, kNoNode);
    if (is_new) graph.captures.push_back(name);
    return entry->second;
  };

  // A depth-first walk on a stack of its own, since graphs can be deeper than the call stack.
  enum class State : uint8_t { kUnseen, kOpen, kPlaced };
  std::vector<State> states(graph.nodes.size());
  std::vector<std::pair<size_t, Names>> stack;
  const auto visit = [&](size_t position) {
    if (position == kNoNode || states[position] == State::kPlaced) return;
    const NodeDef& node = graph.nodes[position];
    if (std::exchange(states[position], State::kOpen) == State::kOpen) {
      Reject("node '{}' ({}): depends on its own output; the graph has a cycle", node.name,
             node.type);
    }
    stack.emplace_back(position, ValuesRead(node));
  };

  std::vector<NodeDef> ordered;
  for (size_t root = 0; root < states.size(); ++root) {
    for (visit(root); !stack.empty();) {
      auto& [position, unread] = stack.back();
      if (unread.empty()) {
        states[position] = State::kPlaced;
        ordered.push_back(std::move(graph.nodes[position]));
        stack.pop_back();
      } else {
        const std::string_view name = unread.back();
        unread.pop_back();
        visit(producer_of(name));
      }
    }
  }
  for (const std::string_view output : graph.outputs) producer_of(output);
  graph.nodes = std::move(ordered);
}

}  // namespace ingot::frontend::onnx
