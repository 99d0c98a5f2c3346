// The flags of `ingot train`, with their help.

#ifndef INGOT_TOOLS_COMMAND_TRAIN_FLAGS_H_
#define INGOT_TOOLS_COMMAND_TRAIN_FLAGS_H_

#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdint>
#include <limits>
#include <string>

#include "runtime/train/hyperparameters.h"
#include "tools/command/program.h"
#include "tools/command/train.h"

namespace ingot {

// CLI11's own parsing takes NaN, reads 010 as eight and an empty text as no flag.
template <typename Number, typename Target>
CLI::Option* AddNumber(CLI::App& command, const std::string& name, Target& target, Number min,
                       Number max, const std::string& range, const std::string& help) {
  const auto parse = [=, &target](const std::string& text) {
    const char* const end = text.data() + text.size();
    Number value = 0;
    if (std::from_chars(text.data(), end, value) != std::from_chars_result{end} ||
        !(value >= min && value <= max)) {
      throw CLI::ValidationError(std::format("{} takes {}, not '{}'", name, range, text));
    }
    target = value;
  };
  return command.add_option_function<std::string>(name, parse, help)
      ->type_name(std::is_integral_v<Number> ? "N" : "X");
}

inline void AddTrainFlags(CLI::App& command, TrainFlags& flags) {
  using Real = std::numeric_limits<double>;
  using train::Hyperparameters;
  const auto whole = [&](const char* name, auto& target, int64_t min, int64_t max,
                         const char* help) {
    return AddNumber(command, name, target, min, max,
                     std::format("a whole number from {} to {}", min, max), help);
  };
  const auto setting = [&](const char* name, auto& target, auto field, const char* help) {
    const train::Range range = train::RangeOf(field);
    return AddNumber(command, name, target, range.min, range.max, std::string(range.text), help);
  };
  const auto text = [&](const char* name, auto& target, const char* form, const char* help) {
    const auto keep = [&target](const std::string& given) { target = given; };
    return command.add_option_function<std::string>(name, keep, help)->type_name(form);
  };
  train::Job& job = flags.job;

  command.option_defaults()->group("DATA");
  // A glob that the shell has expanded comes as many words.
  command.add_option("--data", job.data, "TFRecord, npz or safetensors files")
      ->type_name("GLOB")
      ->required();
  command
      .add_option("--eval-data", job.eval_data, "Evaluate on these after each epoch and at the end")
      ->type_name("GLOB");
  AddRepeatable(command, "--feature", flags.features, "INPUT=KEY",
                "Feed an input from a feature of another name");
  whole("--skip", job.skip, 0, INT64_MAX, "Leave out the first N training records");
  command.add_flag("!--no-shuffle", job.shuffle, "Keep the files' order");
  AddNumber<uint64_t>(command, "--seed", job.seed, 0, UINT64_MAX, "a whole number from 0",
                      "For order, crops and dropout. Default: the checkpoint's, else 0");
  whole("--ignore-label", flags.ignored_label, INT64_MIN, INT64_MAX,
        "The class index that does not count. Default: -100");
  text("--stored-shape", flags.stored_shape, "HxWxC",
       "Of images stored as raw pixels. Default: the input's");
  whole("--resize", job.images.resize, 1, UINT16_MAX,
        "Scale each image's shorter side to this, before the crop");
  command.add_flag("--random-crop", job.images.random_crop, "Crop anywhere, not in the centre");
  command.add_flag("--random-flip", job.images.random_flip, "Mirror half of the images");
  text("--mean", flags.mean, "FILE", "Subtract this .npy from each image");
  AddNumber(command, "--scale", job.images.scale, Real::lowest(), Real::max(), "a number",
            "Then multiply it by this");

  command.option_defaults()->group("STEPS");
  whole("--batch-size", job.batch_size, 1, INT32_MAX,
        "Default: the model's if it is fixed, else 32");
  whole("--accumulate", job.accumulate, 1, INT32_MAX, "Make each step of N batches");
  whole("--epochs", job.epochs, 1, INT32_MAX, "Default: 1, or no limit with --steps");
  whole("--steps", job.steps, 1, INT64_MAX, "The total, resumed steps included");

  command.option_defaults()->group("OPTIMISER");
  setting("--lr", flags.learning_rate, &Hyperparameters::learning_rate,
          "The learning rate. Default: 0.01, or 0.001 for adamw");
  setting("--momentum", flags.momentum, &Hyperparameters::momentum,
          "For momentum and nesterov. Default: 0.9");
  setting("--weight-decay", job.hyperparameters.weight_decay, &Hyperparameters::weight_decay,
          "Default: 0");
  setting("--beta1", flags.beta1, &Hyperparameters::beta1, "For adamw. Default: 0.9");
  setting("--beta2", flags.beta2, &Hyperparameters::beta2, "For adamw. Default: 0.999");
  setting("--epsilon", flags.epsilon, &Hyperparameters::epsilon, "For adamw. Default: 1e-8");
  setting("--clip-norm", job.hyperparameters.clip_norm, &Hyperparameters::clip_norm,
          "Scale the gradient down to this norm");
  whole("--warmup", job.schedule.warmup, 0, INT64_MAX, "Steps over which the rate rises to --lr");
  text("--schedule", flags.schedule, "NAME",
       "How it then falls: constant (default), step or cosine");
  whole("--decay-every", flags.decay_every, 1, INT64_MAX, "For step: the steps between falls");
  AddNumber(command, "--decay-factor", flags.decay_factor, 0.0, 1.0, "a number from 0 to 1",
            "For step. Default: 0.1");
  setting("--min-lr", flags.min_rate, &Hyperparameters::learning_rate,
          "Where the fall ends. Default: 0");

  command.option_defaults()->group("RESULTS");
  CLI::Option* directory = text("--checkpoint-dir", flags.checkpoint_directory, "DIR",
                                "Write checkpoints here, and resume from the newest");
  text("--checkpoint-every", flags.checkpoint_every, "N|DURATION", "In steps or time. Default: 5m")
      ->needs(directory);
  whole("--keep", flags.keep, 1, INT64_MAX, "How many checkpoints stay. Default: 3")
      ->needs(directory);
  text("--save", job.save, "FILE",
       "The final weights as .safetensors, or the trained model as .onnx");
  text("--log", flags.log, "FILE", "A line of JSON for each step");
  text("--tensorboard", flags.tensorboard, "DIR", "Event files for TensorBoard");

  command.option_defaults()->group("PARAMETER SERVERS");
  CLI::Option* servers =
      text("--servers", flags.servers.addresses, "HOST:PORT,...",
           "Where each server listens. This process is a worker unless it has an index");
  whole("--server-index", flags.servers.index, 0, INT32_MAX, "Be that server, counting from 0")
      ->needs(servers);
  whole("--staleness", flags.servers.staleness, 0, INT32_MAX,
        "How many steps old a gradient's weights may be. Default: 0, synchronous")
      ->needs(servers);
  whole("--workers", flags.servers.first_workers, 1, INT32_MAX,
        "How many must have joined before step 1. Default: 1")
      ->needs(servers);
}

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_TRAIN_FLAGS_H_
