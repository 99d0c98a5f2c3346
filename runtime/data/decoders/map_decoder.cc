// Maps: masks, depths, heat maps and whatever else has a value for each pixel of an image. A map is
// resized, cropped and flipped as its image was, and its values stay as they are.

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/option.h"
#include "runtime/data/decoders/decoder.h"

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

struct Ratio {
  double down;
  double across;

  static Ratio Of(const ImageShape& map, const ImageShape& image) {
    return {RatioOf(map.height, image.height), RatioOf(map.width, image.width)};
  }

  // The channels of `form`, at the size that goes with an image of that shape.
  ImageShape Scale(const ImageShape& image, const ImageShape& form) const {
    return {form.channels, std::llround(image.height * down), std::llround(image.width * across),
            form.channels_first};
  }
};

// Whether the data decides one of its sizes, and the model does not say that it is the image's.
bool HasOwnSize(const Feature& map, const Feature& image) {
  for (size_t axis = 0; axis < map.size_names.size(); ++axis) {
    const std::string& name = map.size_names[axis];
    if (map.shape[axis] == kAnySize &&
        (name.empty() || std::ranges::count(image.size_names, name) == 0))
      return true;
  }
  return false;
}

class MapDecoder final : public Decoder {
 public:
  MapDecoder(Feature feature, const ImageShape& shape, const Feature& leader,
             const ImageShape& image, const ImageOptions& options, std::unique_ptr<Decoder> next)
      : feature_(std::move(feature)),
        forms_({shape}),
        ratio_(Ratio::Of(shape, image)),
        has_own_size_(HasOwnSize(feature_, leader)),
        must_move_(options.moves_pixels()),
        told_(feature_.stored.shape.empty() && shape.channels == image.channels &&
                      ratio_.down == 1 && ratio_.across == 1
                  ? options.stored_shape
                  : feature_.stored.shape),
        next_(std::move(next)) {
    const auto& classes = feature_.classes;
    if (classes && classes->may_be_dense && classes->axis != 2) {
      forms_.push_back({classes->count, shape.height, shape.width, classes->axis == 1});
    }
  }

  Status Decode(const Value& stored, const Augmentation& augmentation, Workspace& workspace,
                const Place& place) const override {
    const Geometry& image = *workspace.geometry;
    INGOT_ASSIGN_OR_RETURN(const Found found,
                           IsEncoded(stored, ratio_.Scale(image.stored, forms_[0]).sizes())
                               ? ReadEncoded(stored, workspace)
                               : ReadArray(stored, image, workspace));
    const ImageShape& shape = found.image.shape;
    const Ratio ratio = has_own_size_ ? Ratio::Of(shape, image.stored) : ratio_;
    const ImageShape whole = ratio.Scale(image.stored, forms_[0]);
    const ImageShape result = ratio.Scale(image.result, found.form);
    Window window = {image.window.height * ratio.down, image.window.width * ratio.across,
                     image.window.top * ratio.down, image.window.left * ratio.across,
                     image.window.flip};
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
      return next_->Decode({.elements = *found.elements, .shape = sizes}, augmentation, workspace,
                           place);
    }
    if (window.height != shape.height || window.width != shape.width ||
        window.top != std::floor(window.top) || window.left != std::floor(window.left)) {
      INGOT_ASSIGN_OR_RETURN(window.takes_nearest, TakesNearest(found));
    }
    workspace.moved.resize(result.channels * result.height * result.width);
    Render(found.image, window, result, workspace.moved.data());
    return next_->Decode({.elements = Elements::Of(workspace.moved), .shape = sizes}, augmentation,
                         workspace, place);
  }

 private:
  struct Found {
    ImageView image;
    ImageShape form;                   // Of the input.
    std::optional<Elements> elements;  // As stored, unless the image was encoded.
  };

  Result<Found> ReadEncoded(const Value& stored, Workspace& workspace) const {
    const bool has_classes = feature_.classes || !IsFloat(feature_.type);
    const PngContent content =
        has_classes && forms_[0].channels == 1 ? PngContent::kClasses : PngContent::kNumbers;
    INGOT_ASSIGN_OR_RETURN(const ImageView image,
                           DecodeImage(stored, forms_[0].channels, content, workspace));
    return Found{image, forms_[0]};
  }

  // Each layout in which it may be stored, with the form that it then takes. The likelier come
  // first.
  std::vector<std::pair<ImageShape, ImageShape>> Layouts(const Geometry& image) const {
    std::vector<std::pair<ImageShape, ImageShape>> layouts;
    for (const bool is_swapped : {false, true}) {
      for (const ImageShape& size : {image.stored, image.result}) {
        for (const ImageShape& form : forms_) {
          ImageShape layout = ratio_.Scale(size, form);
          layout.channels_first ^= is_swapped;
          layouts.emplace_back(layout, form);
        }
      }
    }
    return layouts;
  }

  Result<Found> ReadArray(const Value& stored, const Geometry& image, Workspace& workspace) const {
    const auto layouts = Layouts(image);
    std::vector<Interpretation> interpretations;
    for (const auto& [layout, form] : layouts) {
      for (const ElementType type : {kU8, feature_.type, feature_.classes ? kI32 : kF32}) {
        interpretations.push_back({form == forms_[0] ? type : kF32, layout.sizes()});
      }
    }
    INGOT_ASSIGN_OR_RETURN(Value value,
                           ReadByteString(stored, feature_, interpretations, workspace.parsed));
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
    for (const ImageShape& form : forms_) {
      const auto sizes = has_own_size_ && !is_flat ? FitShape(value, form.sizes()) : std::nullopt;
      if (!sizes) continue;
      const size_t first = form.channels_first ? 1 : 0;
      const ImageShape layout = {form.channels, (*sizes)[first], (*sizes)[first + 1],
                                 form.channels_first};
      return Found{
          {ConvertToFloats(value.elements, workspace.stored).data(), layout}, form, value.elements};
    }
    return BadInput(
        "it is {}, and input '{}' needs {} to cover its image{}", value.Describe(), feature_.input,
        InputText(feature_.type, SampleShape(feature_, layouts[0].first)),
        feature_.classes ? std::format("; if the classes lie along another axis, compile with {}",
                                       Option("class-axis"))
                         : "");
  }

  // Blending classes would make up others. Integers are taken for classes or depths, unless they
  // are an image in colour.
  Result<bool> TakesNearest(const Found& found) const {
    if (feature_.takes_nearest) return *feature_.takes_nearest;
    if (feature_.classes || feature_.is_probability || !IsFloat(feature_.type)) return true;
    const ImageShape& shape = found.image.shape;
    const auto all = [&](const auto& holds) {
      const int64_t count = shape.channels * shape.height * shape.width;
      return std::visit([&](const auto* first) { return std::all_of(first, first + count, holds); },
                        found.image.pixels);
    };
    if (all([](double value) { return value == 0 || value == 1; })) return true;
    if (!found.elements || !IsFloat(found.elements->type))
      return shape.channels != 3 && shape.channels != 4;
    if (!all([](double value) { return value == std::floor(value); })) return false;
    return BadInput(
        "its floats are all whole numbers; give {} if they are classes, or {} if resizing may "
        "blend them",
        Option(std::format("map {}:nearest", feature_.input)),
        Option(std::format("map {}:linear", feature_.input)));
  }

  Feature feature_;
  std::vector<ImageShape> forms_;  // As the input takes it, and then as dense labels.
  Ratio ratio_;                    // Unless each record has its own.
  bool has_own_size_;
  bool must_move_;
  Shape told_;  // The shape of flat values, if the user has given it.
  std::unique_ptr<Decoder> next_;
};

}  // namespace

std::unique_ptr<Decoder> MakeMapDecoder(const Feature& feature, const ImageShape& shape,
                                        const Feature& leader, const ImageShape& image,
                                        const ImageOptions& options,
                                        std::unique_ptr<Decoder> next) {
  return std::make_unique<MapDecoder>(feature, shape, leader, image, options, std::move(next));
}

}  // namespace ingot::data
