// Images: JPEG, PNG, raw pixels or arrays, brought to the layout and the size of the input.

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/option.h"
#include "base/text/join.h"
#include "runtime/data/decoders/decoder.h"

namespace ingot::data {
namespace {

// A size that the data decides is negative, so any size covers it.
bool Covers(const ImageShape& shape, int64_t height, int64_t width) {
  return shape.height >= height && shape.width >= width;
}

class ImageDecoder final : public Decoder {
 public:
  ImageDecoder(Feature feature, const ImageShape& input, ImageOptions options)
      : feature_(std::move(feature)), input_(input), options_(std::move(options)) {
    if (!feature_.stored.shape.empty()) options_.stored_shape = feature_.stored.shape;
    options_.scale *= feature_.scale;
    const Shape& flat = options_.stored_shape.empty() ? feature_.shape : options_.stored_shape;
    interpretations_ = {{ElementType::kU8, flat}, {feature_.type, flat}, {ElementType::kF32, flat}};
  }

  Status Prepare() {
    if (options_.resize != 0 && options_.resize < std::min(input_.height, input_.width)) {
      return BadInput("images resized to {} are too small for input '{}', which takes {}",
                      options_.resize, feature_.input, InputText(feature_.type, feature_.shape));
    }
    if (!options_.stored_shape.empty() && !LayoutOf(options_.stored_shape)) {
      return BadInput("images stored as {} do not fit input '{}', which takes {}",
                      Join(options_.stored_shape, "x"), feature_.input,
                      InputText(feature_.type, feature_.shape));
    }
    if (options_.random_crop && input_.height == kAnySize && input_.width == kAnySize) {
      return BadInput(
          "{} cuts to the size of input '{}', which takes any; compile the model with {} for that "
          "size",
          Option("random-crop"), feature_.input, Option("dim"));
    }
    if (!is_fixed()) return {};
    INGOT_RETURN_IF_ERROR(Expand("mean", options_.mean, input_, fixed_mean_));
    return Expand("deviation", options_.deviation, input_, fixed_deviation_);
  }

  Status Decode(const Value& stored, const Augmentation& augmentation, Workspace& workspace,
                const Place& place) const override {
    if (IsEncoded(stored, interpretations_.front().shape)) {
      INGOT_ASSIGN_OR_RETURN(const ImageView image,
                             DecodeImage(stored, input_.channels, PngContent::kLight, workspace));
      return Transform(image, /*is_of_bytes=*/true, augmentation, workspace, place);
    }

    INGOT_ASSIGN_OR_RETURN(const Value value,
                           ReadByteString(stored, feature_, interpretations_, workspace.parsed));
    const bool is_flat = !value.shape || value.shape->size() == 1;
    const bool as_told = is_flat && !options_.stored_shape.empty();
    const Sizes expected = as_told ? options_.stored_shape : feature_.shape;
    if (as_told && (value.raw || !FitShape(value, expected))) {
      return BadInput("it is {}, and images are said to be stored as {}", value.Describe(),
                      Join(expected, "x"));
    }
    const std::optional<ImageShape> shape = as_told ? LayoutOf(expected) : ShapeOf(value);
    if (!shape || value.raw) return Misfit(value, feature_);
    if (is_flat && !as_told) {
      if (input_.height == kAnySize && input_.width == kAnySize) {
        return BadInput("it is {}, which does not say its size; give {}", stored.Describe(),
                        Option("stored-shape"));
      }
      INGOT_RETURN_IF_ERROR(CheckPixelOrder(stored, feature_, *shape));
    }
    if (IsUnchanged(*shape)) {
      if (!workspace.geometry) workspace.geometry = {*shape, WholeOf(*shape), *shape};
      INGOT_ASSIGN_OR_RETURN(const auto sample,
                             place(feature_.type, SampleShape(feature_, *shape)));
      return Convert(value.elements, feature_.type, sample);
    }
    ImageView image{reinterpret_cast<const uint8_t*>(value.elements.bytes.data()), *shape};
    if (value.elements.type != ElementType::kU8) {
      image.pixels = ConvertToFloats(value.elements, workspace.stored).data();
    }
    return Transform(image, value.elements.type == ElementType::kU8, augmentation, workspace,
                     place);
  }

 private:
  bool is_fixed() const { return input_.height != kAnySize && input_.width != kAnySize; }

  // The layout in which an array has the input's channels, and is large enough or will be resized.
  std::optional<ImageShape> LayoutOf(Sizes sizes) const {
    while (sizes.size() > 3 && sizes[0] == 1) sizes = sizes.subspan(1);
    if (std::ranges::any_of(sizes, [](int64_t size) { return size < 1; })) return std::nullopt;
    std::vector<ImageShape> layouts;
    if (sizes.size() == 2) layouts = {{1, sizes[0], sizes[1], input_.channels_first}};
    if (sizes.size() == 3) {
      layouts = {{sizes[2], sizes[0], sizes[1], false}, {sizes[0], sizes[1], sizes[2], true}};
      if (input_.channels_first) std::swap(layouts[0], layouts[1]);
    }
    for (const ImageShape& layout : layouts) {
      if (layout.channels != input_.channels) continue;
      if (options_.resize != 0 || Covers(layout, input_.height, input_.width)) return layout;
    }
    return std::nullopt;
  }

  std::optional<ImageShape> ShapeOf(const Value& value) const {
    if (const std::optional<Shape> sizes = FitShape(value, feature_.shape)) return LayoutOf(*sizes);
    return value.shape ? LayoutOf(*value.shape) : std::nullopt;
  }

  bool IsUnchanged(const ImageShape& shape) const {
    return shape == WithSizeOf(shape.height, shape.width) && options_.resize == 0 &&
           !options_.random_flip && !options_.changes_values();
  }

  // The input's shape, with these sizes where the data decides.
  ImageShape WithSizeOf(int64_t height, int64_t width) const {
    return {input_.channels, input_.height == kAnySize ? height : input_.height,
            input_.width == kAnySize ? width : input_.width, input_.channels_first};
  }

  // The size that the options ask for, or the least that covers the input.
  ImageShape Resized(const ImageShape& shape) const {
    ImageShape window = shape;
    const auto scale_by = [&](int64_t to, int64_t from) {
      window.height = shape.height * to / from;
      window.width = shape.width * to / from;
    };
    if (options_.resize != 0) scale_by(options_.resize, std::min(shape.height, shape.width));
    if (window.height < input_.height) scale_by(input_.height, shape.height);
    if (window.width < input_.width) scale_by(input_.width, shape.width);
    return window;
  }

  // Gives `numbers` one for each element of an image, or just one, or none if there is no `tensor`.
  Status Expand(std::string_view name, const std::optional<Tensor>& tensor, const ImageShape& shape,
                std::vector<float>& numbers) const {
    numbers.clear();
    if (!tensor) return {};
    const Value value{.elements = {tensor->type, tensor->data.bytes}, .shape = tensor->shape};
    std::vector<float> given;
    ConvertToFloats(value.elements, given);
    if (given.size() == 1) {
      numbers = given;
      return {};
    }
    const int64_t pixels = shape.height * shape.width;
    numbers.resize(pixels * shape.channels);
    if (std::ssize(given) == shape.channels) {
      for (size_t i = 0; i < numbers.size(); ++i) {
        numbers[i] = given[shape.channels_first ? i / pixels : i % shape.channels];
      }
      return {};
    }
    const std::optional<ImageShape> layout = ShapeOf(value);
    if (!layout || !Covers(*layout, shape.height, shape.width)) {
      return BadInput("the {} is {}; it must be [{}], or an image as large as {} or larger", name,
                      value.Describe(), shape.channels, TypeText(feature_.type, shape.sizes()));
    }
    Window centre = WholeOf(*layout);
    centre.top = std::floor((centre.height - shape.height) / 2);
    centre.left = std::floor((centre.width - shape.width) / 2);
    Render({given.data(), *layout}, centre, shape, numbers.data());
    return {};
  }

  Status Standardize(std::span<float> pixels, const ImageShape& shape, Workspace& workspace) const {
    if (!is_fixed()) INGOT_RETURN_IF_ERROR(Expand("mean", options_.mean, shape, workspace.mean));
    Normalize(pixels, is_fixed() ? fixed_mean_ : workspace.mean,
              static_cast<float>(options_.scale));
    if (!is_fixed())
      INGOT_RETURN_IF_ERROR(Expand("deviation", options_.deviation, shape, workspace.mean));
    Divide(pixels, is_fixed() ? fixed_deviation_ : workspace.mean);
    return {};
  }

  Status Transform(const ImageView& image, bool is_of_bytes, const Augmentation& augmentation,
                   Workspace& workspace, const Place& place) const {
    const ImageShape resized = Resized(image.shape);
    const ImageShape shape = WithSizeOf(resized.height, resized.width);
    const bool loses_too_much =
        resized.height > shape.height && resized.width > shape.width &&
        shape.height * shape.width < options_.least_centre * resized.height * resized.width;
    if (loses_too_much && options_.stored_shape.empty()) {
      return BadInput(
          "it has {}x{} pixels, and input '{}' takes {}x{}; give {} to scale it down, or {} to "
          "train on parts of it",
          resized.height, resized.width, feature_.input, shape.height, shape.width,
          Option(std::format("resize {}", std::min(shape.height, shape.width))),
          Option("random-crop"));
    }
    const auto offset = [&](double slack, double step, double chance) {
      const double places = std::floor(slack / step);
      return step * std::floor(options_.random_crop ? chance * (places + 1) : places / 2);
    };
    Window window = WholeOf(resized);
    window.top = offset(window.height - shape.height, options_.row_step, augmentation.top);
    window.left = offset(window.width - shape.width, options_.column_step, augmentation.left);
    window.flip = options_.random_flip && augmentation.flip;
    if (!workspace.geometry) workspace.geometry = {image.shape, window, shape};

    INGOT_ASSIGN_OR_RETURN(const auto sample, place(feature_.type, SampleShape(feature_, shape)));
    const size_t count = sample.size() / ByteSize(feature_.type);
    const bool in_place = feature_.type == ElementType::kF32;
    if (!in_place) workspace.result.resize(count);
    const std::span<float> result(
        in_place ? reinterpret_cast<float*>(sample.data()) : workspace.result.data(), count);
    Render(image, window, shape, result.data());

    if (is_of_bytes) INGOT_RETURN_IF_ERROR(CheckUnits(result, options_));
    INGOT_RETURN_IF_ERROR(Standardize(result, shape, workspace));
    if (in_place) return {};
    if (!IsFloat(feature_.type)) {
      for (float& value : result) value = std::rint(value);
    }
    return Convert(Elements::Of(result), feature_.type, sample);
  }

  Feature feature_;
  ImageShape input_;
  ImageOptions options_;
  std::vector<Interpretation> interpretations_;
  // Both are empty if the data decides the size.
  std::vector<float> fixed_mean_;
  std::vector<float> fixed_deviation_;
};

}  // namespace

Result<std::unique_ptr<Decoder>> MakeImageDecoder(const Feature& feature, const ImageShape& shape,
                                                  const ImageOptions& options) {
  constexpr int64_t kLongestSide = 65535;  // JPEG's.
  if (options.resize < 0 || options.resize > kLongestSide) {
    return BadInput("cannot resize images to {}; the limit is {}", options.resize, kLongestSide);
  }
  auto decoder = std::make_unique<ImageDecoder>(feature, shape, options);
  INGOT_RETURN_IF_ERROR(decoder->Prepare());
  return std::unique_ptr<Decoder>(std::move(decoder));
}

}  // namespace ingot::data
