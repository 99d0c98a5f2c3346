// The flags of `ingot train`, with their help.

#ifndef INGOT_TOOLS_COMMAND_TRAIN_TRAIN_FLAGS_H_
#define INGOT_TOOLS_COMMAND_TRAIN_TRAIN_FLAGS_H_

#include <CLI/CLI.hpp>
#include <charconv>
#include <cstdint>
#include <string>

#include "runtime/train/hyperparameters.h"
#include "tools/command/program.h"
#include "tools/command/train/train.h"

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
  DataFlags& data = flags.data;

  command.option_defaults()->group("DATA");
  // A glob that the shell has expanded comes as many words.
  command
      .add_option("--data", job.data,
                  "TFRecord, npz or safetensors files, or a folder of images by class")
      ->type_name("GLOB")
      ->required();
  AddRepeatable(command, "--feature", data.features, "INPUT=KEY",
                "Feed an input from a feature of another name");
  whole("--skip", job.skip, 0, INT64_MAX, "Leave out the first N training records");
  command.add_flag("!--no-shuffle", job.shuffle, "Keep the files' order");
  command.add_flag("--drop-last", job.drops_last, "Leave out an epoch's last batch if it is short");
  AddNumber<uint64_t>(command, "--seed", job.seed, 0, UINT64_MAX, "a whole number from 0",
                      "For order, crops and dropout. Default: the checkpoint's, else 0");
  whole("--ignore-label", data.ignored_label, INT64_MIN, INT64_MAX,
        "The class index that does not count. Default: -100");
  AddRepeatable(command, "--stored-type", data.stored_types, "INPUT=TYPE",
                "What a byte string holds: text, u8, i32, f32, ...");
  AddRepeatable(command, "--pad", data.paddings, "INPUT=X",
                "What shorter samples are padded with. Default: 0");
  AddRepeatable(command, "--mask", data.masks, "INPUT",
                "Gets 1 for real positions and 0 for padding. Default: attention_mask");

  command.option_defaults()->group("IMAGES");
  AddRepeatable(command, "--image", data.images, "INPUT[:CHW|:HWC]",
                "Is an image, if the model does not show it");
  AddRepeatable(command, "--map", data.maps, "INPUT[:CHW|:HWC]",
                "Covers the image, and moves with it. :nearest or :linear may follow");
  AddRepeatable(command, "--plain", data.plain, "INPUT", "Is neither, and stays as it is");
  AddRepeatable(command, "--stored-shape", data.stored_shapes, "[INPUT=]HxWxC",
                "Of images stored as flat pixels; CxHxW for planes");
  whole("--resize", job.images.resize, 1, UINT16_MAX,
        "Scale each image's shorter side to this, before the crop");
  command.add_flag("--random-crop", job.images.random_crop, "Crop anywhere, not in the centre");
  command.add_flag("--random-flip", job.images.random_flip, "Mirror half of the images");
  text("--mean", data.mean, "X,X,X|FILE", "Subtract this from each image, as in 123.7,116.3,103.5");
  text("--std", data.deviation, "X,X,X|FILE", "Then divide it by this, as in 58.4,57.1,57.4");
  AddRepeatable(command, "--scale", data.scales, "[INPUT=]X",
                "Or multiply it, or another input, by this");

  command.option_defaults()->group("STEPS");
  whole("--batch-size", job.batch_size, 1, INT32_MAX,
        "Default: the model's if it is fixed, else 32");
  CLI::Option* accumulate =
      whole("--accumulate", job.accumulate, 1, INT32_MAX, "Make each step of N batches");
  command
      .add_flag("--separate-batches", job.separates_batches,
                "Run each of those by itself, with its own batch statistics")
      ->needs(accumulate);
  whole("--epochs", job.epochs, 1, INT32_MAX, "Default: 1, or no limit with --steps");
  whole("--steps", job.steps, 1, INT64_MAX, "The total, resumed steps included");

  command.option_defaults()->group("OPTIMISER");
  setting("--lr", flags.learning_rate, &Hyperparameters::learning_rate,
          "The learning rate. Default: 0.01, or 0.001 for adam and adamw");
  setting("--momentum", flags.momentum, &Hyperparameters::momentum,
          "For momentum and nesterov. Default: 0.9");
  setting("--weight-decay", job.hyperparameters.weight_decay, &Hyperparameters::weight_decay,
          "Default: 0");
  setting("--beta1", flags.beta1, &Hyperparameters::beta1, "For adam and adamw. Default: 0.9");
  setting("--beta2", flags.beta2, &Hyperparameters::beta2, "For adam and adamw. Default: 0.999");
  setting("--epsilon", flags.epsilon, &Hyperparameters::epsilon,
          "For adam and adamw. Default: 1e-8");
  setting("--clip-norm", job.hyperparameters.clip_norm, &Hyperparameters::clip_norm,
          "Scale the gradient down to this norm");
  whole("--warmup", job.schedule.warmup, 0, INT64_MAX, "Steps over which the rate rises to --lr");
  text("--schedule", flags.schedule, "NAME",
       "How it then falls: constant (default), step, cosine or linear");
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

  command.option_defaults()->group("EVALUATION");
  CLI::Option* held_out = command
                              .add_option("--eval-data", job.eval_data,
                                          "Evaluate on these after each epoch and at the end")
                              ->type_name("GLOB");
  whole("--eval-every", job.eval_every, 1, INT64_MAX, "Evaluate every N steps instead")
      ->needs(held_out);
  text("--monitor", flags.monitor, "METRIC",
       "What makes a step the best: loss (default), accuracy or auc");
  command
      .add_flag("--keep-best", job.monitor.keeps_checkpoint,
                "Write a checkpoint of the best step, and keep it")
      ->needs(held_out, directory);
  text("--save-best", job.monitor.save, "FILE", "As --save, for the best step")->needs(held_out);
  whole("--patience", job.monitor.patience, 1, INT32_MAX,
        "Stop after N evaluations without a new best")
      ->needs(held_out);

  command.option_defaults()->group("PARAMETER SERVERS");
  CLI::Option* servers =
      text("--servers", flags.servers.addresses, "HOST:PORT,...",
           "Where each server listens. This process is a worker unless it has an index");
  whole("--server-index", flags.servers.index, 0, INT32_MAX, "Be that server, counting from 0")
      ->needs(servers);
  whole("--staleness", flags.servers.staleness, 0, INT32_MAX,
        "How many steps old a gradient's weights may be. Default: 0, synchronous");
  whole("--workers", flags.servers.first_workers, 1, INT32_MAX,
        "How many must have joined before step 1. Default: 1, or all of TF_CONFIG's");
}

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_TRAIN_TRAIN_FLAGS_H_
