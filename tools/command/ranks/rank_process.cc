#include "tools/command/ranks/rank_process.h"

#include <unistd.h>

#include <mutex>
#include <utility>

#include "base/text/printable.h"
#include "runtime/job/packet.h"
#include "tools/command/ranks/last_save.h"
#include "tools/command/ranks/ranks.h"
#include "tools/command/ranks/restart.h"
#include "tools/command/ranks/stop_signals.h"

namespace ingot {

void BeRank(comm::MemberOptions member, int max_restarts,
            const std::function<Status(const job::Rank& rank)>& body) {
  // Read in advance, since the environment is not safe to read once there are threads.
  const int restarts = RestartsSoFar();
  const bool is_supervised = IsSupervised();
  const StartingPoint start;
  const int rank = member.place.rank;
  const Seconds timeout = member.deadlines.silence;

  // Runs no destructor, since other threads may be anywhere.
  std::mutex ending;
  const auto end = [&](comm::Verdict verdict) {
    ending.lock();
    if (rank == job::SavingRank(verdict)) verdict = AfterLastSave(verdict, timeout);
    Status status = verdict.status;
    if (is_supervised) {
      job::TellSupervisor(job::ReportKind::kFailure, job::PackVerdict(verdict));
      _exit(static_cast<int>(status.code()));
    }
    if (AnnounceRestart(verdict, restarts, max_restarts)) {
      status = start.ExecuteAgain();
    } else if (status.code() == StatusCode::kFailed && verdict.rank >= 0 && verdict.rank != rank) {
      status = {StatusCode::kDeadline, status.message()};  // This rank has only lost a peer.
    }
    PrintError(status.message());
    _exit(static_cast<int>(status.code()));
  };

  member.is_first_attempt = restarts == 0;
  member.is_last_attempt = is_supervised || restarts >= max_restarts;
  member.check_stop = CheckStopSignal;
  member.on_failure = end;
  if (rank == 0 || !is_supervised) member.note = PrintNote;
  const comm::Verdict verdict = job::RunRank(std::move(member), body);
  if (!verdict.status.ok()) end(verdict);
}

}  // namespace ingot
