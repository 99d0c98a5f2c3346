#include "runtime/train/feed/features.h"

#include <algorithm>
#include <set>

#include "base/option.h"
#include "base/text/join.h"
#include "formats/manifest/training_abi.h"

namespace ingot::train {
namespace {

using data::Feature;

Feature Describe(const manifest::Port& port, const Trainer& trainer, const Job& job) {
  const manifest::EntryPoint& entry = trainer.step_entry_point();
  const manifest::Training& training = trainer.training();
  Feature feature{port.name, port.name, port.type};
  for (const manifest::ExpressionId id : std::span(port.shape).subspan(1)) {
    using enum manifest::Expression::Kind;
    const manifest::Expression& size = entry.expressions[id];
    feature.shape.push_back(size.kind == kConstant ? size.value : -1);
    feature.size_names.push_back(size.kind == kSymbol ? entry.symbols[size.value].name : "");
  }
  const auto& predicted_from = trainer.workspace().model().entry_point().inputs;
  feature.is_target = std::ranges::count(predicted_from, port.name, &manifest::Port::name) == 0;
  const bool is_label = port.name == training::kLabel;
  feature.is_probability = is_label && training.loss == training::kBinaryCrossEntropy;
  if (is_label && training.classes > 0) {
    feature.classes = {training.classes, training.class_axis, job.ignored_label,
                       training.tokens.empty()};
  }
  // A model that computes its own loss most likely has PyTorch's default for what to ignore.
  if ((is_label || port.name == training::kLabels) && IsSignedInteger(port.type)) {
    feature.padding = static_cast<double>(job.ignored_label);
  }
  for (const auto& [name, channel_axis] : training.images) {
    if (name != port.name) continue;
    feature.is_convolved = true;
    feature.channels_first = channel_axis == 1;
  }
  return feature;
}

void Apply(const InputOptions& options, Feature& feature) {
  feature.key = options.key.value_or(feature.key);
  feature.role = options.role;
  if (options.channels_first) feature.channels_first = options.channels_first;
  feature.takes_nearest = options.takes_nearest;
  feature.stored = options.stored;
  feature.scale = options.scale;
  feature.padding = options.padding.value_or(feature.padding);
}

// The next-token loss heeds these two in the data, even if the model has no such inputs.
void AddFeaturesOfLoss(std::vector<Feature>& features) {
  const Feature label = *std::ranges::find(features, training::kLabel, &Feature::input);
  for (const std::string_view name : {training::kLabels, training::kAttentionMask}) {
    if (std::ranges::count(features, name, &Feature::input) > 0) continue;
    Feature& added = features.emplace_back(label);
    added.input = added.key = name;
    if (name == training::kLabels) continue;
    added.classes.reset();
    added.padding = 0;
  }
}

Feature::IfAbsent IfMaskIsAbsent(const Feature& mask, const Trainer& trainer, const Job& job) {
  const bool is_named = job.inputs.contains(mask.input) && job.inputs.at(mask.input).is_mask;
  const bool is_read_by_model =
      std::ranges::count(trainer.step_entry_point().inputs, mask.input, &manifest::Port::name) > 0;
  return is_read_by_model && !is_named ? Feature::IfAbsent::kOnesIfUnpadded
                                       : Feature::IfAbsent::kOnes;
}

// Has a record that lacks a mask, or the labels of the next-token loss, get them from its tokens.
void DeriveFromTokens(std::vector<Feature>& features, const Trainer& trainer, const Job& job) {
  const std::string& tokens = trainer.training().tokens;
  const auto may_be_mask = [&](const Feature& each) {
    return each.shape.size() == 1 &&
           (IsMask(each, job) || (each.shape[0] < 0 && each.input.ends_with("mask")));
  };
  for (Feature& feature : features) {
    const bool is_label = feature.classes && !tokens.empty();
    if ((!is_label && !may_be_mask(feature)) || feature.key != feature.input) continue;
    const auto twin = std::ranges::find_if(features, [&](const Feature& other) {
      if (is_label)
        return other.input ==
               (feature.input == training::kLabel ? training::kLabels : std::string_view(tokens));
      return !other.shape.empty() && other.shape[0] == feature.shape[0] && !other.is_target &&
             other.size_names[0] == feature.size_names[0] && !may_be_mask(other);
    });
    if (twin == features.end()) continue;
    feature.twin = twin - features.begin();
    feature.if_absent = is_label ? Feature::IfAbsent::kCopy : IfMaskIsAbsent(feature, trainer, job);
    if (is_label && !job.inputs.contains(feature.input) && job.inputs.contains(tokens))
      feature.stored = job.inputs.at(tokens).stored;
  }
}

// Sequences of integers are padded to a fixed length too, if a mask or the loss leaves that out.
void PadToFixedLengths(std::vector<Feature>& features, const std::string& tokens, const Job& job) {
  std::set<int64_t> lengths;
  for (const Feature& each : features) {
    if (each.shape.size() == 1 && (IsMask(each, job) || each.input == tokens))
      lengths.insert(each.shape[0]);
  }
  for (Feature& feature : features) {
    if (feature.shape.empty() || feature.shape[0] < 0) continue;
    const bool is_sequence = feature.shape.size() == 1 && lengths.contains(feature.shape[0]) &&
                             (!IsFloat(feature.type) || IsMask(feature, job));
    const bool is_told = job.inputs.contains(feature.input) && job.inputs.at(feature.input).padding;
    const bool is_fixed = std::ranges::count(feature.shape, -1) == 0;
    feature.pads_first_axis = is_sequence || (is_told && is_fixed && !feature.is_convolved);
    if (is_sequence) feature.size_names[0] = std::to_string(feature.shape[0]);
  }
}

}  // namespace

Result<std::vector<Feature>> ListFeatures(const Trainer& trainer, const Job& job) {
  std::vector<Feature> features;
  for (const manifest::Port& port : trainer.step_entry_point().inputs) {
    if (!IsAdded(port.name)) features.push_back(Describe(port, trainer, job));
  }
  if (!trainer.training().tokens.empty() &&
      std::ranges::count(features, training::kLabel, &Feature::input) > 0)
    AddFeaturesOfLoss(features);
  for (const auto& [input, options] : job.inputs) {
    const auto feature = std::ranges::find(features, input, &Feature::input);
    if (feature == features.end()) {
      return BadInput("{}: there is no input '{}'; the inputs are: {}", options.flag, input,
                      Join(features, ", ", &Feature::input));
    }
    if (options.scale != 1 && !IsFloat(feature->type)) {
      return BadInput("{} needs an input of floats, and '{}' is {}", Option("scale"), input,
                      Name(feature->type));
    }
    Apply(options, *feature);
  }
  DeriveFromTokens(features, trainer, job);
  PadToFixedLengths(features, trainer.training().tokens, job);
  return features;
}

bool IsMask(const Feature& feature, const Job& job) {
  return feature.input.ends_with(training::kAttentionMask) ||
         (job.inputs.contains(feature.input) && job.inputs.at(feature.input).is_mask);
}

}  // namespace ingot::train
