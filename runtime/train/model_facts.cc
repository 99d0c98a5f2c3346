#include "runtime/train/model_facts.h"

#include <algorithm>

#include "base/hash.h"
#include "base/join.h"
#include "formats/onnx_model.h"

namespace ingot::train {
namespace {

using checkpoint::Facts;

constexpr size_t kDifferencesShown = 12;

}  // namespace

std::string Fingerprint(std::span<const std::byte> bytes) {
  return Hash(bytes).Hex().substr(0, 16);
}

Result<Facts> ModelFacts(const Bundle& bundle) {
  const manifest::Training& training = *bundle.manifest().training;
  Facts facts = {{"--optimizer", training.optimizer}};
  for (const manifest::Parameter& parameter : training.parameters) {
    // Shapes are i64, and differ from one export of a model to the next.
    if (!parameter.in_model() || parameter.type == ElementType::kI64) continue;
    std::string& fact = facts[WeightFact(parameter.name)];
    fact = TypeText(parameter.type, parameter.shape);
    if (parameter.role != manifest::Parameter::Role::kConstant) continue;
    fact +=
        std::format(" (frozen, with checksum {})", Fingerprint(bundle.section(parameter.initial)));
    bundle.Evict(parameter.initial);
  }
  for (const manifest::SectionId section : training.onnx) {
    INGOT_ASSIGN_OR_RETURN(const auto operators, CountOperators(bundle.section(section)));
    for (const auto& [type, count] : operators)
      facts["nodes of type " + type] = std::to_string(count);
  }
  return facts;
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
    differences.push_back(std::format("{}: {} in the checkpoint, {} now", name, text(saved, name),
                                      text(present, name)));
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
