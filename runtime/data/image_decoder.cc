// Images: JPEG, raw pixels or arrays, brought to the layout and the size of the input.

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/join.h"
#include "runtime/data/decoder.h"
#include "runtime/data/jpeg.h"

namespace ingot::data {
namespace {

// A size that the data decides is negative, so any size covers it.
bool Covers(const ImageShape& shape, int64_t height, int64_t width) {
  return shape.height >= height && shape.width >= width;
}

class ImageDecoder final : public Decoder {
 public:
  ImageDecoder(Feature feature, const ImageShape& input, ImageOptions options)
      : feature_(std::move(feature)), input_(input), options_(std::move(options)) {}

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
    if (!options_.mean || input_.height == kAnySize || input_.width == kAnySize) return {};
    return ExpandMean(input_, fixed_mean_);
  }

  Status Decode(const Value& stored, const Draw& draw, Workspace& workspace,
                const Place& place) const override {
    const bool is_flat = !stored.shape || stored.shape->size() == 1;
    const bool as_told = is_flat && !options_.stored_shape.empty();
    const Sizes expected = as_told ? options_.stored_shape : feature_.shape;
    Value value = Interpret(stored, {ElementType::kU8, feature_.type, ElementType::kF32}, expected);
    if (stored.raw && IsJpeg(stored.elements.bytes, /*could_be_raw=*/!value.raw)) {
      INGOT_ASSIGN_OR_RETURN(const Picture picture,
                             DecodeJpeg(stored.elements.bytes, input_.channels, workspace.pixels));
      return Transform(picture, draw, workspace, place);
    }

    if (as_told && !FitShape(value, expected)) {
      return BadInput("it is {}, and images are said to be stored as {}", value.Describe(),
                      Join(expected, "x"));
    }
    const std::optional<ImageShape> shape = as_told ? LayoutOf(expected) : ShapeOf(value);
    if (!shape) return Misfit(value, feature_);
    if (IsUnchanged(*shape)) {
      INGOT_ASSIGN_OR_RETURN(const auto sample, place(feature_.type, shape->sizes()));
      return Convert(value.elements, feature_.type, sample);
    }
    Picture picture{reinterpret_cast<const uint8_t*>(value.elements.bytes.data()), *shape};
    if (value.elements.type != ElementType::kU8) {
      picture.pixels = ConvertToFloats(value.elements, workspace.stored).data();
    }
    return Transform(picture, draw, workspace, place);
  }

 private:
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
           !options_.random_flip && !options_.mean && options_.scale == 1;
  }

  // The input's shape, with these sizes where the data decides.
  ImageShape WithSizeOf(int64_t height, int64_t width) const {
    return {input_.channels, input_.height == kAnySize ? height : input_.height,
            input_.width == kAnySize ? width : input_.width, input_.channels_first};
  }

  // The size that the options ask for, or the least that covers the input.
  Window Resized(const ImageShape& shape) const {
    Window window{shape.height, shape.width};
    const auto scale_by = [&](int64_t to, int64_t from) {
      window = {shape.height * to / from, shape.width * to / from};
    };
    if (options_.resize != 0) scale_by(options_.resize, std::min(shape.height, shape.width));
    if (window.height < input_.height) scale_by(input_.height, shape.height);
    if (window.width < input_.width) scale_by(input_.width, shape.width);
    return window;
  }

  // Gives `mean` a number for each element of an image, or else just one.
  Status ExpandMean(const ImageShape& shape, std::vector<float>& mean) const {
    const Value value{.elements = {options_.mean->type, options_.mean->data.bytes},
                      .shape = options_.mean->shape};
    std::vector<float> given;
    ConvertToFloats(value.elements, given);
    if (given.size() == 1) {
      mean = given;
      return {};
    }
    const int64_t pixels = shape.height * shape.width;
    mean.resize(pixels * shape.channels);
    if (std::ssize(given) == shape.channels) {
      for (size_t i = 0; i < mean.size(); ++i) {
        mean[i] = given[shape.channels_first ? i / pixels : i % shape.channels];
      }
      return {};
    }
    const std::optional<ImageShape> layout = ShapeOf(value);
    if (!layout || !Covers(*layout, shape.height, shape.width)) {
      return BadInput("the mean is {}; it must be [{}], or an image as large as {} or larger",
                      value.Describe(), shape.channels, TypeText(feature_.type, shape.sizes()));
    }
    const Window centre{layout->height, layout->width, (layout->height - shape.height) / 2,
                        (layout->width - shape.width) / 2};
    Render({given.data(), *layout}, centre, shape, mean.data());
    return {};
  }

  Status Transform(const Picture& picture, const Draw& draw, Workspace& workspace,
                   const Place& place) const {
    Window window = Resized(picture.shape);
    const ImageShape shape = WithSizeOf(window.height, window.width);
    const auto offset = [&](int64_t slack, double chance) {
      return options_.random_crop ? static_cast<int64_t>(chance * (slack + 1)) : slack / 2;
    };
    window.top = offset(window.height - shape.height, draw.top);
    window.left = offset(window.width - shape.width, draw.left);
    window.flip = options_.random_flip && draw.flip;

    INGOT_ASSIGN_OR_RETURN(const auto sample, place(feature_.type, shape.sizes()));
    const size_t count = sample.size() / ByteSize(feature_.type);
    const bool in_place = feature_.type == ElementType::kF32;
    if (!in_place) workspace.result.resize(count);
    const std::span<float> result(
        in_place ? reinterpret_cast<float*>(sample.data()) : workspace.result.data(), count);
    Render(picture, window, shape, result.data());

    const bool mean_varies = options_.mean && fixed_mean_.empty();
    if (mean_varies) INGOT_RETURN_IF_ERROR(ExpandMean(shape, workspace.mean));
    Normalize(result, mean_varies ? workspace.mean : fixed_mean_, options_.scale);
    if (in_place) return {};
    if (!IsFloat(feature_.type)) {
      for (float& value : result) value = std::rint(value);
    }
    return Convert(Elements::Of(result), feature_.type, sample);
  }

  Feature feature_;
  ImageShape input_;
  ImageOptions options_;
  std::vector<float> fixed_mean_;  // Empty if there is no mean, or the data decides the size.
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
