#include "compiler/frontend/onnx/training/lossy_exports.h"

#include <set>

#include "base/option.h"
#include "compiler/frontend/builder/rejection.h"
#include "compiler/frontend/onnx/training/initializer_uses.h"
#include "compiler/frontend/onnx/training/pytorch_export.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot::frontend::onnx {
namespace {

using llvm::StringRef;
// What the file shows, as a clause.
using Sign = std::optional<std::string>;

constexpr std::string_view kFromPyTorch =
    "give the module to ingot.compile(module, loss=...), or write the file with ingot.export";
constexpr std::string_view kFromKeras =
    "load the model under KERAS_BACKEND=torch, and give it to ingot.compile(model, loss=...) or "
    "ingot.export";
constexpr std::string_view kFromElsewhere = "start from the model as it was before";

Sign OfConverter(const Model& model) {
  const StringRef producer = model.producer;
  if (producer == "tf2onnx" || producer == "keras2onnx") {
    return std::format(
        "{} wrote it, which drops dropout and biases of zero, and folds batch norm into weights",
        model.producer);
  }
  if (producer == "onnx.quantize" || producer.starts_with("onnxruntime")) {
    return std::format("{} has rewritten it for inference", model.producer);
  }
  for (const NodeDef& node : model.graph.nodes) {
    const StringRef type = node.type;
    const bool is_fused = type.starts_with("Fused") || type.starts_with("Skip") ||
                          type.starts_with("Bias") || type == "EmbedLayerNormalization";
    if (node.domain == "com.microsoft" && is_fused) {
      return std::format("ONNX Runtime has optimised it for inference, as node '{}' ({}) shows",
                         node.name, node.type);
    }
  }
  return std::nullopt;
}

// As an embedding's table is tied to the last layer.
Sign OfUntiedWeights(const Model& model) {
  const auto& tensors = model.graph.initializers;
  for (const auto& [table, use] : FindUses(model.graph)) {
    if (!use.as_table || !HoldsFloats(tensors.at(table))) continue;
    for (const auto& [name, tensor] : tensors) {
      if (name == table || !HoldsFloats(tensor) || !AreTransposes(*tensors.at(table), *tensor))
        continue;
      return std::format("'{}' is a transposed copy of '{}', so the exporter has untied them", name,
                         table);
    }
  }
  return std::nullopt;
}

// The optimiser of PyTorch's exporter leaves the text of each call, which names what it has
// removed.
Sign OfLostParameters(const Model& model) {
  std::map<std::string_view, std::string_view> lost;
  for (const SignatureEntry& entry : ReadExportSignature(model)) {
    if (entry.kind == "PARAMETER" && !model.graph.initializers.contains(entry.target)) {
      lost[entry.placeholder] = entry.target;
    }
  }
  for (const NodeDef& node : model.graph.nodes) {
    for (const StringRef rest : llvm::split(node.origin, '%')) {
      const auto found =
          lost.find(rest.take_while([](char c) { return llvm::isAlnum(c) || c == '_'; }));
      if (found == lost.end()) continue;
      return std::format(
          "the exporter has folded the parameter '{}' away, or merged it with another",
          found->second);
    }
  }
  return std::nullopt;
}

Sign OfFoldedWeights(const Model& model) {
  const auto kinds = KindsOfInitializers(model);
  for (const auto& [name, tensor] : model.graph.initializers) {
    if (!HoldsFloats(tensor)) continue;
    if (name.starts_with("onnx::") ||
        (!kinds.empty() && !kinds.contains(name) && tensor->count() > 1)) {
      return std::format("the exporter has made '{}' by folding other tensors", name);
    }
  }
  return std::nullopt;
}

// The TorchScript exporter keeps one of several equal tensors, and copies it to the others' names.
Sign OfMergedWeights(const Model& model) {
  if (!IsFromPyTorch(model) || !ReadExportSignature(model).empty()) return std::nullopt;
  for (const NodeDef& node : model.graph.nodes) {
    if (node.type != "Identity" || node.inputs.empty() || node.outputs.empty() ||
        node.name.starts_with('/')) {
      continue;
    }
    const auto source = model.graph.initializers.find(node.inputs[0]);
    if (source == model.graph.initializers.end() || !HoldsFloats(source->second)) continue;
    return std::format("the exporter has merged '{}' with '{}', since they were equal",
                       node.outputs[0], node.inputs[0]);
  }
  return std::nullopt;
}

// Dropout leaves no trace of an export in evaluation mode, and batch norm does.
Sign OfEvaluationMode(const Model& model) {
  const NodeDef* evaluating = nullptr;
  for (const NodeDef& node : model.graph.nodes) {
    const bool normalizes = node.type == "BatchNormalization";
    if (node.type == "Dropout" || (normalizes && !WasInEvaluationMode(node))) return std::nullopt;
    if (normalizes) evaluating = &node;
  }
  if (evaluating == nullptr || !IsFromPyTorch(model)) return std::nullopt;
  return std::format("it was exported in evaluation mode, as node '{}' shows, which drops dropout",
                     evaluating->name);
}

Sign OfLostArguments(const NodeDef& node) {
  const auto is_set = [&](std::string_view function, size_t position) {
    const Names arguments = ArgumentsOfCall(node, function).value_or(Names());
    return position < arguments.size() && arguments[position] != "False" &&
           arguments[position].find_first_not_of("0.") != std::string_view::npos;
  };
  if (is_set("cross_entropy_loss.default", 5)) {
    return std::format("node '{}' has lost its label_smoothing", node.name);
  }
  if (is_set("embedding.default", 3)) {
    return std::format("node '{}' has lost its scale_grad_by_freq", node.name);
  }
  return std::nullopt;
}

Sign OfLostBehaviour(const Model& model) {
  if (!IsFromPyTorch(model)) return std::nullopt;
  for (const NodeDef& node : model.graph.nodes) {
    if (node.type.starts_with("Random") || node.type == "Bernoulli" || node.type == "Multinomial") {
      return std::format(
          "node '{}' draws random numbers, as stochastic depth does, and the file does not say "
          "whether it does so in evaluation",
          node.name);
    }
    if (Sign sign = OfLostArguments(node)) return sign;
  }
  for (const SignatureEntry& entry : ReadExportSignature(model)) {
    const StringRef name = entry.target;
    if (!entry.kind.ends_with("_MUTATION") || name.ends_with("running_mean") ||
        name.ends_with("running_var") || name.ends_with("num_batches_tracked")) {
      continue;
    }
    return std::format("the module updates '{}' in each step, and the file does not", entry.target);
  }
  return std::nullopt;
}

// As mixup does. With one sample that moves nothing, so the graph would not show it.
Sign OfReorderedSample(const Model& model) {
  const auto has_one_sample = [](const InputDef& input) {
    return input.shape && !input.shape->empty() && input.shape->front().size == 1;
  };
  if (llvm::none_of(model.graph.inputs, has_one_sample)) return std::nullopt;
  for (const NodeDef& node : model.graph.nodes) {
    for (const std::string_view function : {"flip.default", "roll.default"}) {
      const Names arguments = ArgumentsOfCall(node, function).value_or(Names());
      if (arguments.size() < 2 || arguments.back() != "[0]") continue;
      return std::format("node '{}' reorders a batch, and the file has a batch of one", node.name);
    }
  }
  return std::nullopt;
}

// These are peft's names.
Sign OfAdapters(const Model& model) {
  for (const std::string_view name : llvm::make_first_range(model.graph.initializers)) {
    if (!StringRef(name).contains("lora_")) continue;
    return std::format(
        "it has adapters such as '{}', and does not say which weights are frozen, as {} would",
        name, Option("freeze"));
  }
  return std::nullopt;
}

[[noreturn]] void RejectFor(std::string_view sign, std::string_view route) {
  Reject(
      "training this file would train another model than the one it was made from: {}; {}, or give "
      "{} to train the file as it stands",
      sign, route, Option("train-as-exported"));
}

}  // namespace

void RejectLossyExport(const Model& model, const Freezing& freezing) {
  if (model.producer == "MindSpore") {
    Reject(
        "MindSpore exports for inference: it keeps weights, biases and batch norm, and loses "
        "dropout, requires_grad, stop_gradient and batch norm's momentum, which becomes 0.9; if "
        "the network needs none of those, or {} makes up for them, give {}",
        Option("freeze"), Option("train-as-exported"));
  }
  if (const Sign sign = OfConverter(model)) {
    RejectFor(*sign, model.producer.ends_with("2onnx") ? kFromKeras : kFromElsewhere);
  }
  const bool names_weights = !freezing.frozen.empty() || !freezing.trained.empty();
  if (const Sign sign = names_weights ? Sign() : OfAdapters(model)) RejectFor(*sign, kFromPyTorch);
  for (const auto find : {OfLostParameters, OfFoldedWeights, OfMergedWeights, OfUntiedWeights,
                          OfEvaluationMode, OfLostBehaviour, OfReorderedSample}) {
    if (const Sign sign = find(model)) RejectFor(*sign, kFromPyTorch);
  }
}

}  // namespace ingot::frontend::onnx
