#include "compiler/import/trainable.h"

#include <fnmatch.h>

#include <cmath>

#include "compiler/import/rejection.h"
#include "llvm/ADT/STLExtras.h"

namespace ingot::onnx {
namespace {

// Attention masks are made of this number or a lower one. No weight comes near it.
constexpr double kMaskedScore = -1e4;

// A name that holds a glob's special characters matches itself too.
bool Matches(const std::string& glob, std::string_view name) {
  return glob == name || fnmatch(glob.c_str(), std::string(name).c_str(), 0) == 0;
}

bool MatchesAny(const std::vector<std::string>& globs, std::string_view name) {
  return llvm::any_of(globs, [&](const std::string& glob) { return Matches(glob, name); });
}

void CheckGlobs(std::string_view flag, const std::vector<std::string>& globs,
                const GraphDef& graph) {
  const auto names = llvm::make_first_range(graph.initializers);
  for (const std::string& glob : globs) {
    if (llvm::any_of(names, [&](std::string_view name) { return Matches(glob, name); })) continue;
    Reject("{}: no initializer's name matches '{}'{}", flag, glob,
           names.empty() ? "" : std::format("; they read like '{}'", *names.begin()));
  }
}

bool IsMask(const HostTensor& tensor) {
  return llvm::any_of(llvm::seq(tensor.count()), [&](int64_t i) {
    const auto element = tensor.Get<double>(i);
    return element <= kMaskedScore || std::isinf(element);
  });
}

// How the nodes of a graph use one initializer, directly or through Identity.
struct Uses {
  int64_t count = 0;
  const NodeDef* as_statistic = nullptr;
  bool in_layer = false;  // As a layer's weight or bias.
};

std::map<std::string_view, Uses> FindUses(const GraphDef& graph) {
  static const std::set<std::string_view> kLayers = {"BatchNormalization",
                                                     "Conv",
                                                     "ConvTranspose",
                                                     "Gemm",
                                                     "GroupNormalization",
                                                     "InstanceNormalization",
                                                     "LayerNormalization",
                                                     "MatMul",
                                                     "PRelu"};
  std::map<std::string_view, Uses> uses;
  std::map<std::string_view, std::string_view> aliases;
  std::set<std::string_view> products;
  for (const NodeDef& node : graph.nodes) {
    const auto is_product = [&](std::string_view input) { return products.contains(input); };
    const bool adds_bias = node.type == "Add" && llvm::any_of(node.inputs, is_product);
    for (const auto [position, input] : llvm::enumerate(node.inputs)) {
      const std::string_view name = aliases.contains(input) ? aliases.at(input) : input;
      if (!graph.initializers.contains(name)) continue;
      if (node.type == "Identity" && !node.outputs.empty()) {
        aliases[node.outputs[0]] = name;
        continue;
      }
      Uses& use = uses[name];
      ++use.count;
      use.in_layer |= adds_bias || kLayers.contains(node.type);
      if (node.type == "BatchNormalization" && position >= 3) use.as_statistic = &node;
    }
    const auto is_stored = [&](std::string_view input) {
      return graph.initializers.contains(input);
    };
    if ((node.type == "MatMul" || node.type == "Gemm" || node.type == "Conv") &&
        llvm::any_of(node.inputs, is_stored)) {
      products.insert(node.outputs.begin(), node.outputs.end());
    }
  }
  return uses;
}

}  // namespace

Trainable FindTrainable(const GraphDef& graph, const Freezing& freezing) {
  CheckGlobs("--freeze", freezing.frozen, graph);
  CheckGlobs("--train", freezing.trained, graph);
  Trainable trainable;
  std::map<std::string_view, Uses> uses = FindUses(graph);
  for (const auto& [name, tensor] : graph.initializers) {
    if (!tensor.ok() || tensor->narrow != nullptr || !IsFloat(tensor->type())) continue;
    const bool is_forced = MatchesAny(freezing.trained, name);
    if (!is_forced && MatchesAny(freezing.frozen, name)) continue;
    const Uses& use = uses[name];
    if (use.as_statistic != nullptr && use.count > 1) {
      Reject(
          "'{}' is a running statistic of node '{}', and has other uses too. Exporters merge "
          "initializers that are equal, as those of an untrained model are: export without that "
          "optimisation, or --freeze it",
          name, use.as_statistic->name);
    }
    const auto kind = graph.kinds.find(name);
    const bool is_learned = kind != graph.kinds.end()
                                ? kind->second == "PARAMETER"
                                : (tensor->count() > 1 || use.in_layer) && !IsMask(*tensor);
    if (use.as_statistic != nullptr) {
      trainable.statistics.emplace(name);
    } else if (is_forced || is_learned) {
      trainable.weights.emplace(name);
    }
  }
  return trainable;
}

}  // namespace ingot::onnx
