#include "runtime/data/decoders/decoding_plan.h"

#include <algorithm>
#include <functional>
#include <iterator>

#include "base/option.h"
#include "base/text/join.h"

namespace ingot::data {
namespace {

using Role = Feature::Role;
using Kind = DecodingPlan::Kind;
using Layouts = std::vector<ImageShape>;
using Selection = std::vector<const Feature*>;

// Each way in which its samples could be pixels with any number of channels.
Layouts AllLayouts(const Feature& feature) {
  const Shape& sizes = feature.shape;
  if (std::ranges::count(sizes, 0) > 0) return {};
  if (sizes.size() == 2) return {{1, sizes[0], sizes[1], true}};
  if (sizes.size() != 3 || feature.classes) return {};
  Layouts layouts = {{sizes[0], sizes[1], sizes[2], true}, {sizes[2], sizes[0], sizes[1], false}};
  std::erase_if(layouts, [&](const ImageShape& layout) {
    return layout.channels == kAnySize ||
           layout.channels_first != feature.channels_first.value_or(layout.channels_first);
  });
  return layouts;
}

// Drops the layouts that are not `is_likely`, if any is.
template <typename Predicate>
void Prefer(Layouts& layouts, Predicate is_likely) {
  if (std::ranges::any_of(layouts, is_likely)) std::erase_if(layouts, std::not_fn(is_likely));
}

bool HasUsualChannels(const ImageShape& layout) {
  return layout.channels == 1 || layout.channels == 3 || layout.channels == 4;
}

Layouts LikelyLayouts(const Feature& feature) {
  Layouts layouts = AllLayouts(feature);
  Prefer(layouts, HasUsualChannels);
  Prefer(layouts, [](const ImageShape& layout) { return layout.height != 1 && layout.width != 1; });
  return layouts;
}

bool MayBeImage(const Feature& feature) {
  return feature.shape.size() == 3 &&
         (feature.channels_first ? !AllLayouts(feature).empty()
                                 : std::ranges::any_of(AllLayouts(feature), HasUsualChannels));
}

std::string Describe(const Feature& feature) {
  return std::format("'{}' takes {}", feature.input, InputText(feature.type, feature.shape));
}

Status AskForLayout(std::string_view flag, const Feature& feature) {
  if (AllLayouts(feature).empty()) {
    return BadInput(
        "only an image can be resized, cropped or flipped, which has samples of [C,H,W], "
        "[H,W,C] or [H,W]; input {}",
        Describe(feature));
  }
  return BadInput(
      "input {}, which may have its channels first or last; say which with {} {}:CHW or :HWC",
      Describe(feature), flag, feature.input);
}

template <typename Predicate>
Selection Where(const Selection& features, Predicate holds) {
  Selection selected;
  std::ranges::copy_if(features, std::back_inserter(selected),
                       [&](const Feature* each) { return holds(*each); });
  return selected;
}

// Those that the options apply to.
Result<Selection> FindImages(const Selection& all, const ImageOptions& options) {
  Selection images = Where(all, [](const Feature& each) { return each.role == Role::kImage; });
  if (!images.empty()) return images;
  const Selection inputs = Where(
      all, [](const Feature& each) { return each.role == Role::kUnspecified && !each.is_target; });
  images = Where(inputs, MayBeImage);
  if (!options.moves_pixels() && !options.changes_values() &&
      (!images.empty() || options.stored_shape.empty())) {
    return images;
  }
  const Selection convolved = Where(images, [](const Feature& each) { return each.is_convolved; });
  if (convolved.size() == 1) images = convolved;
  if (images.empty())
    images = Where(inputs, [](const Feature& each) { return IsFloat(each.type); });
  if (images.empty()) images = inputs;
  if (images.size() != 1) {
    return BadInput("the flags for images could apply to any of {}; name each image with {}",
                    Join(images.empty() ? all : images, ", ",
                         [](const Feature* each) { return std::format("'{}'", each->input); }),
                    Option("image INPUT"));
  }
  // An autoencoder's target is the image itself.
  return Where(all, [image = images[0]](const Feature& each) {
    return &each == image ||
           (each.key == image->key && each.role == Role::kUnspecified && !each.classes);
  });
}

Result<DecodingPlan> PlanImage(const Feature& feature, const ImageOptions& options) {
  if (options.changes_values() && !IsFloat(feature.type)) {
    return BadInput("a mean or a scale needs an input of floats, and '{}' is {}", feature.input,
                    Name(feature.type));
  }
  const Layouts layouts = LikelyLayouts(feature);
  const bool needs_pixels =
      options.moves_pixels() || !options.stored_shape.empty() || !feature.stored.shape.empty();
  if (layouts.size() == 1 && (MayBeImage(feature) || needs_pixels))
    return DecodingPlan{Kind::kImage, layouts[0], true};
  const auto has_several = [](const std::optional<Tensor>& numbers) {
    return numbers && std::ssize(numbers->data.bytes) > ByteSize(numbers->type);
  };
  if (needs_pixels ||
      (MayBeImage(feature) && (has_several(options.mean) || has_several(options.deviation)))) {
    return AskForLayout(INGOT_OPTION("image"), feature);
  }
  return DecodingPlan{.gets_options = true};
}

// Whether it has room for a value at each pixel of some size of image, or at each of this one's.
bool MayHavePixels(const Feature& feature, const ImageShape& image) {
  const auto long_axes =
      std::ranges::count_if(feature.shape, [](int64_t size) { return size != 1; });
  const int64_t count = TensorBytes(ElementType::kU8, feature.shape).value_or(0);
  const bool is_fixed = image.height > 0 && image.width > 0;
  return long_axes >= 2 || (is_fixed && count > 1 && count % (image.height * image.width) == 0);
}

// Of a box or of keypoints, which would have to move with the image.
bool MayHoldCoordinates(const Feature& feature) {
  return feature.is_target && IsFloat(feature.type) && !feature.is_probability &&
         TensorBytes(ElementType::kU8, feature.shape) != 1;
}

// `image` is null if there is none to follow.
Result<DecodingPlan> PlanOther(const Feature& feature, const ImageShape* image,
                               const ImageOptions& options) {
  const Layouts likely = LikelyLayouts(feature);
  if (feature.role == Role::kMap && image == nullptr) {
    return BadInput("{}: there is no image for it to follow; name one with {}",
                    Option(std::format("map {}", feature.input)), Option("image"));
  }
  if (image != nullptr && feature.role != Role::kPlain) {
    Layouts alike = AllLayouts(feature);
    std::erase_if(alike, [&](const ImageShape& layout) {
      return layout.height != image->height || layout.width != image->width;
    });
    if (alike.empty() && feature.role == Role::kMap) {
      alike = likely;
      Prefer(alike, [&](const ImageShape& layout) {
        return layout.height * image->width == layout.width * image->height;
      });
    }
    if (alike.size() == 1) return DecodingPlan{Kind::kMap, alike[0]};
    if (feature.role == Role::kMap || (!alike.empty() && options.moves_pixels()))
      return AskForLayout(INGOT_OPTION("map"), feature);
    if (options.moves_pixels() && MayHavePixels(feature, *image)) {
      return BadInput(
          "input {}, which is not the size of the image; give {} if it covers the image and is to "
          "move with it, or {} if it is to stay as it is",
          Describe(feature), Option(std::format("map {}", feature.input)),
          Option(std::format("plain {}", feature.input)));
    }
    if (options.moves_pixels() && MayHoldCoordinates(feature)) {
      return BadInput(
          "input {}, which may be coordinates, and those cannot be resized, cropped or flipped "
          "with the image; give {} if it is to stay as it is",
          Describe(feature), Option(std::format("plain {}", feature.input)));
    }
  }
  return MayBeImage(feature) && likely.size() == 1 ? DecodingPlan{Kind::kImage, likely[0]}
                                                   : DecodingPlan();
}

}  // namespace

Result<std::vector<DecodingPlan>> PlanDecoding(std::span<const Feature> features,
                                               const ImageOptions& options) {
  Selection all;
  for (const Feature& feature : features) all.push_back(&feature);
  INGOT_ASSIGN_OR_RETURN(const Selection images, FindImages(all, options));
  std::vector<DecodingPlan> plans(features.size());
  const ImageShape* first = nullptr;
  for (const Feature* image : images) {
    DecodingPlan& plan = plans[image - features.data()];
    INGOT_ASSIGN_OR_RETURN(plan, PlanImage(*image, options));
    if (first == nullptr && plan.kind == Kind::kImage) first = &plan.shape;
  }
  for (size_t i = 0; i < features.size(); ++i) {
    if (plans[i].gets_options) continue;
    INGOT_ASSIGN_OR_RETURN(plans[i], PlanOther(features[i], first, options));
  }
  return plans;
}

}  // namespace ingot::data
