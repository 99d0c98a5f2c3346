#include "compiler/import/trainable.h"

#include <fnmatch.h>

#include <cmath>

#include "base/join.h"
#include "compiler/import/rejection.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

namespace ingot::onnx {
namespace {

// Attention masks are made of this number or a lower one. No weight comes near it.
constexpr double kMaskedScore = -1e4;

constexpr std::string_view kAdvice = "export with the exporter's optimisations off";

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

template <typename Predicate>
bool HasElement(const HostTensor& tensor, Predicate holds) {
  return llvm::any_of(llvm::seq(tensor.count()),
                      [&](int64_t i) { return holds(tensor.Get<double>(i)); });
}

bool IsUniform(const HostTensor& tensor) {
  return !HasElement(tensor, [&](double x) { return x != tensor.Get<double>(0); });
}

bool IsMaskToAdd(const HostTensor& tensor) {
  return HasElement(tensor, [](double x) { return x <= kMaskedScore || std::isinf(x); });
}

bool IsMaskToMultiply(const HostTensor& tensor) {
  return !HasElement(tensor, [](double x) { return x != 0 && x != 1; }) && !IsUniform(tensor);
}

bool AreTransposes(const HostTensor& a, const HostTensor& b) {
  const Sizes& sizes = a.sizes();
  if (sizes.size() != 2 || b.sizes() != Sizes{sizes[1], sizes[0]}) return false;
  const auto agree = [&](int64_t i) {
    return a.Get<double>(i) == b.Get<double>(i % sizes[1] * sizes[0] + i / sizes[1]);
  };
  return llvm::all_of(llvm::seq(a.count()), agree) && !IsUniform(a);
}

// How the nodes of a graph use one initializer, directly or through Identity and Transpose.
struct Uses {
  int64_t count = 0;
  const NodeDef* as_statistic = nullptr;
  bool in_layer = false;  // As a layer's weight or bias.
  bool in_normalization = false;
  bool as_table = false;
  std::string_view bias_of;  // The weight of the product that it is added to.
};

std::map<std::string_view, Uses> FindUses(const GraphDef& graph) {
  static const std::set<std::string_view> kProducts = {"Conv", "ConvTranspose", "Gemm", "MatMul"};
  std::map<std::string_view, Uses> uses;
  std::map<std::string_view, std::string_view> aliases;
  std::map<std::string_view, std::string_view> weights_by_result;
  for (const NodeDef& node : graph.nodes) {
    if (node.outputs.empty()) continue;
    for (const auto [position, input] : llvm::enumerate(node.inputs)) {
      const std::string_view name = aliases.contains(input) ? aliases.at(input) : input;
      if (!graph.initializers.contains(name)) continue;
      if (node.type == "Identity" || node.type == "Transpose") {
        aliases[node.outputs[0]] = name;
        continue;
      }
      Uses& use = uses[name];
      ++use.count;
      if (kProducts.contains(node.type)) weights_by_result.emplace(node.outputs[0], name);
      for (const std::string_view other : node.inputs) {
        if (node.type == "Add" && weights_by_result.contains(other)) {
          use.bias_of = weights_by_result.at(other);
        }
      }
      use.in_normalization |= node.type.ends_with("Normalization") && position > 0;
      use.in_layer |= use.in_normalization || !use.bias_of.empty() ||
                      kProducts.contains(node.type) || node.type == "PRelu";
      use.as_table |= node.type == "Gather" && position == 0;
      if (node.type == "BatchNormalization" && position >= 3) use.as_statistic = &node;
    }
  }
  return uses;
}

class Chooser {
 public:
  Chooser(const GraphDef& graph, const Freezing& freezing)
      : graph_(graph), freezing_(freezing), uses_(FindUses(graph)) {}

  Trainable Choose() && {
    for (const auto& [name, tensor] : graph_.initializers) {
      if (tensor.ok() && tensor->narrow == nullptr && IsFloat(tensor->type())) Judge(name, *tensor);
    }
    WarnOfGuesses();
    WarnOfMerged();
    WarnOfUntied();
    WarnOfHalfFrozen();
    return std::move(result_);
  }

 private:
  bool IsForced(std::string_view name) const { return MatchesAny(freezing_.trained, name); }
  bool IsFrozen(std::string_view name) const {
    return !IsForced(name) && MatchesAny(freezing_.frozen, name);
  }
  const HostTensor& ValueOf(std::string_view name) const { return *graph_.initializers.at(name); }

  void Judge(std::string_view name, const HostTensor& tensor) {
    if (IsFrozen(name)) return;
    const Uses& use = uses_[name];
    if (use.as_statistic == nullptr) {
      if (IsForced(name) || LooksLearned(name, tensor, use)) result_.weights.emplace(name);
      return;
    }
    if (use.count > 1) {
      Reject(
          "'{}' is a running statistic of node '{}', and has other uses too. Exporters merge "
          "initializers that are equal, as those of an untrained model are: {}, or --freeze it",
          name, use.as_statistic->name, kAdvice);
    }
    result_.statistics.emplace(name);
  }

  bool LooksLearned(std::string_view name, const HostTensor& tensor, const Uses& use) const {
    if (graph_.kinds.contains(name)) return graph_.kinds.at(name) == "PARAMETER";
    // An exporter that marks parameters makes up these ones and zeros for a layer that has none.
    if (!graph_.kinds.empty() && use.in_normalization && IsUniform(tensor)) return false;
    if (IsMaskToAdd(tensor)) return false;
    return use.in_layer || (tensor.count() > 1 && !IsMaskToMultiply(tensor));
  }

  template <typename Predicate>
  void WarnOfWeights(Predicate is_suspect, std::string_view trouble, std::string_view remedy) {
    std::vector<std::string> names;
    for (const std::string& name : result_.weights) {
      if (!IsForced(name) && is_suspect(name)) names.push_back(name);
    }
    if (names.empty()) return;
    result_.warnings.push_back(std::format("{}: {}; {}", trouble, QuoteFirstFew(names), remedy));
  }

  void WarnOfGuesses() {
    if (graph_.kinds.empty()) {
      return WarnOfWeights(
          [&](std::string_view name) { return !uses_[name].in_layer && !uses_[name].as_table; },
          "these are trained, though no layer takes them as a weight or a bias",
          "--freeze those that are constants, and --train the others");
    }
    WarnOfWeights([&](std::string_view name) { return !graph_.kinds.contains(name); },
                  "these are trained, but the exporter folded them from parameters or constants",
                  kAdvice);
  }

  void WarnOfMerged() {
    WarnOfWeights(
        [&](std::string_view name) {
          return uses_[name].count > 1 && uses_[name].in_layer && IsUniform(ValueOf(name));
        },
        "several layers share these, as they do when an exporter merges equal weights", kAdvice);
  }

  // As an embedding's table is tied to the last layer.
  void WarnOfUntied() {
    for (const std::string& table : result_.weights) {
      if (!uses_[table].as_table) continue;
      WarnOfWeights(
          [&](std::string_view name) {
            return name != table && AreTransposes(ValueOf(table), ValueOf(name));
          },
          std::format("this is a transposed copy of '{}', and is trained apart from it", table),
          kAdvice);
    }
  }

  // An exporter that transposes a weight also renames it, so that a glob finds only the bias.
  void WarnOfHalfFrozen() {
    std::set<std::string_view> of_frozen_biases;
    for (const auto& [name, use] : uses_) {
      if (IsFrozen(name)) of_frozen_biases.insert(use.bias_of);
    }
    WarnOfWeights([&](std::string_view name) { return of_frozen_biases.contains(name); },
                  "these are trained, though their biases are frozen",
                  std::format("--freeze them too, or {}", kAdvice));
  }

  const GraphDef& graph_;
  const Freezing& freezing_;
  std::map<std::string_view, Uses> uses_;
  Trainable result_;
};

}  // namespace

Trainable FindTrainable(const GraphDef& graph, const Freezing& freezing) {
  CheckGlobs("--freeze", freezing.frozen, graph);
  CheckGlobs("--train", freezing.trained, graph);
  return Chooser(graph, freezing).Choose();
}

}  // namespace ingot::onnx
