#include "runtime/train/labels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <optional>

#include "base/option.h"
#include "base/shapes/element_values.h"
#include "formats/manifest/training_abi.h"

namespace ingot::train {
namespace {

// Nothing has checked the alignment yet.
template <typename Element, typename Predicate>
std::optional<Element> FirstOutside(std::span<const std::byte> data, Predicate is_inside) {
  for (; data.size() >= sizeof(Element); data = data.subspan(sizeof(Element))) {
    Element value;
    std::memcpy(&value, data.data(), sizeof(value));
    if (!is_inside(value)) return value;
  }
  return std::nullopt;
}

int64_t Product(std::span<const int64_t> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

int64_t IntegerAt(const Tensor& tensor, size_t index) {
  return VisitElementType(tensor.type, [&]<typename Element>(Element value) {
    std::memcpy(&value, &tensor.data.bytes[index * sizeof(value)], sizeof(value));
    return static_cast<int64_t>(std::fmin(std::fmax(static_cast<double>(value), -1e18), 1e18));
  });
}

// Removes a tensor from `inputs`, unless the entry point takes it.
std::optional<Tensor> TakeExtra(std::string_view name, std::vector<Tensor>& inputs,
                                const manifest::EntryPoint& entry) {
  const auto found = std::ranges::find(inputs, name, &Tensor::name);
  if (found == inputs.end() || std::ranges::count(entry.inputs, name, &manifest::Port::name) > 0)
    return std::nullopt;
  Tensor extra = *found;
  inputs.erase(found);
  return extra;
}

bool HasPaddingBeforeTokens(const Tensor& mask) {
  for (int64_t i = 1; i < Product(mask.shape); ++i) {
    if (i % mask.shape.back() != 0 && IntegerAt(mask, i - 1) == 0 && IntegerAt(mask, i) != 0)
      return true;
  }
  return false;
}

Status CompleteNextTokens(std::vector<Tensor>& inputs, const std::string& tokens,
                          const manifest::EntryPoint& entry, int64_t ignored) {
  std::optional<Tensor> source = TakeExtra(training::kLabels, inputs, entry);
  const std::optional<Tensor> mask = TakeExtra(training::kAttentionMask, inputs, entry);
  if (const auto given = std::ranges::find(inputs, training::kLabel, &Tensor::name);
      given != inputs.end()) {
    source = *given;
    inputs.erase(given);
  }
  for (const std::string_view name : {training::kLabels, std::string_view(tokens)}) {
    const auto found = std::ranges::find(inputs, name, &Tensor::name);
    if (!source && found != inputs.end()) source = *found;
  }
  if (!source) return {};
  if (IsFloat(source->type) || (mask && mask->shape != source->shape)) {
    return BadInput("input '{}' is {}, and next-token needs integers, of the shape of any mask",
                    source->name, TypeText(source->type, source->shape));
  }
  if (mask && HasPaddingBeforeTokens(*mask)) {
    return BadInput(
        "'{0}' masks positions before real tokens, which would read them, since the model has no "
        "such input; export it with '{0}', or pad at the end. To leave tokens out of the loss "
        "alone, give '{1}'",
        mask->name, training::kLabels);
  }
  const int64_t count = Product(source->shape);
  const auto fill = [&](std::span<std::byte> bytes) {
    for (int64_t i = 0; i < count; ++i) {
      reinterpret_cast<int64_t*>(bytes.data())[i] =
          mask && IntegerAt(*mask, i) == 0 ? ignored : IntegerAt(*source, i);
    }
  };
  INGOT_ASSIGN_OR_RETURN(const SharedBytes data, SharedBytes::Make(count * sizeof(int64_t), fill));
  inputs.push_back({std::string(training::kLabel), ElementType::kI64, source->shape, data});
  return {};
}

}  // namespace

Status CheckLabels(std::span<const TensorView> batch, const manifest::Training& training,
                   int64_t ignored) {
  const auto labels = std::ranges::find(batch, training::kLabel, &TensorView::name);
  const int64_t classes = training.classes;
  const bool is_binary = training.loss == training::kBinaryCrossEntropy;
  if ((classes == 0 && !is_binary) || labels == batch.end()) return {};
  INGOT_RETURN_IF_ERROR(
      CheckDataSize(labels->type, labels->shape, labels->data.size()).At("input 'label'"));
  if (labels->type == ElementType::kF32) {
    const auto is_share = [](float share) { return share >= 0 && share <= 1; };
    if (const auto share = FirstOutside<float>(labels->data, is_share)) {
      return BadInput("input 'label' holds probabilities, and {} is not from 0 to 1", *share);
    }
  } else if (labels->type == ElementType::kI64 && !is_binary) {
    const auto is_class = [&](int64_t each) {
      return each == ignored || (each >= 0 && each < classes);
    };
    if (const auto index = FirstOutside<int64_t>(labels->data, is_class)) {
      return BadInput("the label {} is out of range: the model has {} classes, from 0 to {}",
                      *index, classes, classes - 1);
    }
  }
  return {};
}

// Shares sum to 1 over the classes, or to 0 where nothing counts, and seldom so over another axis.
Status CheckClassAxis(std::span<const TensorView> batch, const manifest::Training& training) {
  const auto labels = std::ranges::find(batch, training::kLabel, &TensorView::name);
  const int64_t axis = training.class_axis;
  const int64_t classes = training.classes;
  if (classes <= 0 || training.class_axis_is_certain || labels == batch.end() ||
      labels->type != ElementType::kF32 || labels->shape.size() < 3 || axis < 1 ||
      axis >= std::ssize(labels->shape) || labels->shape[axis] != classes) {
    return {};
  }
  const int64_t stride = Product(labels->shape.subspan(axis + 1));
  const auto* values = reinterpret_cast<const float*>(labels->data.data());
  for (int64_t i = 0; i < Product(labels->shape.subspan(1)) / classes; ++i) {
    double sum = 0;
    for (int64_t each = 0; each < classes; ++each)
      sum += values[(i / stride * classes + each) * stride + i % stride];
    if (sum == 0 || std::abs(sum - 1) < 0.01) continue;
    return BadInput(
        "the labels are {}, and sum to {:.3g} along axis {}, which was taken for that of the "
        "classes; compile the model with {}",
        TypeText(labels->type, labels->shape), sum, axis, Option("class-axis"));
  }
  return {};
}

Result<std::vector<Tensor>> SplitDenseLabels(Tensor labels, int64_t axis) {
  if (axis < 0 || axis >= std::ssize(labels.shape) || labels.shape[axis] == 0) {
    return BadInput("dense labels need their classes along axis {}, and these are {}", axis,
                    TypeText(labels.type, labels.shape));
  }
  const int64_t classes = labels.shape[axis];
  const int64_t stride = Product(std::span(labels.shape).subspan(axis + 1));
  const auto* values = reinterpret_cast<const float*>(labels.data.bytes.data());

  Tensor likeliest{std::string(training::kLabel), ElementType::kI64, labels.shape};
  likeliest.shape.erase(likeliest.shape.begin() + axis);
  const int64_t count = Product(likeliest.shape);
  const auto fill = [&](std::span<std::byte> bytes) {
    for (int64_t i = 0; i < count; ++i) {
      const float* first = values + i / stride * stride * classes + i % stride;
      int64_t best = 0;
      for (int64_t other = 1; other < classes; ++other) {
        if (first[other * stride] > first[best * stride]) best = other;
      }
      reinterpret_cast<int64_t*>(bytes.data())[i] = best;
    }
  };
  INGOT_ASSIGN_OR_RETURN(likeliest.data, SharedBytes::Make(count * sizeof(int64_t), fill));

  labels.name = training::kDenseLabel;
  labels.shape.insert(labels.shape.begin(), 1);
  return std::vector{std::move(likeliest), std::move(labels)};
}

Status CompleteLabels(std::vector<Tensor>& inputs, const manifest::Training& training,
                      const manifest::EntryPoint& entry, int64_t ignored) {
  if (!training.tokens.empty()) return CompleteNextTokens(inputs, training.tokens, entry, ignored);
  const auto labels = std::ranges::find(inputs, training::kLabel, &Tensor::name);
  if (training.classes == 0 || labels == inputs.end() || labels->type != ElementType::kF32)
    return {};
  INGOT_ASSIGN_OR_RETURN(const std::vector<Tensor> both,
                         SplitDenseLabels(*labels, training.class_axis));
  inputs.erase(labels);
  inputs.insert(inputs.end(), both.begin(), both.end());
  return {};
}

}  // namespace ingot::train
