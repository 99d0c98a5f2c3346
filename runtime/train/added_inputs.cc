#include "runtime/train/added_inputs.h"

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>

namespace ingot::train {
namespace {

template <typename Number>
TensorView Scalar(std::string_view name, const Number& value) {
  const ElementType type = std::is_integral_v<Number> ? ElementType::kI64 : ElementType::kF64;
  return {name, type, {}, std::as_bytes(std::span(&value, 1))};
}

}  // namespace

void AddedInputs::AppendTo(std::vector<TensorView>& inputs, const manifest::EntryPoint& entry,
                           const manifest::Manifest& manifest) {
  const auto wanted = [&](std::string_view name) {
    return std::ranges::count(entry.inputs, name, &manifest::Port::name) >
           std::ranges::count(inputs, name, &TensorView::name);
  };
  const std::array scalars = {Scalar(training::kIgnoredLabel, ignored_label),
                              Scalar(training::kSamples, samples),
                              Scalar(training::kSeed, seed),
                              Scalar(training::kFirstSample, first_sample),
                              Scalar(training::kStepNumber, step),
                              Scalar(training::kLearningRate, hyperparameters.learning_rate),
                              Scalar(training::kMomentum, hyperparameters.momentum),
                              Scalar(training::kWeightDecay, hyperparameters.weight_decay),
                              Scalar(training::kBeta1, hyperparameters.beta1),
                              Scalar(training::kBeta2, hyperparameters.beta2),
                              Scalar(training::kEpsilon, hyperparameters.epsilon),
                              Scalar(training::kClipNorm, hyperparameters.clip_norm)};
  for (const TensorView& scalar : scalars) {
    if (wanted(scalar.name)) inputs.push_back(scalar);
  }

  const auto label = std::ranges::find(inputs, training::kLabel, &TensorView::name);
  if (!wanted(training::kDenseLabel) || label == inputs.end() || !manifest.training) return;
  dense_shape_.assign(label->shape.begin(), label->shape.end());
  const auto axis = std::clamp<int64_t>(manifest.training->class_axis, 0, std::ssize(dense_shape_));
  dense_shape_.insert(dense_shape_.begin() + axis, manifest.training->classes);
  dense_shape_.insert(dense_shape_.begin(), 0);
  inputs.push_back({training::kDenseLabel, ElementType::kF32, dense_shape_});
}

}  // namespace ingot::train
