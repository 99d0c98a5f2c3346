#include "tools/command/train/data_flags.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <ranges>
#include <set>

#include "base/option.h"
#include "base/text/numbers.h"
#include "base/text/units.h"
#include "formats/tensors/tensor_file.h"

namespace ingot {
namespace {

using train::InputOptions;
using Role = data::Feature::Role;

Result<std::vector<int64_t>> ParseStoredShape(std::string_view text) {
  std::vector<int64_t> shape;
  for (const auto part : std::views::split(text, 'x')) {
    const Result<int> size = ParseCount({part.begin(), part.end()}, "", UINT16_MAX);
    shape.push_back(size.ok() ? *size : 0);
  }
  if (shape.size() == 3 && std::ranges::min(shape) > 0) return shape;
  return BadInput("{} takes three sizes, as in 256x256x3, not '{}'", Option("stored-shape"), text);
}

Result<double> ParseFlagNumber(std::string_view text, std::string_view flag) {
  if (const std::optional<double> number = ParseNumber(text)) return *number;
  return BadInput("{} takes a number, not '{}'", flag, text);
}

Status SetStoredType(const std::string& text, InputOptions& options) {
  options.stored.is_text = text == "text";
  options.stored.type = ElementTypeNamed(text);
  if (options.stored.is_text || options.stored.type) return {};
  return BadInput("{} takes text, or a type such as u8, i32 or f32, not '{}'",
                  Option("stored-type"), text);
}

// Reads the flags that name inputs.
class InputFlags {
 public:
  using Setter = std::function<Status(const std::string& value, InputOptions& options)>;

  explicit InputFlags(train::Job& job) : job_(job) {}

  // A value that names no input goes to `unnamed`, if the flag allows that.
  Status ReadValues(std::string_view flag, std::string_view form,
                    std::span<const std::string> arguments, const Setter& set,
                    InputOptions* unnamed = nullptr) {
    std::set<std::string> seen;
    for (const std::string& argument : arguments) {
      const size_t separator = argument.find('=');
      const bool is_named = separator != std::string::npos;
      if (!is_named && unnamed == nullptr)
        return BadInput("{} takes {}, not '{}'", flag, form, argument);
      const std::string input = is_named ? argument.substr(0, separator) : "";
      if (!seen.insert(input).second) {
        return is_named ? BadInput("{} names input '{}' twice", flag, input)
                        : BadInput("{} is given twice", flag);
      }
      INGOT_RETURN_IF_ERROR(
          set(argument.substr(separator + 1), is_named ? Of(input, flag) : *unnamed));
    }
    return {};
  }

  Status ReadRoles(std::string_view flag, std::span<const std::string> arguments, Role role) {
    for (const std::string& argument : arguments) {
      std::string input = argument;
      // Removes either ending, and gives whether it was the first.
      const auto take = [&](std::string_view first, std::string_view second) {
        const bool is_first = input.ends_with(first);
        if (!is_first && !input.ends_with(second)) return std::optional<bool>();
        input.resize(input.size() - (is_first ? first : second).size());
        return std::optional(is_first);
      };
      const auto takes_nearest = role == Role::kMap ? take(":nearest", ":linear") : std::nullopt;
      const auto channels_first = take(":CHW", ":HWC");
      InputOptions& options = Of(input, flag);
      if (options.role != Role::kUnspecified)
        return BadInput("{}, {} and {} name input '{}' twice", Option("image"), Option("map"),
                        Option("plain"), input);
      options.role = role;
      options.channels_first = channels_first;
      options.takes_nearest = takes_nearest;
    }
    return {};
  }

  InputOptions& Of(const std::string& input, std::string_view flag) {
    job_.inputs[input].flag = flag;
    return job_.inputs[input];
  }

 private:
  train::Job& job_;
};

Status ReadInputFlags(const DataFlags& flags, train::Job& job) {
  const auto set_key = [](const std::string& text, InputOptions& options) {
    options.key = text;
    return Status();
  };
  const auto set_shape = [](const std::string& text, InputOptions& options) {
    INGOT_ASSIGN_OR_RETURN(options.stored.shape, ParseStoredShape(text));
    return Status();
  };
  const auto set_scale = [](const std::string& text, InputOptions& options) {
    INGOT_ASSIGN_OR_RETURN(options.scale, ParseFlagNumber(text, INGOT_OPTION("scale")));
    return Status();
  };
  const auto set_padding = [](const std::string& text, InputOptions& options) {
    INGOT_ASSIGN_OR_RETURN(options.padding, ParseFlagNumber(text, INGOT_OPTION("pad")));
    return Status();
  };
  InputFlags inputs(job);
  InputOptions images;
  INGOT_RETURN_IF_ERROR(
      inputs.ReadValues(INGOT_OPTION("feature"), "INPUT=KEY", flags.features, set_key));
  INGOT_RETURN_IF_ERROR(inputs.ReadValues(INGOT_OPTION("stored-type"), "INPUT=TYPE",
                                          flags.stored_types, SetStoredType));
  INGOT_RETURN_IF_ERROR(
      inputs.ReadValues(INGOT_OPTION("pad"), "INPUT=X", flags.paddings, set_padding));
  INGOT_RETURN_IF_ERROR(
      inputs.ReadValues(INGOT_OPTION("stored-shape"), "", flags.stored_shapes, set_shape, &images));
  INGOT_RETURN_IF_ERROR(
      inputs.ReadValues(INGOT_OPTION("scale"), "", flags.scales, set_scale, &images));
  INGOT_RETURN_IF_ERROR(inputs.ReadRoles(INGOT_OPTION("image"), flags.images, Role::kImage));
  INGOT_RETURN_IF_ERROR(inputs.ReadRoles(INGOT_OPTION("map"), flags.maps, Role::kMap));
  INGOT_RETURN_IF_ERROR(inputs.ReadRoles(INGOT_OPTION("plain"), flags.plain, Role::kPlain));
  for (const std::string& input : flags.masks)
    inputs.Of(input, INGOT_OPTION("mask")).is_mask = true;
  job.images.stored_shape = images.stored.shape;
  job.images.scale = images.scale;
  return {};
}

// A mean or a deviation. Numbers such as torchvision's 0.485,0.456,0.406 are for pixels from 0
// to 1.
Result<Tensor> ReadStatistic(const std::string& text, std::string_view name,
                             data::ImageOptions& images) {
  std::error_code absent;
  auto typed = std::filesystem::exists(text, absent) ? std::nullopt : ParseNumbers(text);
  if (!typed) return ReadTensor(text, name);
  images.expects_fractions |=
      std::ranges::all_of(*typed, [](double each) { return each > 0 && each < 1; });
  const auto numbers = std::make_shared<std::vector<double>>(*std::move(typed));
  if (name == "std" && std::ranges::min(*numbers) <= 0)
    return BadInput("{} takes positive numbers, not '{}'", Option("std"), text);
  return Tensor{std::string(name),
                ElementType::kF64,
                {std::ssize(*numbers)},
                {std::as_bytes(std::span(*numbers)), numbers}};
}

}  // namespace

Status ApplyDataFlags(const DataFlags& flags, const manifest::Training& training, train::Job& job) {
  INGOT_RETURN_IF_ERROR(ReadInputFlags(flags, job));
  if (flags.mean) {
    INGOT_ASSIGN_OR_RETURN(job.images.mean, ReadStatistic(*flags.mean, "mean", job.images));
  }
  if (flags.deviation) {
    if (job.images.scale != 1) {
      return BadInput(
          "{} divides and {} multiplies, both after {}; give one, in the units of the stored "
          "pixels",
          Option("std"), Option("scale"), Option("mean"));
    }
    INGOT_ASSIGN_OR_RETURN(job.images.deviation,
                           ReadStatistic(*flags.deviation, "std", job.images));
  }
  if (flags.ignored_label && training.classes == 0) {
    return BadInput("{} is for softmax-cross-entropy and next-token, and the bundle's loss is {}",
                    Option("ignore-label"), training.loss);
  }
  job.ignored_label = flags.ignored_label.value_or(job.ignored_label);
  return {};
}

}  // namespace ingot
