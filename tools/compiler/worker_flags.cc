#include "tools/compiler/worker_flags.h"

#include <unistd.h>

#include <filesystem>

#include "base/option.h"
#include "base/system/installation.h"
#include "base/text/printable.h"
#include "base/text/units.h"
#include "tools/command/program.h"

namespace ingot {
namespace {

// Sets `value` from the flag, or else from the variable, or else leaves it.
template <typename T>
Status Override(T& value, Result<T> (*parse)(std::string_view, std::string_view),
                const std::optional<std::string>& text, const char* flag, const char* variable) {
  if (const std::optional<std::string> given = text ? text : EnvironmentVariable(variable)) {
    INGOT_ASSIGN_OR_RETURN(value, parse(*given, text ? flag : variable));
  }
  return {};
}

bool IsProgram(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

Result<std::vector<std::string>> WorkerCommand() {
  INGOT_ASSIGN_OR_RETURN(const std::string worker, FindProgram("libexec/ingot-worker"));
  const std::optional<std::string> wrapper = EnvironmentVariable("INGOT_WORKER");
  if (!wrapper) return std::vector{worker};
  if (!IsProgram(*wrapper)) return BadInput("INGOT_WORKER: '{}' is not a program's path", *wrapper);
  return std::vector{*wrapper, worker};
}

}  // namespace

void AddWorkerFlags(CLI::App& command, WorkerFlags& flags) {
  const JobLimits defaults;
  AddTextFlag(command, "--kernel-timeout", flags.timeout, "DURATION",
              "The time that one kernel may take. Default: INGOT_KERNEL_TIMEOUT, else " +
                  FormatDuration(defaults.deadline));
  AddTextFlag(command, "--kernel-memory", flags.memory, "SIZE",
              "The memory that one worker may use. Default: INGOT_KERNEL_MEMORY, else " +
                  FormatSize(defaults.memory));
}

Result<PoolOptions> ParseWorkerFlags(const WorkerFlags& flags) {
  PoolOptions options;
  INGOT_RETURN_IF_ERROR(Override(options.limits.deadline, ParseDuration, flags.timeout,
                                 INGOT_OPTION("kernel-timeout"), "INGOT_KERNEL_TIMEOUT"));
  INGOT_RETURN_IF_ERROR(Override(options.limits.memory, ParseSize, flags.memory,
                                 INGOT_OPTION("kernel-memory"), "INGOT_KERNEL_MEMORY"));
  INGOT_ASSIGN_OR_RETURN(options.worker_command, WorkerCommand());
  options.warn = PrintWarning;
  return options;
}

}  // namespace ingot
