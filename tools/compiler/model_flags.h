// The flags that say what to compile, which `compile` and `tune` share.

#ifndef INGOT_TOOLS_COMPILER_MODEL_FLAGS_H_
#define INGOT_TOOLS_COMPILER_MODEL_FLAGS_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"

namespace ingot {

struct CompileOptions;

struct ModelFlags {
  std::string path;
  std::optional<std::string> weights;
  std::vector<std::string> op_libraries;
  std::vector<std::string> targets;
  std::vector<std::string> dims;      // NAME=SIZE or NAME=MIN..MAX, and then any @SIZE
  std::vector<std::string> shapes;    // NAME=SIZE,SIZE,...
  std::vector<std::string> bindings;  // NAME=FILE.npy
  std::vector<std::string> fed;
  std::vector<std::string> states;  // INPUT=OUTPUT
  std::string precision = "f32";
  std::optional<std::string> quantization;
  std::optional<std::string> activations;
  std::optional<std::string> nchwc_block;
  bool no_winograd = false;
  bool assumes_equal_dims = false;
  int level = 1;
};

void AddModelFlags(CLI::App& command, ModelFlags& flags);

// Options that lack only an output.
Result<CompileOptions> ParseModelFlags(const ModelFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_MODEL_FLAGS_H_
