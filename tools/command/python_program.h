// The subcommands that handle text or HTTP. They are part of the Python package.

#ifndef INGOT_TOOLS_COMMAND_PYTHON_PROGRAM_H_
#define INGOT_TOOLS_COMMAND_PYTHON_PROGRAM_H_

#include <array>
#include <span>

#include "base/status.h"

namespace ingot {

struct PythonSubcommand {
  const char* name;
  const char* summary;
};

inline constexpr auto kPythonSubcommands = std::to_array<PythonSubcommand>({
    {"chat", "Talk to a language model in the terminal"},
    {"serve", "Serve bundles over HTTP"},
});

// Replaces this process with INGOT_PYTHON, or else python3, and so returns only an error. That runs
// the package of this installation, whatever other Ingot it may have.
Status ExecutePython(std::span<char* const> words);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_PYTHON_PROGRAM_H_
