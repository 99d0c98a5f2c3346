// What `ingot` and ingot-compiler share: the handling of flags, results, errors and exit status.

#ifndef INGOT_TOOLS_COMMAND_PROGRAM_H_
#define INGOT_TOOLS_COMMAND_PROGRAM_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ingot {

// A footer for --help.
std::string Example(std::string_view commands);

CLI::Option* AddRepeatable(CLI::App& command, const std::string& name,
                           std::vector<std::string>& values, const std::string& form,
                           const std::string& help);

// A flag whose text is parsed later.
void AddTextFlag(CLI::App& command, const std::string& name, std::optional<std::string>& text,
                 const std::string& form, const std::string& help);

// Gives something only if that is the program's whole answer: its help, or a usage error.
std::optional<Result<std::string>> ParseFlags(CLI::App& app, int argc, char** argv);

// Prints the text or the error that `dispatch` returns, and gives the exit status.
int RunProgram(Result<std::string> (*dispatch)(int argc, char** argv), int argc, char** argv);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMMAND_PROGRAM_H_
