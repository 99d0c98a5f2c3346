// The subcommands that need the compiler. They live in a program of their own, ingot-compiler, so
// that `ingot` starts quickly and a deployment can leave LLVM out.

#ifndef INGOT_TOOLS_COMMAND_COMPILER_PROGRAM_H_
#define INGOT_TOOLS_COMMAND_COMPILER_PROGRAM_H_

#include <array>

#include "base/status.h"

namespace ingot {

struct CompilerSubcommand {
  const char* name;
  const char* summary;
};

inline constexpr auto kCompilerSubcommands = std::to_array<CompilerSubcommand>({
    {"compile", "Compile an ONNX model into a bundle"},
    {"describe", "Show what an ONNX file declares"},
    {"verify", "Compare a model's bundle with the reference evaluator"},
    {"tune", "Measure which number of compile workers suits this machine"},
    {"cache", "Show, trim or clear the cache"},
    {"doctor", "Show the limits, instruction sets and libraries found here"},
    {"replay", "Compile one kernel again, from the reproducer of a failure"},
});

// Replaces this process with ingot-compiler, and so returns only an error.
Status ExecuteCompiler(char* const* argv);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_COMPILER_PROGRAM_H_
