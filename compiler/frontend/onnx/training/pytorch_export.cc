#include "compiler/frontend/onnx/training/pytorch_export.h"

#include "base/text/integer.h"
#include "compiler/frontend/onnx/training/gradient_operators.h"
#include "compiler/frontend/onnx/training/initializer_uses.h"
#include "llvm/ADT/StringExtras.h"

namespace ingot::frontend::onnx {
namespace {

constexpr std::string_view kSignatureKey = "pkg.torch.export.ExportedProgram.graph_signature";

}  // namespace

std::vector<SignatureEntry> ReadExportSignature(const Model& model) {
  std::vector<SignatureEntry> entries;
  if (!model.metadata.contains(kSignatureKey)) return entries;
  for (const llvm::StringRef line : llvm::split(model.metadata.at(kSignatureKey), '\n')) {
    const auto [placeholder, description] = line.trim().split(": ");
    const auto [kind, rest] = description.split(" target='");
    if (rest.empty()) continue;
    entries.push_back({placeholder, kind, rest.split('\'').first, !rest.ends_with("=False")});
  }
  return entries;
}

std::map<std::string_view, std::string_view> KindsOfInitializers(const Model& model) {
  auto kinds = model.graph.kinds;
  for (const SignatureEntry& entry : ReadExportSignature(model)) {
    kinds.emplace(entry.target, entry.kind);
  }
  return kinds;
}

std::optional<Names> ArgumentsOfCall(const NodeDef& node, std::string_view function) {
  const llvm::StringRef call =
      llvm::StringRef(node.origin).split(std::format("aten.{}](args = (", function)).second;
  if (call.empty()) return std::nullopt;
  const auto arguments = llvm::split(call.split("), kwargs").first, ", ");
  return Names(arguments.begin(), arguments.end());
}

bool WasInEvaluationMode(const NodeDef& node) {
  if (llvm::StringRef(node.origin).contains("_native_batch_norm_legit")) {
    return llvm::StringRef(node.origin).contains("_no_training");
  }
  const auto mode = std::ranges::find(node.attributes, "training_mode", &Attribute::name);
  const auto* flag = mode != node.attributes.end() ? std::get_if<int64_t>(&mode->value) : nullptr;
  return flag != nullptr ? *flag == 0 : node.outputs.size() == 1;
}

void RestoreStoppedGradients(GraphDef& graph) {
  for (NodeDef& node : graph.nodes) {
    if (node.type == "Identity" && ArgumentsOfCall(node, "detach.default")) {
      node.domain = kOwnDomain;
      node.type = "StopGradient";
    }
    const Names arguments = ArgumentsOfCall(node, "embedding.default").value_or(Names());
    if (node.type != "Gather" || arguments.size() < 3) continue;
    if (const int64_t padding = ParseInteger<int64_t>(arguments[2]).value_or(-1); padding >= 0) {
      node.domain = kOwnDomain;
      node.type = "Embedding";
      node.attributes = {{.name = "padding_idx", .value = padding}};
    }
  }
}

std::map<std::string, std::vector<std::string>> FindTiedNames(const Model& model) {
  std::vector<std::string> absent;
  for (const SignatureEntry& entry : ReadExportSignature(model)) {
    if (entry.kind == "PARAMETER" && !model.graph.initializers.contains(entry.target)) {
      absent.emplace_back(entry.target);
    }
  }
  if (absent.size() != 1) return {};
  std::map<std::string, std::vector<std::string>> tied;
  for (const auto& [name, use] : FindUses(model.graph)) {
    if (use.as_table && use.in_layer) tied[std::string(name)] = absent;
  }
  if (tied.size() > 1) tied.clear();
  return tied;
}

}  // namespace ingot::frontend::onnx
