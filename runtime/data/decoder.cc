#include "runtime/data/decoder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/file.h"
#include "runtime/data/jpeg.h"

namespace ingot::data {
namespace {

// For an input that is neither an image nor a label.
class NumberDecoder final : public Decoder {
 public:
  explicit NumberDecoder(Feature feature, std::vector<float> mean = {}, float scale = 1)
      : feature_(std::move(feature)), mean_(std::move(mean)), scale_(scale) {}

  Status Decode(const Value& stored, const Draw&, Workspace& workspace,
                const Place& place) const override {
    Value value = Interpret(stored, {feature_.type, ElementType::kU8}, feature_.shape);
    std::array<int64_t, 2> grey_sizes{};
    if (stored.raw && IsJpeg(stored.elements.bytes, /*could_be_raw=*/!value.raw)) {
      INGOT_ASSIGN_OR_RETURN(const Picture grey,
                             DecodeJpeg(stored.elements.bytes, 1, workspace.pixels));
      grey_sizes = {grey.shape.height, grey.shape.width};
      const auto pixels = std::span(workspace.pixels).first(grey_sizes[0] * grey_sizes[1]);
      value = {.elements = {ElementType::kU8, std::as_bytes(pixels)}, .shape = grey_sizes};
    }
    const std::optional<Shape> shape = FitShape(value, feature_.shape);
    if (!shape) return Misfit(value, feature_);

    INGOT_ASSIGN_OR_RETURN(const std::span<std::byte> sample, place(feature_.type, *shape));
    if (mean_.empty() && scale_ == 1) return Convert(value.elements, feature_.type, sample);
    const std::span<float> floats = ConvertToFloats(value.elements, workspace.result);
    Normalize(floats, mean_, scale_);
    return Convert(Elements::Of(floats), feature_.type, sample);
  }

 private:
  Feature feature_;
  std::vector<float> mean_;
  float scale_;
};

Result<std::unique_ptr<Decoder>> MakeNormalizingDecoder(const Feature& feature,
                                                        const ImageOptions& options) {
  std::vector<float> mean;
  if (options.mean) {
    const Value value{.elements = {options.mean->type, options.mean->data.bytes},
                      .shape = options.mean->shape};
    const auto fits_from = [&](size_t axis) {
      const Sizes sizes = Sizes(feature.shape).subspan(axis);
      return std::ranges::count(sizes, kAnySize) == 0 && FitShape(value, sizes);
    };
    size_t axis = 0;
    while (axis <= feature.shape.size() && !fits_from(axis)) ++axis;
    if (axis > feature.shape.size()) return Misfit(value, feature).At("the mean");
    ConvertToFloats(value.elements, mean);
  }
  return std::unique_ptr<Decoder>(
      std::make_unique<NumberDecoder>(feature, std::move(mean), options.scale));
}

std::optional<ImageShape> ImageShapeOf(const Feature& feature) {
  return feature.classes ? std::nullopt : ImageShape::Of(feature.shape);
}

Status CheckOptions(std::span<const Feature> features, const ImageOptions& options,
                    bool has_image) {
  if (!std::isfinite(options.scale)) return BadInput("the scale is {}", options.scale);
  if (options.resize == 0 && !options.random_crop && !options.random_flip &&
      options.stored_shape.empty()) {
    return {};
  }
  if (!has_image) {
    return BadInput(
        "only an image can be resized, cropped or flipped, which is an input with samples of "
        "[C,H,W] or [H,W,C] and 1, 3 or 4 channels; input '{}' has {}",
        features[0].input, InputText(features[0].type, features[0].shape));
  }
  for (const Feature& feature : features) {
    if (feature.classes && feature.shape.size() >= 2 &&
        (options.resize != 0 || options.random_crop || options.random_flip)) {
      return BadInput(
          "'{}' labels pixels, and would not follow a resized, cropped or flipped image",
          feature.input);
    }
  }
  return {};
}

}  // namespace

Result<std::vector<std::unique_ptr<Decoder>>> MakeDecoders(std::span<const Feature> features,
                                                           const ImageOptions& options) {
  const bool has_image = std::ranges::any_of(
      features, [](const Feature& feature) { return ImageShapeOf(feature).has_value(); });
  INGOT_RETURN_IF_ERROR(CheckOptions(features, options, has_image));

  std::vector<std::unique_ptr<Decoder>> decoders;
  for (const Feature& feature : features) {
    const std::optional<ImageShape> image = ImageShapeOf(feature);
    const bool normalized =
        (options.mean || options.scale != 1) && (image || (!has_image && decoders.empty()));
    if (normalized && !IsFloat(feature.type)) {
      return BadInput("a mean or a scale needs an input of floats, and '{}' is {}", feature.input,
                      Name(feature.type));
    }
    std::unique_ptr<Decoder>& decoder = decoders.emplace_back();
    if (feature.classes) {
      decoder = MakeLabelDecoder(feature);
    } else if (image) {
      INGOT_ASSIGN_OR_RETURN(decoder, MakeImageDecoder(feature, *image, options));
    } else if (normalized) {
      INGOT_ASSIGN_OR_RETURN(decoder, MakeNormalizingDecoder(feature, options));
    } else {
      decoder = std::make_unique<NumberDecoder>(feature);
    }
  }
  return decoders;
}

Status Misfit(const Value& value, const Feature& feature) {
  if (value.raw && AsText(value.elements.bytes).starts_with("\x89PNG")) {
    return BadInput("it is a PNG image; store JPEG images or raw pixels");
  }
  const std::optional<int64_t> count = TensorBytes(ElementType::kU8, feature.shape);
  return BadInput("it is {}, and input '{}' takes {}{}", value.Describe(), feature.input,
                  InputText(feature.type, feature.shape),
                  count && !value.shape ? std::format(", a count of {}", *count) : "");
}

}  // namespace ingot::data
