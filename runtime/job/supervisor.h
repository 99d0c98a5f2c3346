// Starts ranks as processes on this host, and gives one account of how their job ends.

#ifndef INGOT_RUNTIME_JOB_SUPERVISOR_H_
#define INGOT_RUNTIME_JOB_SUPERVISOR_H_

#include <chrono>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/files/file.h"
#include "base/status.h"
#include "base/system/process.h"
#include "runtime/comm/control/member.h"
#include "runtime/job/guest_process.h"
#include "runtime/job/launch/options.h"
#include "runtime/job/packet.h"

namespace ingot::job {

// What each rank runs.
struct RankProgram {
  std::vector<std::string> command;
  Variables variables;
  // As for GuestProcess::Spawn, except that kSupervisorSocket is inserted after the first three.
  std::vector<int> descriptors;
};

// It has no thread of its own, so it learns of the ranks only in Wait. No rank outlives it.
class Supervisor {
 public:
  // Starts a whole job, on loopback and with a token of its own unless `options` name others.
  static Result<Supervisor> StartAll(RankProgram program, int ranks, const Options& options);
  // Starts the one rank that the program's variables describe, of a job that a launcher has formed.
  static Result<Supervisor> StartOne(RankProgram program, int rank, const Options& options);

  Supervisor(Supervisor&&) = default;
  ~Supervisor() { Kill(); }

  // Returns early if a rank sends something.
  void Wait(Seconds at_most);

  // Those that have come and are not for the supervisor itself, with the ranks that sent them.
  struct Report {
    int rank;
    ReportKind kind;
    std::string body;
  };
  std::vector<Report> TakeReports() { return std::exchange(reports_, {}); }

  // Nothing while the job runs. An error is the root cause of its failure.
  std::optional<comm::Verdict> Outcome();
  bool HasRankKilledBy(int signal) const;

  // Zero for a rank that it has not started.
  pid_t ProcessOf(int rank) const;
  int size() const { return static_cast<int>(ranks_.size()); }

  // These go to all ranks. Any thread may call Send, whatever else is going on.
  void Send(std::string_view packet) const;
  void HangUp() const;
  void Signal(int number) const;
  void Kill() const;

 private:
  using Clock = std::chrono::steady_clock;

  struct LocalRank {
    int number;
    GuestProcess process;
    FileDescriptor socket;
    bool has_hung_up = false;
    GuestProcess::State state;
    std::optional<Clock::time_point> suspended_since;
    std::optional<comm::Verdict> failure;
    bool will_save = false;

    bool is_running() const { return !state.has_ended && !state.is_suspended; }
    bool has_succeeded() const;
    // "was killed by SIGKILL", if it has ended without a word.
    std::optional<std::string> death() const;
  };

  explicit Supervisor(const comm::Deadlines& deadlines) : deadlines_(deadlines) {}

  Status Start(RankProgram program, int number);
  void Update(LocalRank& rank);
  const LocalRank* Find(int number) const;
  std::optional<comm::Verdict> FindLoss() const;
  std::optional<comm::Verdict> AwaitLastSave(const comm::Verdict& failure);
  comm::Verdict WithCauseOfDeath(comm::Verdict failure);

  comm::Deadlines deadlines_;
  FileDescriptor port_;  // Keeps the coordinator's port from others.
  std::vector<LocalRank> ranks_;
  std::vector<Report> reports_;
  std::optional<comm::Verdict> loss_;  // As the supervisor itself has seen it.
  Clock::time_point lost_at_;
};

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_SUPERVISOR_H_
