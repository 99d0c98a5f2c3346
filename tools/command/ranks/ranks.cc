#include "tools/command/ranks/ranks.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/system/limits.h"
#include "base/text/events.h"
#include "base/text/units.h"
#include "runtime/job/loader.h"
#include "runtime/job/supervisor.h"
#include "tools/command/ranks/rank_process.h"
#include "tools/command/ranks/restart.h"
#include "tools/command/ranks/stop_signals.h"

namespace ingot {
namespace {

// The ranks share this process's standard streams, so rank 0 prints the result itself.
Result<job::RankProgram> ThisCommand(int restarts) {
  job::RankProgram program = {.variables = OwnVariables(),
                              .descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}};
  INGOT_ASSIGN_OR_RETURN(program.command, OwnCommand());
  program.variables[kRestartsVariable] = std::to_string(restarts);
  if (EventDescriptor() >= 0) {
    program.descriptors.push_back(EventDescriptor());
    program.variables[kEventsVariable] = std::to_string(job::kSupervisorSocket + 1);
  }
  return program;
}

Result<comm::Verdict> Attempt(int ranks, const job::Options& options, int restarts) {
  INGOT_ASSIGN_OR_RETURN(const job::RankProgram program, ThisCommand(restarts));
  INGOT_ASSIGN_OR_RETURN(auto supervisor, job::Supervisor::StartAll(program, ranks, options));
  for (bool has_forwarded = false;;) {
    if (StopSignalNumber() != 0 && !std::exchange(has_forwarded, true)) {
      supervisor.Signal(StopSignalNumber());
    }
    supervisor.Wait(std::chrono::milliseconds(10));
    // Only training has anything to finish first, and catches the signal.
    if (has_forwarded && supervisor.HasRankKilledBy(StopSignalNumber())) {
      return comm::Verdict{CheckStopSignal()};
    }
    if (const std::optional<comm::Verdict> verdict = supervisor.Outcome()) return *verdict;
  }
}

// The error is the root cause of the last attempt's failure.
Status Supervise(int ranks, const job::Options& options) {
  CatchStopSignals();
  // An ignored SIGCHLD is inherited from whatever started this process, and discards exit statuses.
  std::signal(SIGCHLD, SIG_DFL);
  for (int restarts = 0;; ++restarts) {
    INGOT_ASSIGN_OR_RETURN(const comm::Verdict verdict, Attempt(ranks, options, restarts));
    if (!AnnounceRestart(verdict, restarts, options.max_restarts)) return verdict.status;
  }
}

}  // namespace

Result<std::string> OnEachRank(Bundle bundle, const job::GivenOptions& given, bool trains,
                               const RankBody& body) {
  const int ranks = static_cast<int>(bundle.mesh().ranks());
  job::Launch launch;
  if (ranks > 1 || trains) {
    INGOT_ASSIGN_OR_RETURN(launch, job::FindLaunch(bundle));
  }
  if (ranks == 1) return body(std::move(bundle), {.cpus = AvailableCpus()});

  INGOT_ASSIGN_OR_RETURN(const job::Options options, job::Options::From(given));
  if (launch.size == 1) {
    INGOT_RETURN_IF_ERROR(Supervise(ranks, options));
    return "";
  }
  INGOT_ASSIGN_OR_RETURN(comm::MemberOptions member,
                         job::MemberOptionsFor(launch, options, bundle));
  std::string text;
  BeRank(std::move(member), options.max_restarts, [&](const job::Rank& rank) {
    INGOT_ASSIGN_OR_RETURN(text, body(std::move(bundle), rank));
    return Status();
  });
  return launch.rank == 0 ? text : "";
}

bool IsSupervised() { return EnvironmentVariable(job::kSupervisorVariable).has_value(); }

void FollowSupervisor() {
  if (!IsSupervised()) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  // It may have died already.
  if (EnvironmentVariable(job::kSupervisorVariable) != std::to_string(getppid())) {
    std::raise(SIGKILL);
  }
}

}  // namespace ingot
