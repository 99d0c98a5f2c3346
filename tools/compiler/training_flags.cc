#include "tools/compiler/training_flags.h"

#include "base/option.h"
#include "base/text/numbers.h"
#include "compiler/driver/compile.h"
#include "formats/manifest/training_abi.h"
#include "tools/command/program.h"

namespace ingot {
namespace {

Result<std::vector<ScaleByGlob>> ParseScales(std::span<const std::string> given,
                                             std::string_view flag) {
  std::vector<ScaleByGlob> scales;
  for (const std::string& text : given) {
    const size_t equals = text.rfind('=');
    const std::optional<double> factor = ParseNumber(text.substr(equals + 1));
    if (equals == std::string::npos || factor.value_or(-1) < 0) {
      return BadInput("{} takes GLOB=X, with a number that is not negative, not '{}'", flag, text);
    }
    scales.push_back({text.substr(0, equals), *factor});
  }
  return scales;
}

Status ParseClassFlags(const TrainingFlags& flags, TrainingOptions& options) {
  if (flags.class_axis && options.loss != training::kCrossEntropy) {
    return BadInput("{} is for {}", Option("class-axis"),
                    Option(std::format("loss {}", training::kCrossEntropy)));
  }
  const bool has_classes =
      options.loss != training::kSquaredError && !options.loss.starts_with(training::kOwnLoss);
  if ((flags.class_weights || flags.label_smoothing) && !has_classes) {
    return BadInput("{} and {} would have no effect on {}", Option("class-weights"),
                    Option("label-smoothing"), Option(std::format("loss {}", options.loss)));
  }
  if (flags.class_weights) {
    options.class_weights = ParseNumbers(*flags.class_weights).value_or(std::vector{-1.0});
    if (std::ranges::min(options.class_weights) < 0) {
      return BadInput("{} takes numbers that are not negative, as in 1,4.5,2, not '{}'",
                      Option("class-weights"), *flags.class_weights);
    }
  }
  options.label_smoothing = ParseNumber(flags.label_smoothing.value_or("0")).value_or(-1);
  if (options.label_smoothing >= 0 && options.label_smoothing <= 1) return {};
  return BadInput("{} takes a number from 0 to 1, not '{}'", Option("label-smoothing"),
                  *flags.label_smoothing);
}

}  // namespace

void AddTrainingFlags(CLI::App& command, TrainingFlags& flags) {
  CLI::Option* loss =
      command
          .add_option("--loss", flags.loss,
                      "Make a training bundle: softmax-cross-entropy, binary-cross-entropy, "
                      "next-token, mse or output:NAME")
          ->type_name("LOSS");
  command
      .add_option("--optimizer", flags.optimizer,
                  "sgd (default), momentum, nesterov, adam or adamw")
      ->type_name("NAME");
  command
      .add_option("--class-axis", flags.class_axis,
                  "Where the output has its classes, if the model does not show it")
      ->type_name("N");
  AddTextFlag(command, "--class-weights", flags.class_weights, "X,X,...",
              "What each class weighs in the loss");
  AddTextFlag(command, "--label-smoothing", flags.label_smoothing, "X",
              "The share of each label that is spread over all classes");
  AddRepeatable(command, "--freeze", flags.frozen, "GLOB", "Leave these initializers as they are");
  AddRepeatable(command, "--train", flags.trained, "GLOB",
                "Train these, even if they are frozen or look like constants");
  AddRepeatable(command, "--lr-scale", flags.rate_scales, "GLOB=X",
                "Multiply the learning rate of these weights");
  AddRepeatable(command, "--weight-decay-scale", flags.decay_scales, "GLOB=X",
                "Multiply their weight decay");
  command.add_flag("--train-as-exported", flags.as_exported,
                   "Train a file that was rewritten for inference, as it stands");
  for (const char* flag :
       {"--optimizer", "--class-axis", "--class-weights", "--label-smoothing", "--freeze",
        "--train", "--lr-scale", "--weight-decay-scale", "--train-as-exported"}) {
    command.get_option(flag)->needs(loss);
  }
}

Status ParseTrainingFlags(const TrainingFlags& flags, CompileOptions& options) {
  if (!flags.loss) return {};
  if (options.precision == Precision::kF16) {
    return BadInput("{} is too narrow for gradients; train in bf16", Option("precision f16"));
  }
  if (options.weight_bits != 0)
    return BadInput("{} is for inference, and cannot be used with {}", Option("quantize"),
                    Option("loss"));
  TrainingOptions training{.loss = *flags.loss,
                           .optimizer = flags.optimizer,
                           .class_axis = flags.class_axis,
                           .freezing = {flags.frozen, flags.trained, flags.as_exported}};
  INGOT_RETURN_IF_ERROR(ParseClassFlags(flags, training));
  INGOT_ASSIGN_OR_RETURN(training.rate_scales,
                         ParseScales(flags.rate_scales, INGOT_OPTION("lr-scale")));
  INGOT_ASSIGN_OR_RETURN(training.decay_scales,
                         ParseScales(flags.decay_scales, INGOT_OPTION("weight-decay-scale")));
  options.training = std::move(training);
  return {};
}

}  // namespace ingot
