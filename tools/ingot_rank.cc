// ingot-rank PATH NAME DIGEST local|launched: the far side of runtime/job/remote/remote_model.h.

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <span>
#include <thread>

#include "base/text/integer.h"
#include "runtime/job/loader.h"
#include "runtime/job/packet.h"
#include "runtime/job/remote/call_server.h"
#include "runtime/job/remote/protocol.h"

namespace ingot::job {
namespace {

// Runs no destructor, since other threads may be anywhere.
[[noreturn]] void End(const comm::Verdict& verdict) {
  if (!verdict.status.ok()) TellSupervisor(ReportKind::kFailure, PackVerdict(verdict));
  _exit(static_cast<int>(verdict.status.code()));
}

void Detach() {
  // A scheduler signals all of a job's processes, and the caller may still want to save its work.
  for (const int number : {SIGINT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXFSZ}) {
    std::signal(number, SIG_IGN);
  }
  // A pipe or a lock of the caller's must not stay open for as long as the model does.
  std::vector<int> inherited;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int descriptor : inherited) {
    if (descriptor > kOutputsFile) close(descriptor);
  }
  // Each session has connections of its own.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

Status Main(const BundleSource& source, std::string_view digest, bool is_launched, Inbox& inbox) {
  INGOT_ASSIGN_OR_RETURN(OpenedBundle opened, OpenBundle(source));
  if (opened.bundle.digest().Hex() != digest) {
    return BadInput("'{}' has changed since it was opened; load it again", source.name);
  }
  INGOT_ASSIGN_OR_RETURN(const Launch launch, FindLaunch(opened.bundle));
  INGOT_ASSIGN_OR_RETURN(Options options, Options::From({}));
  options.settings["the subcommand"] = "none (it uses the library)";
  INGOT_ASSIGN_OR_RETURN(comm::MemberOptions member,
                         MemberOptionsFor(launch, options, opened.bundle));
  // The callers may load the model again, and a rank of that job is then not to be turned away.
  member.is_last_attempt = false;
  member.note = [](std::string_view text) { TellSupervisor(ReportKind::kNote, text); };
  member.on_failure = End;
  End(RunRank(std::move(member), [&](const Rank& rank) {
    return ServeCalls(std::move(opened.bundle), rank, is_launched, inbox);
  }));
}

}  // namespace
}  // namespace ingot::job

int main(int argc, char** argv) try {
  namespace job = ingot::job;
  const auto caller =
      ingot::ParseInteger<pid_t>(ingot::EnvironmentVariable(job::kSupervisorVariable).value_or(""));
  if (argc != 5 || !caller) {
    std::cerr << "ingot-rank is started by libingot, for a bundle for several devices\n";
    return static_cast<int>(ingot::StatusCode::kBadInput);
  }
  job::Detach();
  const bool is_launched = std::string_view(argv[4]) == "launched";
  static job::Inbox inbox;
  std::thread([=] {
    inbox.Listen(*caller);
    if (is_launched) std::this_thread::sleep_for(job::kLeaveTimeout);
    job::End({});
  }).detach();
  job::End({job::Main({argv[1], argv[2]}, argv[3], is_launched, inbox)});
} catch (const std::exception& error) {
  ingot::job::End({ingot::Failed("{}", error.what())});
}
