#include "compiler/frontend/onnx/expansion.h"

#include "compiler/frontend/builder/limits.h"
#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend::onnx {
namespace {

class NodeCounter {
 public:
  explicit NodeCounter(const Model& model) : model_(model) {}

  int64_t Count(const GraphDef& graph, int64_t nesting) {
    // The importer goes no deeper, and says so.
    if (nesting > kMostNesting) return 0;
    int64_t count = 0;
    for (const NodeDef& node : graph.nodes) {
      count += 1 + CountCallee(node, nesting);
      for (const Attribute& attribute : node.attributes) {
        const auto* subgraph = std::get_if<Subgraph>(&attribute.value);
        if (subgraph != nullptr) count += Count(**subgraph, nesting + 1);
      }
      if (count > kMostNodes) Reject("the model expands to more than {} nodes", kMostNodes);
    }
    return count;
  }

 private:
  int64_t CountCallee(const NodeDef& node, int64_t nesting) {
    const auto function = model_.functions.find(node.id());
    if (function == model_.functions.end()) return 0;
    const auto [count, is_new] = counts_.try_emplace(node.id());
    if (is_new) count->second = Count(function->second.body, nesting + 1);
    if (!count->second) Reject("node '{}': the function '{}' calls itself", node.name, node.type);
    return *count->second;
  }

  const Model& model_;
  std::map<OperatorId, std::optional<int64_t>> counts_;  // Nothing while one is being counted.
};

}  // namespace

void CheckExpansion(const Model& model) { NodeCounter(model).Count(model.graph, 1); }

}  // namespace ingot::frontend::onnx
