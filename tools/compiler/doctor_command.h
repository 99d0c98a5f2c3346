// `ingot doctor`.

#ifndef INGOT_TOOLS_COMPILER_DOCTOR_COMMAND_H_
#define INGOT_TOOLS_COMPILER_DOCTOR_COMMAND_H_

#include <CLI/CLI.hpp>
#include <optional>
#include <string>

#include "base/status.h"

namespace ingot {

struct DoctorFlags {
  std::optional<std::string> cache_directory;
  bool json = false;
};

// Adds the subcommand to `app`, whose parsing then fills `flags`.
CLI::App* AddDoctorCommand(CLI::App& app, DoctorFlags& flags);

// Returns the text for standard output. A missing library or an unwritable cache is a finding; only
// a variable with a bad value, which would stop a compile too, is an error.
Result<std::string> RunDoctorCommand(const DoctorFlags& flags);

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_DOCTOR_COMMAND_H_
