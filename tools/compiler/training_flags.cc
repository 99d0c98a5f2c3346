#include "tools/compiler/training_flags.h"

#include "compiler/driver/compile.h"
#include "tools/command/program.h"

namespace ingot {

void AddTrainingFlags(CLI::App& command, TrainingFlags& flags) {
  CLI::Option* loss =
      command.add_option("--loss", flags.loss, "Make a training bundle, with this loss")
          ->type_name("softmax-cross-entropy|mse|output:NAME");
  command.add_option("--optimizer", flags.optimizer, "Default: sgd")
      ->type_name("sgd|momentum|nesterov|adamw");
  command
      .add_option("--class-axis", flags.class_axis,
                  "Where the output has its classes. Default: last")
      ->type_name("N");
  AddRepeatable(command, "--freeze", flags.frozen, "GLOB", "Leave these initializers as they are");
  AddRepeatable(command, "--train", flags.trained, "GLOB",
                "Train these, even if they are frozen or look like constants");
  for (const char* flag : {"--optimizer", "--class-axis", "--freeze", "--train"}) {
    command.get_option(flag)->needs(loss);
  }
}

Status ParseTrainingFlags(const TrainingFlags& flags, CompileOptions& options) {
  if (!flags.loss) return {};
  if (options.precision == Precision::kF16) {
    return BadInput("--precision f16 is too narrow for gradients; train in bf16");
  }
  if (options.weight_bits != 0)
    return BadInput("--quantize is for inference, and cannot be used with --loss");
  options.training = {
      *flags.loss, flags.optimizer, flags.class_axis, {flags.frozen, flags.trained}};
  return {};
}

}  // namespace ingot
