// The subcommands that `ingot` carries out itself, with the runtime alone.

#ifndef INGOT_TOOLS_COMMAND_SUBCOMMANDS_H_
#define INGOT_TOOLS_COMMAND_SUBCOMMANDS_H_

#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/job/launch/options.h"

namespace ingot {

// What `run` and `bench` share. `train` has all but the inputs.
struct RunFlags {
  std::string bundle;
  std::optional<std::string> weights;
  std::vector<std::string> named_inputs;  // NAME=FILE.npy
  std::vector<std::string> input_archives;
  std::optional<std::string> threads;
  std::optional<std::string> device;
  std::optional<std::string> seed;  // Of random operators. `train` has its own.
  bool json = false;
  job::GivenOptions cluster;
};

struct BenchFlags {
  RunFlags run;
  std::optional<std::string> entry;
  std::vector<std::string> dimensions;  // NAME=SIZE
  std::optional<int> runs;
  int warmup = 3;
  bool kernels = false;
  std::optional<std::string> unfused;  // A bundle.
  std::optional<std::string> trace;
};

struct InspectFlags {
  std::string bundle;
  std::vector<std::string> dimensions;  // NAME=SIZE
  std::optional<std::string> target;
  std::optional<std::string> entry;
  std::optional<std::string> html;
  std::optional<std::string> profile;
  bool steps = false;
  bool json = false;
};

// Each returns the text for standard output.
Result<std::string> Run(const RunFlags& flags, const std::vector<std::string>& output_paths);
Result<std::string> Bench(const BenchFlags& flags);
Result<std::string> Inspect(const InspectFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_SUBCOMMANDS_H_
