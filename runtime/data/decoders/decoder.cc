#include "runtime/data/decoders/decoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/files/file.h"
#include "base/option.h"
#include "formats/file_kind.h"
#include "runtime/data/decoders/decoding_plan.h"
#include "runtime/data/images/jpeg.h"

namespace ingot::data {
namespace {

using enum ElementType;

// For an input that is neither an image nor a class label.
class NumberDecoder final : public Decoder {
 public:
  NumberDecoder(Feature feature, ImageOptions options)
      : feature_(std::move(feature)),
        options_(std::move(options)),
        interpretations_({{feature_.type, feature_.shape}, {kU8, feature_.shape}}) {}

  Status Prepare() {
    INGOT_RETURN_IF_ERROR(Expand(options_.mean, mean_).At("the mean"));
    return Expand(options_.deviation, deviation_).At("the deviation");
  }

  Status Decode(const Value& stored, const Augmentation&, Workspace& workspace,
                const Place& place) const override {
    INGOT_ASSIGN_OR_RETURN(const Value value, Read(stored, workspace));
    const std::optional<Shape> shape = FitShape(value, feature_.shape);
    if (!shape || value.raw) return Misfit(value, feature_);

    INGOT_ASSIGN_OR_RETURN(const std::span<std::byte> sample, place(feature_.type, *shape));
    const double scale = options_.scale * feature_.scale;
    if (!options_.changes_values() && scale == 1 && !feature_.is_probability) {
      return Convert(value.elements, feature_.type, sample);
    }
    const std::span<float> floats = ConvertToFloats(value.elements, workspace.result);
    if (stored.raw || value.elements.type == kU8)
      INGOT_RETURN_IF_ERROR(CheckUnits(floats, options_));
    Normalize(floats, mean_, static_cast<float>(scale));
    Divide(floats, deviation_);
    if (feature_.is_probability) INGOT_RETURN_IF_ERROR(CheckProbabilities(floats));
    return Convert(Elements::Of(floats), feature_.type, sample);
  }

 private:
  Result<Value> Read(const Value& stored, Workspace& workspace) const {
    if (!IsEncoded(stored, feature_.shape))
      return ReadByteString(stored, feature_, interpretations_, workspace.parsed);
    INGOT_ASSIGN_OR_RETURN(const ImageView grey,
                           DecodeImage(stored, 1, PngContent::kLight, workspace));
    workspace.parsed.shape = {grey.shape.height, grey.shape.width};
    workspace.moved.resize(grey.shape.height * grey.shape.width);
    Render(grey, WholeOf(grey.shape), grey.shape, workspace.moved.data());
    return Value{.elements = Elements::Of(workspace.moved), .shape = workspace.parsed.shape};
  }

  // The numbers must fit the last axes of a sample, over whose others they repeat.
  Status Expand(const std::optional<Tensor>& given, std::vector<float>& numbers) const {
    if (!given) return {};
    const Value value{.elements = {given->type, given->data.bytes}, .shape = given->shape};
    ConvertToFloats(value.elements, numbers);
    for (size_t axis = 0; axis <= feature_.shape.size(); ++axis) {
      const Sizes sizes = Sizes(feature_.shape).subspan(axis);
      if (std::ranges::count(sizes, kAnySize) == 0 && FitShape(value, sizes)) return {};
    }
    return Misfit(value, feature_);
  }

  // A scale such as 0.00392157 takes 255 to just above 1.
  Status CheckProbabilities(std::span<float> numbers) const {
    const float most = feature_.scale == 1 ? 1 : 1.001F;
    for (float& number : numbers) {
      if (!(number >= 0 && number <= most)) {
        return BadInput("the label {} is not from 0 to 1{}", number,
                        number > 1 ? std::format("; {} would multiply it",
                                                 Option(std::format("scale {}=X", feature_.input)))
                                   : "");
      }
      number = std::min(number, 1.0F);
    }
    return {};
  }

  Feature feature_;
  ImageOptions options_;
  std::vector<Interpretation> interpretations_;
  std::vector<float> mean_;
  std::vector<float> deviation_;
};

Result<std::unique_ptr<Decoder>> MakePlainDecoder(const Feature& feature,
                                                  const ImageOptions& options) {
  if (feature.classes) return MakeLabelDecoder(feature);
  auto decoder = std::make_unique<NumberDecoder>(feature, options);
  INGOT_RETURN_IF_ERROR(decoder->Prepare());
  return std::unique_ptr<Decoder>(std::move(decoder));
}

// How many of an image's pixels there are to one of a map's, if that is a whole number.
int64_t StrideOf(int64_t size, int64_t image_size) {
  return size > 0 && image_size > 0 && image_size % size == 0 ? image_size / size : 1;
}

}  // namespace

Result<std::vector<FeatureDecoder>> MakeDecoders(std::span<const Feature> features,
                                                 const ImageOptions& options) {
  using Kind = DecodingPlan::Kind;
  if (!std::isfinite(options.scale)) return BadInput("the scale is {}", options.scale);
  INGOT_ASSIGN_OR_RETURN(const std::vector<DecodingPlan> plans, PlanDecoding(features, options));
  const auto leads = [](const DecodingPlan& each) {
    return each.gets_options && each.kind == Kind::kImage;
  };
  const auto leader = std::ranges::find_if(plans, leads);

  ImageOptions of_images = options;
  for (const DecodingPlan& each : plans) {
    if (each.kind != Kind::kMap) continue;
    of_images.row_step =
        std::lcm(of_images.row_step, StrideOf(each.shape.height, leader->shape.height));
    of_images.column_step =
        std::lcm(of_images.column_step, StrideOf(each.shape.width, leader->shape.width));
  }

  std::vector<FeatureDecoder> decoders;
  for (size_t i = 0; i < features.size(); ++i) {
    const auto& [kind, shape, gets_options] = plans[i];
    const ImageOptions own = gets_options ? of_images : ImageOptions();
    // Only numbers are checked to be probabilities.
    const bool is_image = kind == Kind::kImage && (gets_options || !features[i].is_probability);
    INGOT_ASSIGN_OR_RETURN(auto decoder, is_image ? MakeImageDecoder(features[i], shape, own)
                                                  : MakePlainDecoder(features[i], own));
    if (kind == Kind::kMap) {
      decoder = MakeMapDecoder(features[i], shape, features[leader - plans.begin()], leader->shape,
                               options, std::move(decoder));
    }
    decoders.push_back({i, std::move(decoder)});
  }
  std::ranges::stable_sort(decoders, {}, [&](const FeatureDecoder& each) {
    if (leads(plans[each.feature])) return 0;
    return features[each.feature].if_absent == Feature::IfAbsent::kRefuse ? 1 : 2;
  });
  return decoders;
}

bool IsEncoded(const Value& value, Sizes raw_shape) {
  if (!value.raw) return false;
  const bool could_be_raw = TensorBytes(kU8, raw_shape) == value.elements.count();
  return IsPng(value.elements.bytes) || IsJpeg(value.elements.bytes, could_be_raw);
}

Result<ImageView> DecodeImage(const Value& value, int64_t channels, PngContent content,
                              Workspace& workspace) {
  const std::span<const std::byte> bytes = value.elements.bytes;
  if (channels != 1 && channels != 3 && channels != 4) {
    return BadInput("it is an encoded image, and its input has {} channels", channels);
  }
  if (IsPng(bytes)) return DecodePng(bytes, channels, content, workspace.pixels, workspace.stored);
  if (content != PngContent::kClasses) return DecodeJpeg(bytes, channels, workspace.pixels);
  return BadInput("it is a JPEG image, which blurs classes; store them as PNG");
}

// Bytes are pixels by any convention. Lists are in the order of the input, unless the model
// convolves them with the channels first, which is not how pixels are usually stored.
Status CheckPixelOrder(const Value& stored, const Feature& feature, const ImageShape& shape) {
  const bool is_in_doubt = stored.raw || (shape.channels_first && feature.is_convolved);
  if (!is_in_doubt || (shape.channels != 3 && shape.channels != 4)) return {};
  return BadInput(
      "it is {}, which does not say how its pixels are ordered; give {} if the channels of each "
      "pixel lie together, or {}x{}x{} if each channel is a plane",
      stored.Describe(),
      Option(std::format("stored-shape {}x{}x{}", shape.height, shape.width, shape.channels)),
      shape.channels, shape.height, shape.width);
}

Status CheckUnits(std::span<const float> pixels, const ImageOptions& options) {
  if (!options.expects_fractions || pixels.empty() || std::ranges::max(pixels) <= 1) return {};
  return BadInput(
      "its pixels go up to 255, and {} or {} is for pixels from 0 to 1; multiply their numbers by "
      "255",
      Option("mean"), Option("std"));
}

Status Misfit(const Value& value, const Feature& feature) {
  const std::optional<int64_t> count = TensorBytes(kU8, feature.shape);
  const auto kind = value.raw ? NameForeignFile(AsText(value.elements.bytes)) : std::nullopt;
  const bool is_image = kind && kind->ends_with("image");
  return BadInput("it is {}, and input '{}' takes {}{}{}",
                  is_image ? std::string(*kind) : value.Describe(), feature.input,
                  InputText(feature.type, feature.shape),
                  count && !value.shape ? std::format(", a count of {}", *count) : "",
                  value.raw && !is_image
                      ? std::format("; {} can say what the bytes hold", Option("stored-type"))
                      : "");
}

}  // namespace ingot::data
