#include "tools/command/supervisor.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <thread>
#include <tuple>

#include "base/system/process.h"
#include "runtime/comm/control/reserved_port.h"
#include "tools/command/job_token.h"
#include "tools/command/last_save.h"
#include "tools/command/restart.h"
#include "tools/command/stop_signals.h"

namespace ingot {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using comm::Verdict;

constexpr char kSupervisedVariable[] = "INGOT_SUPERVISED";
constexpr int kReportDescriptor = 3;
constexpr Seconds kPoll = 10ms;
constexpr Seconds kDying = 250ms;
// The coordinator knows in which step and collective a rank was lost, so it gets the first word.
constexpr Seconds kDeference = 1s;

// A rank that may make a last save sends this first. No StatusCode has its value.
constexpr char kWillSave = 'S';

// A rank's report is this, and then the message.
struct ReportHeader {
  StatusCode code;
  bool is_loss;
  int rank;
};

class LocalRank {
 public:
  LocalRank(ChildProcess process, FileDescriptor reports)
      : process_(std::move(process)), reports_(std::move(reports)) {}

  void Update(Clock::time_point now) {
    ending_ = process_.Ended();
    if (ending_ || !process_.IsSuspended()) last_running_ = now;
    std::array<char, 4096> buffer;
    for (ssize_t size;
         (size = recv(reports_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT)) > 0;) {
      report_.append(buffer.data(), size);
    }
    if (report_.starts_with(kWillSave)) {
      will_save_ = true;
      report_.erase(0, 1);
    }
  }

  const ChildProcess& process() const { return process_; }
  const std::optional<ExitStatus>& ending() const { return ending_; }
  bool has_succeeded() const { return ending_ && ending_->signal == 0 && ending_->code == 0; }
  bool will_save() const { return will_save_ && !ending_; }
  Clock::time_point last_running() const { return last_running_; }

  std::optional<Verdict> failure() const {
    if (!ending_ || report_.size() < sizeof(ReportHeader)) return std::nullopt;
    ReportHeader header;
    std::memcpy(&header, report_.data(), sizeof(header));
    return Verdict{{header.code, report_.substr(sizeof(header))}, header.rank, header.is_loss};
  }

  // "was killed by SIGKILL", if it has ended without a word.
  std::optional<std::string> death() const {
    if (!ending_ || has_succeeded() || failure()) return std::nullopt;
    return ending_->Describe();
  }

 private:
  ChildProcess process_;
  FileDescriptor reports_;
  std::string report_;
  bool will_save_ = false;
  std::optional<ExitStatus> ending_;
  Clock::time_point last_running_ = Clock::now();
};

Result<std::vector<LocalRank>> StartRanks(int count, int restarts, const comm::Address& address) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> command, OwnCommand());
  Variables variables = OwnVariables();
  variables[kSupervisedVariable] = "1";
  variables[kRestartsVariable] = std::to_string(restarts);
  variables["WORLD_SIZE"] = variables["LOCAL_WORLD_SIZE"] = std::to_string(count);
  // A new token also keeps out any rank of the last attempt that is stuck in the kernel.
  variables["INGOT_JOB_TOKEN"] = RandomToken();
  variables["INGOT_COORDINATOR"] = address.ToString();
  std::vector<LocalRank> ranks;
  for (int rank = 0; rank < count; ++rank) {
    variables["RANK"] = std::to_string(rank);
    INGOT_ASSIGN_OR_RETURN(SocketPair reports, SocketPair::Create());
    const std::vector<int> descriptors = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO,
                                          reports.theirs.get()};
    INGOT_ASSIGN_OR_RETURN(ChildProcess process,
                           ChildProcess::Spawn(command, descriptors, variables));
    ranks.emplace_back(std::move(process), std::move(reports.ours));
  }
  return ranks;
}

// All ranks that hear a verdict report the same, so the first will do.
std::optional<Verdict> ReportedFailure(const std::vector<LocalRank>& ranks) {
  for (const LocalRank& rank : ranks) {
    if (std::optional<Verdict> failure = rank.failure()) return failure;
  }
  return std::nullopt;
}

// Only the parent learns how a process died, and a little after its connections have closed.
Verdict WithCauseOfDeath(Verdict failure, std::vector<LocalRank>& ranks) {
  if (!failure.is_loss || failure.rank < 0 || std::cmp_greater_equal(failure.rank, ranks.size())) {
    return failure;
  }
  LocalRank& lost = ranks[failure.rank];
  const auto give_up = Clock::now() + kDying;
  while (!lost.ending() && !lost.process().IsSuspended() && Clock::now() < give_up) {
    std::this_thread::sleep_for(kPoll);
    lost.Update(Clock::now());
  }
  if (const std::optional<std::string> death = lost.death()) {
    failure.status = {failure.status.code(), std::format("{}; rank {} {}", failure.status.message(),
                                                         failure.rank, *death)};
  }
  return failure;
}

// Gives the report of the rank that saves, which is the one that says where.
std::optional<Verdict> AwaitLastSave(const Verdict& failure, std::vector<LocalRank>& ranks,
                                     const comm::Deadlines& deadlines) {
  LocalRank& saver = ranks[SavingRank(failure)];
  const auto give_up = Clock::now() + deadlines.collective;
  while (saver.will_save() && !saver.process().IsSuspended() && Clock::now() < give_up) {
    std::this_thread::sleep_for(kPoll);
    saver.Update(Clock::now());
  }
  return saver.failure();
}

Verdict Lost(int number, const LocalRank& rank, std::string_view fate) {
  const std::string message =
      std::format("rank {} (pid {}) was lost: it {}", number, rank.process().id(), fate);
  return {.status = {StatusCode::kDeadline, message}, .rank = number, .is_loss = true};
}

// The coordinator cannot see a rank that has not joined yet, and nobody sees it before it listens.
Verdict Watch(std::vector<LocalRank>& ranks, const comm::Deadlines& deadlines) {
  const Seconds timeout = deadlines.silence;
  std::optional<Verdict> loss;
  Clock::time_point lost_at;
  for (bool has_forwarded = false;; std::this_thread::sleep_for(kPoll)) {
    if (StopSignalNumber() != 0 && !std::exchange(has_forwarded, true)) {
      for (const LocalRank& rank : ranks) rank.process().Signal(StopSignalNumber());
    }
    const Clock::time_point now = Clock::now();
    for (LocalRank& rank : ranks) rank.Update(now);
    if (ranks[0].has_succeeded()) return {};
    // Only training has anything to finish first, and catches the signal.
    const auto has_obeyed = [](const LocalRank& rank) {
      return rank.ending() && rank.ending()->signal == StopSignalNumber();
    };
    if (has_forwarded && std::ranges::any_of(ranks, has_obeyed)) return {CheckStopSignal()};
    if (const std::optional<Verdict> failure = ReportedFailure(ranks)) {
      return WithCauseOfDeath(AwaitLastSave(*failure, ranks, deadlines).value_or(*failure), ranks);
    }

    for (int number = 0; std::cmp_less(number, ranks.size()) && !loss; ++number) {
      const LocalRank& rank = ranks[number];
      if (rank.death()) {
        loss = Lost(number, rank, *rank.death());
      } else if (now - rank.last_running() > timeout) {
        loss = Lost(number, rank, "was suspended for " + FormatDuration(timeout));
      }
      lost_at = now;
    }
    if (!loss || now - lost_at <= kDeference) continue;
    const std::optional<Verdict> saved = AwaitLastSave(*loss, ranks, deadlines);
    return saved ? WithCauseOfDeath(*saved, ranks) : *loss;
  }
}

}  // namespace

Status Supervise(int ranks, const ClusterOptions& options) {
  CatchStopSignals();
  INGOT_ASSIGN_OR_RETURN(const auto port, comm::ReservedPort::OnLoopback());
  const comm::Address address = options.coordinator.value_or(port.address);
  for (int restarts = 0;; ++restarts) {
    INGOT_ASSIGN_OR_RETURN(std::vector<LocalRank> started, StartRanks(ranks, restarts, address));
    const Verdict verdict = Watch(started, options.deadlines);
    // All at once, so that none has the time to miss another.
    for (const LocalRank& rank : started) rank.process().Kill();
    if (!AnnounceRestart(verdict, restarts, options.max_restarts)) return verdict.status;
  }
}

bool IsSupervised() { return EnvironmentVariable(kSupervisedVariable).has_value(); }

void TellSupervisorOfLastSave() { std::ignore = write(kReportDescriptor, &kWillSave, 1); }

void TellSupervisor(const Verdict& failure) {
  const ReportHeader header = {failure.status.code(), failure.is_loss, failure.rank};
  const FileDescriptor reports(kReportDescriptor);
  std::ignore = reports.WriteAll(std::as_bytes(std::span(&header, 1))) &&
                reports.WriteAll(AsBytes(failure.status.message()));
}

}  // namespace ingot
