#include "runtime/train/hyperparameters.h"

#include <algorithm>
#include <array>
#include <limits>

#include "base/text/join.h"

namespace ingot::train {
namespace {

using Real = std::numeric_limits<double>;

constexpr Range kAmount = {0, Real::max(), "a number that is not negative"};
constexpr Range kFraction = {0, 1 - Real::epsilon(), "a number from 0 to below 1"};
constexpr Range kPositive = {Real::min(), Real::max(), "a positive number"};
constexpr Range kLimit = {Real::min(), Real::infinity(), "a positive number"};

struct Setting {
  std::string_view name;
  double Hyperparameters::* field;
  Range range;
  bool (*applies_to)(std::string_view optimizer) = [](std::string_view) { return true; };
};

constexpr auto kSettings = std::to_array<Setting>({
    {"learning_rate", &Hyperparameters::learning_rate, kAmount},
    {"momentum", &Hyperparameters::momentum, kAmount, HasMomentum},
    {"weight_decay", &Hyperparameters::weight_decay, kAmount},
    {"beta1", &Hyperparameters::beta1, kFraction, IsAdam},
    {"beta2", &Hyperparameters::beta2, kFraction, IsAdam},
    {"epsilon", &Hyperparameters::epsilon, kPositive, IsAdam},
    {"clip_norm", &Hyperparameters::clip_norm, kLimit},
});

}  // namespace

Range RangeOf(double Hyperparameters::* field) {
  return std::ranges::find(kSettings, field, &Setting::field)->range;
}

bool IsAdam(std::string_view optimizer) { return optimizer.starts_with("adam"); }
bool HasMomentum(std::string_view optimizer) { return !IsAdam(optimizer) && optimizer != "sgd"; }

Hyperparameters DefaultHyperparameters(std::string_view optimizer) {
  Hyperparameters values;
  if (!IsAdam(optimizer)) values.learning_rate = 0.01;
  if (!HasMomentum(optimizer)) values.momentum = 0;
  return values;
}

Status SetHyperparameter(Hyperparameters& values, std::string_view optimizer, std::string_view name,
                         double value) {
  const auto setting = std::ranges::find(kSettings, name, &Setting::name);
  if (setting == kSettings.end()) {
    return BadInput("there is no setting '{}'; there are {}", name,
                    Join(kSettings, ", ", &Setting::name));
  }
  if (!(value >= setting->range.min && value <= setting->range.max)) {
    return BadInput("{} takes {}, not {}", name, setting->range.text, value);
  }
  if (!setting->applies_to(optimizer) && value != values.*setting->field) {
    return BadInput("{} would have no effect on the bundle's optimiser, {}", name, optimizer);
  }
  values.*setting->field = value;
  return {};
}

}  // namespace ingot::train
