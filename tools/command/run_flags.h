// The flags that say on what a bundle runs, which `run`, `bench`, `train` and `verify` share.

#ifndef INGOT_TOOLS_COMMAND_RUN_FLAGS_H_
#define INGOT_TOOLS_COMMAND_RUN_FLAGS_H_

#include <CLI/CLI.hpp>

#include "tools/command/program.h"
#include "tools/command/subcommands.h"

namespace ingot {

inline void AddDeviceFlags(CLI::App& command, RunFlags& flags) {
  command
      .add_option("--threads", flags.threads,
                  "Default: INGOT_THREADS, else what affinity and the cgroup quota allow")
      ->type_name("N");
  command
      .add_option("--device", flags.device,
                  "A GPU's number, or cpu. Default: INGOT_DEVICE, else GPU 0 if the bundle has "
                  "code for it, else the CPU")
      ->type_name("N|cpu");
}

inline void AddRunFlags(CLI::App& command, RunFlags& flags) {
  AddRepeatable(command, "--input", flags.named_inputs, "NAME=FILE",
                "One input, from a .npy, .npz, safetensors or ONNX .pb file");
  AddRepeatable(command, "--inputs", flags.input_archives, "FILE",
                "Inputs, by their names in the file");
  AddTextFlag(command, "--seed", flags.seed, "N", "Makes the model's random operators repeatable");
  AddDeviceFlags(command, flags);
}

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_RUN_FLAGS_H_
