// The labels of cross-entropy: class indices, or a weight for each class. The size tells which.

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/option.h"
#include "runtime/data/decoders/decoder.h"

namespace ingot::data {
namespace {

class LabelDecoder final : public Decoder {
 public:
  explicit LabelDecoder(const Feature& feature)
      : feature_(feature), classes_(*feature.classes), dense_shape_(feature.shape) {
    const int64_t axis = std::clamp<int64_t>(classes_.axis - 1, 0, std::ssize(dense_shape_));
    dense_shape_.insert(dense_shape_.begin() + axis, classes_.count);
    using enum ElementType;
    interpretations_ = {{feature.type, feature.shape},
                        {kI32, feature.shape},
                        {kU8, feature.shape},
                        {kF32, dense_shape_}};
  }

  Status Decode(const Value& stored, const Augmentation&, Workspace& workspace,
                const Place& place) const override {
    using enum ElementType;
    INGOT_ASSIGN_OR_RETURN(const Value value,
                           ReadByteString(stored, feature_, interpretations_, workspace.parsed));
    if (value.raw) return Neither(value);
    const std::optional<Shape> sparse = FitShape(value, feature_.shape);
    const std::optional<Shape> dense =
        classes_.may_be_dense ? FitShape(value, dense_shape_) : std::nullopt;
    if (dense && (!sparse || LooksDense(value))) {
      INGOT_ASSIGN_OR_RETURN(const std::span<std::byte> sample, place(kF32, *dense));
      INGOT_RETURN_IF_ERROR(Convert(value.elements, kF32, sample));
      return CheckShares(sample);
    }
    if (!sparse) return Neither(value);
    INGOT_RETURN_IF_ERROR(CheckIndices(value.elements));
    INGOT_ASSIGN_OR_RETURN(const std::span<std::byte> sample, place(feature_.type, *sparse));
    return Convert(value.elements, feature_.type, sample);
  }

 private:
  // For a value that fits both ways, as it can where the data decides a size.
  bool LooksDense(const Value& value) const {
    if (classes_.count == 1) return false;
    return value.shape ? value.shape->size() == dense_shape_.size() : IsFloat(value.elements.type);
  }

  static Status CheckShares(std::span<const std::byte> sample) {
    for (size_t offset = 0; offset < sample.size(); offset += sizeof(float)) {
      float share = 0;
      std::memcpy(&share, &sample[offset], sizeof(share));
      if (share >= 0 && share <= 1) continue;
      return BadInput("it has a number for each class, and {} is not from 0 to 1", share);
    }
    return {};
  }

  Status CheckIndices(const Elements& elements) const {
    std::vector<int64_t> indices(elements.count());
    INGOT_RETURN_IF_ERROR(
        Convert(elements, ElementType::kI64, std::as_writable_bytes(std::span(indices))));
    for (const int64_t index : indices) {
      if (index == classes_.ignored || (index >= 0 && index < classes_.count)) continue;
      // Masks of bytes mark the pixels to leave out with 255.
      const bool is_marker = index < 0 || index == UINT8_MAX;
      return BadInput("the label {} is out of range: the model has {} classes, from 0 to {}{}",
                      index, classes_.count, classes_.count - 1,
                      is_marker ? std::format("; to skip it, give {}",
                                              Option(std::format("ignore-label {}", index)))
                                : "");
    }
    return {};
  }

  Status Neither(const Value& value) const {
    if (!classes_.may_be_dense) return Misfit(value, feature_);
    return BadInput("it is {}, and input '{}' takes class indices, {}, or dense labels, {}{}",
                    value.Describe(), feature_.input, InputText(feature_.type, feature_.shape),
                    InputText(ElementType::kF32, dense_shape_),
                    feature_.shape.empty()
                        ? ""
                        : std::format("; if the classes lie along another axis, compile with {}",
                                      Option("class-axis")));
  }

  Feature feature_;
  Feature::Classes classes_;
  Shape dense_shape_;
  std::vector<Interpretation> interpretations_;
};

}  // namespace

std::unique_ptr<Decoder> MakeLabelDecoder(const Feature& feature) {
  return std::make_unique<LabelDecoder>(feature);
}

}  // namespace ingot::data
