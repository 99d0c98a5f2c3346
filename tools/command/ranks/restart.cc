#include "tools/command/ranks/restart.h"

#include <fcntl.h>

#include <filesystem>
#include <ranges>

#include "base/files/file.h"
#include "base/text/printable.h"
#include "base/text/units.h"
#include "tools/command/ranks/stop_signals.h"

namespace ingot {
namespace {

std::set<int> OpenDescriptors() {
  std::set<int> descriptors;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", absent)) {
    descriptors.insert(std::stoi(entry.path().filename()));
  }
  // The listing had one of its own.
  std::erase_if(descriptors, [](int descriptor) { return fcntl(descriptor, F_GETFD) < 0; });
  return descriptors;
}

}  // namespace

int RestartsSoFar() {
  const Result<int> count = ParseCount(EnvironmentVariable(kRestartsVariable).value_or(""), "");
  return count.ok() ? *count : 0;
}

bool AnnounceRestart(const comm::Verdict& verdict, int restarts, int max_restarts) {
  if (!verdict.is_loss || restarts >= max_restarts || !StopSignal().empty()) return false;
  PrintNote(
      std::format("{}; restart {} of {}", verdict.status.message(), restarts + 1, max_restarts));
  return true;
}

Result<std::vector<std::string>> OwnCommand() {
  INGOT_ASSIGN_OR_RETURN(std::string words, ReadFile("/proc/self/cmdline"));
  words.pop_back();  // Each word ends in a null.
  std::vector<std::string> command;
  for (const auto word : std::views::split(words, '\0')) {
    command.emplace_back(word.begin(), word.end());
  }
  std::error_code error;
  command[0] = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return Failed("cannot read /proc/self/exe: {}", error.message());
  // The link still leads to a program that has been replaced since, but gives it an odd name in ps.
  if (!std::filesystem::exists(command[0], error)) command[0] = "/proc/self/exe";
  return command;
}

StartingPoint::StartingPoint() : variables_(OwnVariables()), descriptors_(OpenDescriptors()) {
  variables_[kRestartsVariable] = std::to_string(RestartsSoFar() + 1);
}

Status StartingPoint::ExecuteAgain() const {
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> command, OwnCommand());
  // UCX opens its sockets without this flag.
  for (const int descriptor : OpenDescriptors()) {
    if (!descriptors_.contains(descriptor)) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  return Execute(command, variables_);
}

}  // namespace ingot
