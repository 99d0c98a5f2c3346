#include "runtime/train/labels.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "formats/training_abi.h"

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

}  // namespace

Status CheckLabels(std::span<const TensorView> batch, const manifest::Training& training,
                   int64_t ignored) {
  const auto labels = std::ranges::find(batch, training::kLabel, &TensorView::name);
  const int64_t classes = training.classes;
  if (classes == 0 || labels == batch.end()) return {};
  INGOT_RETURN_IF_ERROR(
      CheckDataSize(labels->type, labels->shape, labels->data.size()).At("input 'label'"));
  if (labels->type == ElementType::kF32) {
    const auto is_share = [](float share) { return share >= 0 && share <= 1; };
    if (const auto share = FirstOutside<float>(labels->data, is_share)) {
      return BadInput("input 'label' has a number for each class, and {} is not from 0 to 1",
                      *share);
    }
  } else if (labels->type == ElementType::kI64) {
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

}  // namespace ingot::train
