#include "runtime/train/state/model_facts.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/files/file.h"
#include "base/hash.h"
#include "base/option.h"
#include "base/text/join.h"
#include "formats/onnx/onnx_outline.h"

namespace ingot::train {
namespace {

using checkpoint::Facts;
using manifest::Parameter;

constexpr size_t kDifferencesShown = 12;
constexpr size_t kFingerprintLength = 16;
constexpr std::string_view kFrozen = " (frozen, with checksum ";

std::string Shorten(Digest digest) { return digest.Hex().substr(0, kFingerprintLength); }

Result<Facts> WeightFacts(const Bundle& bundle) {
  Facts facts;
  for (const Parameter& parameter : bundle.manifest().training->parameters) {
    // Shapes are i64, and differ from one export of a model to the next.
    if (!parameter.in_model() ||
        (parameter.type == ElementType::kI64 && parameter.role == Parameter::Role::kConstant))
      continue;
    std::string& fact = facts[WeightFact(parameter.name)];
    fact = TypeText(parameter.type, parameter.shape);
    if (parameter.role != Parameter::Role::kConstant) continue;
    INGOT_ASSIGN_OR_RETURN(const SharedBytes value, bundle.ReadSection(parameter.initial));
    fact += std::format("{}{})", kFrozen, Fingerprint(value.bytes));
  }
  return facts;
}

Status AddGraphFacts(const Bundle& bundle, manifest::SectionId onnx, checkpoint::Header& header) {
  std::vector<Tensor> integers;
  for (const Parameter& each : bundle.manifest().training->parameters) {
    if (each.role != Parameter::Role::kConstant || each.type != ElementType::kI64) continue;
    INGOT_ASSIGN_OR_RETURN(const SharedBytes value, bundle.ReadSection(each.initial));
    integers.push_back({each.name, each.type, each.shape, value});
  }
  INGOT_ASSIGN_OR_RETURN(const SharedBytes model, bundle.ReadSection(onnx));
  INGOT_ASSIGN_OR_RETURN(const OnnxOutline outline, OutlineOnnx(model.bytes, Views(integers)));
  for (const auto& [type, use] : outline.operators) {
    header.model["nodes of type " + type] = std::to_string(use.nodes);
    header.graph[std::format("the attributes of {} nodes", type)] = Shorten(use.attributes);
  }
  header.graph["the opset"] = std::to_string(outline.opset);
  header.graph["the graph's wiring and constants"] = Shorten(outline.wiring);
  return {};
}

// It comes from the digests of whole tensors, so it is the same on any mesh.
std::string StartingWeights(const manifest::Manifest& manifest) {
  std::set<std::string_view> trained;
  for (const Parameter& parameter : manifest.training->parameters) {
    if (parameter.in_model() && parameter.role != Parameter::Role::kConstant) {
      trained.insert(parameter.name);
    }
  }
  std::string digests;
  for (const manifest::Initializer& initializer : manifest.initializers) {
    if (trained.contains(initializer.name)) digests += initializer.digest;
  }
  return Fingerprint(AsBytes(digests));
}

}  // namespace

std::string Fingerprint(std::span<const std::byte> bytes) { return Shorten(Hash(bytes)); }

std::optional<std::string> FrozenFingerprint(const Facts& model, std::string_view name) {
  const auto fact = model.find(WeightFact(name));
  const size_t mark = fact != model.end() ? fact->second.find(kFrozen) : std::string::npos;
  if (mark == std::string::npos) return std::nullopt;
  return fact->second.substr(mark + kFrozen.size(), kFingerprintLength);
}

Result<checkpoint::Header> DescribeModel(const Bundle& bundle) {
  const manifest::Training& training = *bundle.manifest().training;
  checkpoint::Header header = {.start = StartingWeights(bundle.manifest())};
  INGOT_ASSIGN_OR_RETURN(header.model, WeightFacts(bundle));
  header.model["--optimizer"] = training.optimizer;
  for (const manifest::SectionId onnx : training.onnx) {
    INGOT_RETURN_IF_ERROR(AddGraphFacts(bundle, onnx, header));
  }
  if (!training.remainder.empty()) {
    header.graph[training.onnx.empty() ? "the graph and its constants" : "the values of --bind"] =
        training.remainder.substr(0, kFingerprintLength);
  }
  if (!training.step_graphs.empty()) {
    header.graph["the graphs for training"] = training.step_graphs.substr(0, kFingerprintLength);
  }
  return header;
}

bool HasWeights(const Bundle& bundle, std::span<const Tensor> tensors) {
  std::map<std::string_view, std::string_view> digests;
  for (const auto& each : bundle.manifest().initializers) digests[each.name] = each.digest;
  return std::ranges::all_of(tensors, [&](const Tensor& tensor) {
    const auto digest = digests.find(tensor.name);
    return digest == digests.end() || digest->second == Hash(tensor.data.bytes).Hex();
  });
}

std::vector<std::string> ModelDifferences(const checkpoint::Header& saved,
                                          const checkpoint::Header& present) {
  // Other operators or weights explain the difference better than a checksum of the graph does.
  std::vector<std::string> differences = Differences(saved.model, present.model);
  if (!differences.empty() || saved.graph.empty()) return differences;
  return Differences(saved.graph, present.graph);
}

std::string FactName(const std::string& key) {
  // Only the keys of weights and operators hold a user's name, and those of options end in a flag.
  const size_t flag = key.rfind("--");
  if (flag == std::string::npos || key.starts_with("weight '") ||
      key.find("nodes") != std::string::npos) {
    return key;
  }
  return key.substr(0, flag) + Option(key.substr(flag + 2));
}

checkpoint::Facts WithFactNames(const Facts& facts) {
  Facts named;
  for (const auto& [key, value] : facts) named[FactName(key)] = value;
  return named;
}

std::vector<std::string> Differences(const Facts& saved, const Facts& present) {
  const auto text = [](const Facts& facts, const std::string& name) {
    return facts.contains(name) ? facts.at(name) : "none";
  };
  Facts all = saved;
  all.insert(present.begin(), present.end());
  std::vector<std::string> differences;
  for (const auto& [name, value] : all) {
    if (text(saved, name) == text(present, name)) continue;
    differences.push_back(std::format("{}: {} in the checkpoint, {} now", FactName(name),
                                      text(saved, name), text(present, name)));
  }
  return differences;
}

std::string ListText(std::span<const std::string> differences) {
  const size_t shown = std::min(differences.size(), kDifferencesShown);
  std::string text = "\n  " + Join(differences.first(shown), "\n  ");
  if (shown == differences.size()) return text;
  return std::format("{}\n  and {} more", text, differences.size() - shown);
}

}  // namespace ingot::train
