#include "runtime/other_weights.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <vector>

#include "base/files/file.h"
#include "base/system/installation.h"
#include "base/text/printable.h"

namespace ingot {
namespace {

// Returns the program's standard output. ChildProcess would fork the runtime's host and change how
// it treats SIGCHLD.
Result<std::string> OutputOf(std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    return Failed("cannot create a pipe: {}", std::strerror(errno));
  }
  const FileDescriptor reader(ends[0]);
  pid_t child = 0;
  {
    const FileDescriptor writer(ends[1]);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, writer.get(), STDOUT_FILENO);
    // A warning of the loader's belongs neither in the report nor in the host's output.
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const int error =
        posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) return Failed("cannot run '{}': {}", command[0], std::strerror(error));
  }
  std::string output;
  std::array<char, 4096> block;
  for (ssize_t count = 0;
       (count = TEMP_FAILURE_RETRY(read(reader.get(), block.data(), block.size()))) > 0;) {
    output.append(block.data(), count);
  }
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return output;
}

}  // namespace

Status WriteWithWeights(const std::string& bundle, const std::string& weights,
                        const std::string& output, std::vector<std::string>& notes) {
  const Result<std::string> found = FindProgram("libexec/ingot-reweight");
  if (!found.ok()) {
    return BadInput(
        "other weights need the compiler, and {}, or run `ingot reweight` where it is installed",
        found.status().message());
  }
  const std::string& program = *found;
  // The host may reap its children itself, so the status comes as text: a code, and then the
  // message, or notes that each end in a null.
  INGOT_ASSIGN_OR_RETURN(const std::string report, OutputOf({program, bundle, weights, output}));
  if (report.empty() || report[0] < '0' || report[0] > '3') {
    return Failed("'{}' ended early, perhaps for want of memory{}", program, Indented(report));
  }
  if (report[0] != '0') return {static_cast<StatusCode>(report[0] - '0'), report.substr(1)};
  for (size_t begin = 1; begin < report.size(); begin += notes.back().size() + 1) {
    notes.emplace_back(&report[begin]);
  }
  return {};
}

}  // namespace ingot
