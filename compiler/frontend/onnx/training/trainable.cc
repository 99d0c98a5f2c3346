#include "compiler/frontend/onnx/training/trainable.h"

#include "base/files/glob.h"
#include "base/option.h"
#include "base/text/join.h"
#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/onnx/training/initializer_uses.h"
#include "compiler/frontend/onnx/training/pytorch_export.h"
#include "llvm/ADT/STLExtras.h"

namespace ingot::frontend::onnx {
namespace {

using Aliases = std::map<std::string, std::vector<std::string>>;

// The initializers that some of `globs` match, under any of their names.
std::set<std::string> Matching(std::string_view flag, const std::vector<std::string>& globs,
                               const GraphDef& graph, const Aliases& aliases) {
  const auto names = llvm::make_first_range(graph.initializers);
  std::set<std::string> matching;
  for (const std::string& glob : globs) {
    const auto matches = [&](const std::string& name) { return MatchesGlob(glob, name); };
    bool is_used = false;
    for (const std::string_view each : names) {
      const std::string name(each);
      if (!matches(name) && !(aliases.contains(name) && llvm::any_of(aliases.at(name), matches)))
        continue;
      matching.insert(name);
      is_used = true;
    }
    if (is_used) continue;
    Reject("{}: no initializer's name matches '{}'{}", flag, glob,
           names.empty() ? "" : std::format("; they read like '{}'", *names.begin()));
  }
  return matching;
}

// What --freeze and --train select. The second wins.
struct Selection {
  Selection(const Freezing& freezing, const GraphDef& graph, const Aliases& aliases)
      : frozen(Matching(INGOT_OPTION("freeze"), freezing.frozen, graph, aliases)),
        forced(Matching(INGOT_OPTION("train"), freezing.trained, graph, aliases)) {
    for (const std::string& name : forced) frozen.erase(name);
  }

  std::set<std::string> frozen;
  std::set<std::string> forced;
};

// Refuses a --train that finds only what cannot be trained.
void CheckNamed(const Freezing& freezing, const GraphDef& graph, const Aliases& aliases,
                const Trainable& trainable) {
  for (const std::string& glob : freezing.trained) {
    const std::set<std::string> names = Matching(INGOT_OPTION("train"), {glob}, graph, aliases);
    const auto changes = [&](const std::string& name) {
      return trainable.named.contains(name) || trainable.statistics.contains(name);
    };
    if (llvm::any_of(names, changes)) continue;
    Reject("{} '{}' matches only {}, and only parameters of floats can be trained", Option("train"),
           glob, QuoteFirstFew(std::vector(names.begin(), names.end())));
  }
}

// For a file with no record of its module.
class WeightClassifier {
 public:
  WeightClassifier(const Model& model, const Freezing& freezing, const Aliases& aliases)
      : graph_(model.graph),
        follows_pytorch_(IsFromPyTorch(model) && !freezing.as_exported),
        selection_(freezing, graph_, aliases),
        kinds_(KindsOfInitializers(model)),
        uses_(FindUses(graph_)) {}

  Trainable Choose() && {
    for (const auto& [name, tensor] : graph_.initializers) {
      if (HoldsFloats(tensor)) Judge(std::string(name), *tensor);
    }
    if (kinds_.empty()) ReportGuesses();
    if (!follows_pytorch_) WarnOfShared();
    WarnOfHalfFrozen();
    return std::move(result_);
  }

 private:
  void Judge(const std::string& name, const HostTensor& tensor) {
    if (selection_.frozen.contains(name)) return;
    const Uses& use = uses_[graph_.initializers.find(name)->first];
    const bool is_forced = selection_.forced.contains(name);
    if (use.as_statistic == nullptr) {
      if (is_forced) result_.named.insert(name);
      if (is_forced || LooksLearned(name, tensor, use)) result_.weights.insert(name);
      return;
    }
    if (follows_pytorch_ && !is_forced && WasInEvaluationMode(*use.as_statistic)) return;
    if (use.count > 1) {
      Reject(
          "'{}' is a running statistic of node '{}', and has other uses too, as it does when an "
          "exporter merges equal tensors or a layer is called twice; write the file with "
          "ingot.export, or {} it",
          name, use.as_statistic->name, Option("freeze"));
    }
    result_.statistics.insert(name);
  }

  bool LooksLearned(std::string_view name, const HostTensor& tensor, const Uses& use) const {
    if (kinds_.contains(name)) return kinds_.at(name) == "PARAMETER";
    // An exporter that marks parameters makes up these ones and zeros for a layer that has none.
    if (!kinds_.empty() && use.in_normalization && IsUniform(tensor)) return false;
    if (IsMaskToAdd(tensor)) return false;
    if (follows_pytorch_ && HasParameterName(name)) return true;
    return use.in_layer || (tensor.count() > 1 && !IsMaskToMultiply(tensor));
  }

  static bool HasParameterName(std::string_view name) {
    return name.ends_with("weight") || name.ends_with("bias");
  }

  template <typename Predicate>
  std::vector<std::string> Suspects(Predicate is_suspect) {
    std::vector<std::string> names;
    for (const auto& [name, tensor] : graph_.initializers) {
      const std::string key(name);
      if (!HoldsFloats(tensor) || selection_.forced.contains(key) ||
          selection_.frozen.contains(key))
        continue;
      if (is_suspect(name, result_.weights.contains(key))) names.push_back(key);
    }
    return names;
  }

  void Warn(const std::vector<std::string>& names, std::string_view trouble,
            std::string_view remedy) {
    if (names.empty()) return;
    result_.warnings.push_back(std::format("{}: {}; {}", trouble, QuoteFirstFew(names), remedy));
  }

  // The TorchScript exporter writes parameters and buffers alike, and nothing else as initializers.
  void ReportGuesses() {
    const auto names = Suspects([&](std::string_view name, bool is_trained) {
      const Uses& use = uses_[name];
      if (!follows_pytorch_) return is_trained && !use.in_layer && !use.as_table;
      if (use.in_normalization) return false;
      const HostTensor& tensor = *graph_.initializers.at(name);
      return use.count > 0 && !HasParameterName(name) && !IsMaskToAdd(tensor) &&
             !IsMaskToMultiply(tensor);
    });
    if (follows_pytorch_ && !names.empty()) {
      Reject(
          "the file does not say whether these were parameters or buffers: {}; {} the former and "
          "{} the latter, or write the file with ingot.export",
          QuoteFirstFew(names), Option("train"), Option("freeze"));
    }
    Warn(names, "these are trained, though no layer takes them as a weight or a bias",
         std::format("{} those that are constants, and {} the others", Option("freeze"),
                     Option("train")));
  }

  void WarnOfShared() {
    const auto is_shared = [&](std::string_view name, bool is_trained) {
      return is_trained && uses_[name].count > 1 && uses_[name].in_layer &&
             IsUniform(*graph_.initializers.at(name));
    };
    Warn(Suspects(is_shared),
         "several layers share these, as they do when an exporter merges equal weights",
         std::format("{} them if they are meant to be shared", Option("train")));
  }

  // An exporter that transposes a weight also renames it, so that a glob finds only the bias.
  void WarnOfHalfFrozen() {
    std::set<std::string_view> of_frozen_biases;
    for (const auto& [name, use] : uses_) {
      if (selection_.frozen.contains(std::string(name))) of_frozen_biases.insert(use.bias_of);
    }
    const auto has_frozen_bias = [&](std::string_view name, bool is_trained) {
      return is_trained && of_frozen_biases.contains(name);
    };
    Warn(Suspects(has_frozen_bias), "these are trained, though their biases are frozen",
         std::format("{} them too, or {} them", Option("freeze"), Option("train")));
  }

  const GraphDef& graph_;
  const bool follows_pytorch_;
  const Selection selection_;
  const std::map<std::string_view, std::string_view> kinds_;
  std::map<std::string_view, Uses> uses_;
  Trainable result_;
};

}  // namespace

Trainable FindTrainable(const Model& model, const Freezing& freezing) {
  const Aliases aliases = FindTiedNames(model);
  Trainable trainable = WeightClassifier(model, freezing, aliases).Choose();
  CheckNamed(freezing, model.graph, aliases, trainable);
  return trainable;
}

Trainable FindTrainable(const Model& model, const ModuleRecord& record, const Freezing& freezing) {
  const Selection selection(freezing, model.graph, record.aliases);
  const auto& updates = model.algorithms.at(kTrainingGraph).updates;
  Trainable trainable;
  for (const auto& [key, tensor] : model.graph.initializers) {
    const std::string name(key);
    if (!tensor.ok() || selection.frozen.contains(name)) continue;
    const bool is_named = selection.forced.contains(name) && record.parameters.contains(name);
    if (updates.contains(name)) {
      if (is_named) Reject("{}: the module itself updates '{}'", Option("train"), name);
      trainable.statistics.insert(name);
    } else if (HoldsFloats(tensor) && (is_named || record.trained.contains(name))) {
      trainable.weights.insert(name);
      if (is_named) trainable.named.insert(name);
    }
  }
  CheckNamed(freezing, model.graph, record.aliases, trainable);
  return trainable;
}

}  // namespace ingot::frontend::onnx
