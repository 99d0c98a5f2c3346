// Maps: masks, depths, heat maps and whatever else has a value for each pixel of an image. A map is
// resized, cropped and flipped as its image was, and its values stay as they are.

#include <algorithm>
#include <cmath>
#include <utility>

#include "runtime/data/decoder.h"

namespace ingot::data {
namespace {

using enum ElementType;

// How many of a map's pixels there are to one of its image's.
double RatioOf(int64_t size, int64_t image_size) {
  return size == kAnySize || image_size == kAnySize ? 1 : static_cast<double>(size) / image_size;
}

bool HasSize(const ImageShape& shape, const ImageShape& other) {
  return shape.height == other.height && shape.width == other.width;
}

class MapDecoder final : public Decoder {
 public:
  MapDecoder(Feature feature, const ImageShape& shape, const ImageShape& image,
             const ImageOptions& options, std::unique_ptr<Decoder> next)
      : feature_(std::move(feature)),
        forms_({shape}),
        down_(RatioOf(shape.height, image.height)),
        across_(RatioOf(shape.width, image.width)),
        must_move_(options.moves_pixels()),
        told_(feature_.stored.shape.empty() && shape.channels == image.channels && down_ == 1 &&
                      across_ == 1
                  ? options.stored_shape
                  : feature_.stored.shape),
        next_(std::move(next)) {
    const auto& classes = feature_.classes;
    if (classes && classes->may_be_dense && classes->axis != 2) {
      forms_.push_back({classes->count, shape.height, shape.width, classes->axis == 1});
    }
  }

  Status Decode(const Value& stored, const Draw& draw, Workspace& workspace,
                const Place& place) const override {
    const Geometry& image = *workspace.geometry;
    const ImageShape whole = Scaled(image.stored, forms_[0]);
    INGOT_ASSIGN_OR_RETURN(const Found found, IsEncoded(stored, whole.sizes())
                                                  ? ReadEncoded(stored, workspace)
                                                  : ReadArray(stored, image, workspace));
    const ImageShape& shape = found.picture.shape;
    const ImageShape result = Scaled(image.result, found.form);
    Window window = {image.window.height * down_, image.window.width * across_,
                     image.window.top * down_, image.window.left * across_, image.window.flip};
    if (!HasSize(shape, whole)) {
      // Where the image is only cut to its centre, the map may have been stored so.
      if (must_move_ || !HasSize(shape, result)) {
        return BadInput("it has {}x{} pixels, and needs {}x{} to cover its image, which has {}x{}",
                        shape.height, shape.width, whole.height, whole.width, image.stored.height,
                        image.stored.width);
      }
      window = WholeOf(shape);
    }
    const Shape sizes = SampleShape(feature_, result);
    if (found.elements && !must_move_ && shape == result) {
      return next_->Decode({.elements = *found.elements, .shape = sizes}, draw, workspace, place);
    }
    window.takes_nearest = HoldsLabels(found.picture);
    workspace.moved.resize(result.channels * result.height * result.width);
    Render(found.picture, window, result, workspace.moved.data());
    return next_->Decode({.elements = Elements::Of(workspace.moved), .shape = sizes}, draw,
                         workspace, place);
  }

 private:
  struct Found {
    Picture picture;
    ImageShape form;                   // Of the input.
    std::optional<Elements> elements;  // As stored, unless the picture was encoded.
  };

  // The channels of `form`, at the size that goes with an image of that shape.
  ImageShape Scaled(const ImageShape& image, const ImageShape& form) const {
    return {form.channels, std::llround(image.height * down_), std::llround(image.width * across_),
            form.channels_first};
  }

  Result<Found> ReadEncoded(const Value& stored, Workspace& workspace) const {
    const bool has_classes = feature_.classes || !IsFloat(feature_.type);
    const PngContent content =
        has_classes && forms_[0].channels == 1 ? PngContent::kClasses : PngContent::kNumbers;
    INGOT_ASSIGN_OR_RETURN(const Picture picture,
                           DecodeImage(stored, forms_[0].channels, content, workspace));
    return Found{picture, forms_[0]};
  }

  // Each layout in which it may be stored, with the form that it then takes. The likelier come
  // first.
  std::vector<std::pair<ImageShape, ImageShape>> Layouts(const Geometry& image) const {
    std::vector<std::pair<ImageShape, ImageShape>> layouts;
    for (const bool is_swapped : {false, true}) {
      for (const ImageShape& size : {image.stored, image.result}) {
        for (const ImageShape& form : forms_) {
          ImageShape layout = Scaled(size, form);
          layout.channels_first ^= is_swapped;
          layouts.emplace_back(layout, form);
        }
      }
    }
    return layouts;
  }

  Result<Found> ReadArray(const Value& stored, const Geometry& image, Workspace& workspace) const {
    const auto layouts = Layouts(image);
    std::vector<Reading> readings;
    for (const auto& [layout, form] : layouts) {
      for (const ElementType type : {kU8, feature_.type, feature_.classes ? kI32 : kF32}) {
        readings.push_back({form == forms_[0] ? type : kF32, layout.sizes()});
      }
    }
    INGOT_ASSIGN_OR_RETURN(Value value,
                           ReadByteString(stored, feature_, readings, workspace.parsed));
    const bool is_flat = !value.shape || value.shape->size() == 1;
    const bool as_told = is_flat && !told_.empty() && FitShape(value, told_);
    if (as_told) value.shape = told_;
    for (const auto& [layout, form] : layouts) {
      if (value.raw || !FitShape(value, layout.sizes())) continue;
      if (is_flat && !as_told && !feature_.classes)
        INGOT_RETURN_IF_ERROR(CheckPixelOrder(stored, feature_, layout));
      return Found{
          {ConvertToFloats(value.elements, workspace.stored).data(), layout}, form, value.elements};
    }
    return BadInput(
        "it is {}, and input '{}' needs {} to cover its image{}", value.Describe(), feature_.input,
        InputText(feature_.type, SampleShape(feature_, layouts[0].first)),
        feature_.classes ? "; if the classes lie along another axis, compile with --class-axis"
                         : "");
  }

  // Blending the whole numbers of a mask would make up others. Those of a picture in colour are
  // light.
  bool HoldsLabels(const Picture& picture) const {
    if (feature_.classes || feature_.is_probability || !IsFloat(feature_.type)) return true;
    const auto [channels, height, width, channels_first] = picture.shape;
    const bool has_colours = channels == 3 || channels == 4;
    const auto is_label = [&](double value) {
      return value == std::floor(value) && (!has_colours || value <= 1);
    };
    return std::visit(
        [&](const auto* first) {
          return std::all_of(first, first + channels * height * width, is_label);
        },
        picture.pixels);
  }

  Feature feature_;
  std::vector<ImageShape> forms_;  // As the input takes it, and then as dense labels.
  double down_;
  double across_;
  bool must_move_;
  Shape told_;  // The shape of flat values, if the user has given it.
  std::unique_ptr<Decoder> next_;
};

}  // namespace

std::unique_ptr<Decoder> MakeMapDecoder(const Feature& feature, const ImageShape& shape,
                                        const ImageShape& image, const ImageOptions& options,
                                        std::unique_ptr<Decoder> next) {
  return std::make_unique<MapDecoder>(feature, shape, image, options, std::move(next));
}

}  // namespace ingot::data
