#include "tools/command/rank_process.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <exception>
#include <mutex>
#include <new>

#include "base/files/file.h"
#include "base/hash.h"
#include "base/system/limits.h"
#include "base/text/printable.h"
#include "base/version.h"
#include "runtime/comm/control/loader.h"
#include "tools/command/last_save.h"
#include "tools/command/restart.h"
#include "tools/command/stop_signals.h"
#include "tools/command/supervisor.h"

namespace ingot {
namespace {

// Ranks share cores if they have one kernel and one affinity mask, which a launcher that pins them
// gives to few. They share a quota if they have one container.
Result<int> ShareOfCpus(comm::Membership& membership) {
  cpu_set_t mask = {};
  sched_getaffinity(0, sizeof(mask), &mask);
  const Result<std::string> boot = ReadFile("/proc/sys/kernel/random/boot_id");
  const std::string cores =
      (boot.ok() ? *boot : "") + Hash(std::as_bytes(std::span(&mask, 1))).Hex();
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> all, membership.Exchange("cores", cores));

  Limits limits = FindLimits();
  limits.affinity_cpus /= std::ranges::count(all, cores);
  if (limits.cpu_quota) *limits.cpu_quota /= membership.local_size();
  return std::max(limits.cpus(), 1);
}

class RankProcess {
 public:
  RankProcess(const comm::Place& place, const ClusterOptions& options)
      : place_(place), options_(options) {}

  std::string Run(const std::function<Result<std::string>(const Rank&)>& body) {
    const Result<const comm::GrpcModule*> module = comm::LoadGrpcModule();
    if (!module.ok()) End({module.status()});
    Result<std::unique_ptr<comm::Member>> created = (*module)->create_member(MakeMemberOptions());
    if (!created.ok()) End({created.status()});
    const std::shared_ptr<comm::Member> member = *std::move(created);
    const Result<std::string> text = Work(member, body);
    const comm::Verdict verdict = member->Leave(text.status());
    if (!verdict.status.ok()) End(verdict);
    return *text;
  }

 private:
  static Result<std::string> Work(const std::shared_ptr<comm::Member>& member,
                                  const std::function<Result<std::string>(const Rank&)>& body) try {
    INGOT_RETURN_IF_ERROR(member->Join());
    INGOT_ASSIGN_OR_RETURN(const int cpus, ShareOfCpus(*member));
    return body({member, cpus});
  } catch (const std::bad_alloc&) {
    return Failed("out of memory");
  } catch (const std::exception& error) {
    return Failed("{}", error.what());
  }

  comm::MemberOptions MakeMemberOptions() {
    comm::MemberOptions member = {
        .place = place_,
        .settings = options_.settings,
        .deadlines = options_.deadlines,
        .security = options_.security,
        .is_first_attempt = restarts_ == 0,
        .is_last_attempt = is_supervised_ || restarts_ >= options_.max_restarts,
        .check_stop = CheckStopSignal,
        .on_failure = [this](const comm::Verdict& verdict) { End(verdict); },
    };
    member.settings["Ingot's version"] = kVersion;
    // It sets the pace of the heartbeats, by which the others judge.
    member.settings["--timeout"] = FormatDuration(options_.deadlines.silence);
    if (place_.rank == 0 || !is_supervised_) member.note = PrintNote;
    return member;
  }

  // Runs no destructor, since other threads may be anywhere.
  [[noreturn]] void End(comm::Verdict verdict) {
    ending_.lock();
    if (place_.rank == SavingRank(verdict)) {
      verdict = AfterLastSave(verdict, options_.deadlines.silence);
    }
    Status status = verdict.status;
    if (is_supervised_) {
      TellSupervisor(verdict);
      _exit(static_cast<int>(status.code()));
    }
    if (AnnounceRestart(verdict, restarts_, options_.max_restarts)) {
      status = start_.ExecuteAgain();
    } else if (status.code() == StatusCode::kFailed && verdict.rank >= 0 &&
               verdict.rank != place_.rank) {
      status = {StatusCode::kDeadline, status.message()};  // This rank has only lost a peer.
    }
    PrintError(status.message());
    _exit(static_cast<int>(status.code()));
  }

  const comm::Place& place_;
  const ClusterOptions& options_;
  // Read in advance, since the environment is not safe to read once there are threads.
  const int restarts_ = RestartsSoFar();
  const bool is_supervised_ = IsSupervised();
  const StartingPoint start_;
  std::mutex ending_;
};

}  // namespace

std::string BeRank(const comm::Place& place, const ClusterOptions& options,
                   const std::function<Result<std::string>(const Rank& rank)>& body) {
  return RankProcess(place, options).Run(body);
}

}  // namespace ingot
