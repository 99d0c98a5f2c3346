#include "runtime/comm/control/coordinator/grpc_member.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>

#include "base/files/file.h"
#include "base/option.h"
#include "runtime/comm/control/coordinator/activity.h"
#include "runtime/comm/control/coordinator/call.h"
#include "runtime/comm/control/coordinator/protocol.h"
#include "runtime/comm/control/coordinator/server.h"
#include "runtime/comm/control/transport.h"

namespace ingot::comm {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kFirstPause = 10ms;  // Between tries to connect. It doubles.
constexpr Seconds kLongestPause = 1s;
constexpr Seconds kFirstReminder = 3s;  // Of who is missing. It doubles too.
constexpr Seconds kStopPoll = 50ms;
constexpr Seconds kDiagnosis = 2s;
constexpr Seconds kLinger = 1s;
// Ranks that start a little later are to learn of a disagreement too.
constexpr Seconds kLingerForLatecomers = 5s;

wire::Hello MakeHello(const MemberOptions& options) {
  wire::Hello hello;
  hello.set_rank(options.place.rank);
  hello.set_size(options.place.size);
  hello.set_process(getpid());
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  hello.set_host_name(name.data());

  // Containers on one machine count as hosts, since each has a loopback interface of its own.
  const Result<std::string> boot = ReadFile("/proc/sys/kernel/random/boot_id");
  std::error_code absent;
  hello.set_host_id(
      std::format("{} {} {}", name.data(), boot.ok() ? *boot : "",
                  std::filesystem::read_symlink("/proc/self/ns/net", absent).string()));
  for (const auto& [key, value] : options.settings) {
    wire::Setting& setting = *hello.add_settings();
    setting.set_name(key);
    setting.set_value(value);
  }
  return hello;
}

// Its own thread connects, beats, judges the coordinator's silence, and hangs up. Every other wait
// ends with the verdict, which that thread or the coordinator's deadlines are sure to bring.
class GrpcMember final : public Member, private CoordinatorCall::Listener {
 public:
  GrpcMember(MemberOptions options, Transport transport)
      : options_(std::move(options)),
        transport_(std::move(transport)),
        hello_(MakeHello(options_)) {}

  ~GrpcMember() override {
    const Lock lock(mutex_);
    Conclude({Failed("rank {} has left the job", rank())});
  }

  int rank() const override { return options_.place.rank; }
  int size() const override { return options_.place.size; }
  int local_size() const override { return formed_->local_size(); }
  int local_rank() const override { return formed_->local_rank(); }
  bool is_on_one_host() const override { return local_size() == size(); }
  std::string coordinator_address() const override { return coordinator_address_; }

  void SetStep(int64_t step) override { activity_.SetStep(step); }
  void BeginWait(std::string_view what) override { activity_.BeginWait(what); }
  void EndWait() override { activity_.EndWait(); }

  Status Join() override {
    thread_ = std::jthread([this] { Attend(); });
    Lock lock(mutex_);
    changed_.wait(lock, [&] { return formed_ || verdict_; });
    return Check();
  }

  Result<std::vector<std::string>> Exchange(std::string_view topic, std::string mine) override {
    wire::Report report;
    report.mutable_contribution()->set_topic(topic);
    report.mutable_contribution()->set_value(std::move(mine));
    const std::string key(topic);

    Lock lock(mutex_);
    BeginWait(std::format("the exchange of '{}'", topic));
    Send(std::move(report));
    ++awaited_answers_;
    changed_.wait(lock, [&] { return exchanged_.contains(key) || verdict_; });
    --awaited_answers_;
    EndWait();
    const auto answer = exchanged_.lower_bound(key);
    if (answer != exchanged_.end() && answer->first == key) {
      return std::move(exchanged_.extract(answer).mapped());
    }
    return verdict_->status.ok() ? Failed("the job has ended") : verdict_->status;
  }

  // The verdict never changes once the flag is set.
  Status Check() override {
    activity_.NotePoll();
    if (has_verdict_) return verdict_->status;
    return is_call_aborted() ? Failed("another rank has aborted the call") : Status();
  }

  void BeginCall(uint64_t number) override { call_number_ = number; }
  bool is_call_aborted() const override {
    return call_number_ != 0 && call_number_ == aborted_call_;
  }

  void AbortCall() override {
    wire::Report report;
    report.set_aborted_call(call_number_);
    const Lock lock(mutex_);
    Send(std::move(report));
  }

  Status Diagnose(const Status& symptom) override {
    Lock lock(mutex_);
    // The echo of a rank's death comes with the news of it. That of a cut link may come well
    // before.
    if (!AwaitVerdict(lock, kDiagnosis)) {
      const Status status(StatusCode::kDeadline, symptom.message());
      Fail(lock, {.status = status.At(NameRank(hello_)), .is_loss = true});
    }
    return verdict_->status.ok() ? symptom : verdict_->status;
  }

  Verdict Leave(const Status& outcome) override {
    Lock lock(mutex_);
    if (outcome.ok() || outcome.code() == StatusCode::kDeadline) {
      BeginWait("the wait for the others to finish");
      ++awaited_answers_;
      wire::Report report;
      *report.mutable_finished() = ToWire({outcome});
      Send(std::move(report));
    } else {
      Fail(lock, {outcome});
    }
    changed_.wait(lock, [&] { return has_disconnected_; });
    return *verdict_;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  void Attend() {
    Lock lock(mutex_);
    began_ = Now();
    std::unique_ptr<CoordinatorServer> server;
    if (rank() == 0) {
      Result<std::unique_ptr<CoordinatorServer>> started =
          CoordinatorServer::Start(hello_, options_, transport_);
      if (started.ok()) {
        server = *std::move(started);
      } else {
        Conclude({started.status().At("cannot start the coordinator")});
      }
    }
    Connect(lock);
    SendHeartbeats(lock);
    Disconnect(lock);

    lock.unlock();
    const bool is_refusal = verdict_->status.code() == StatusCode::kBadInput;
    if (server && tick_) server->Linger(is_refusal && !formed_ ? kLingerForLatecomers : kLinger);
    if (!verdict_->status.ok()) options_.on_failure(*verdict_);
    server.reset();
    lock.lock();
    has_disconnected_ = true;
    changed_.notify_all();
  }

  // Returns with a slot or a verdict.
  void Connect(Lock& lock) {
    std::string obstacle = "it does not answer";
    const auto wait = [&](Seconds at_most, const auto& is_over) {
      for (const Time end = Now() + at_most; !verdict_ && !is_over() && Now() < end;) {
        changed_.wait_until(lock, std::min(end, Now() + kStopPoll));
        if (is_over()) return;
        const Status patience = CheckJoinDeadline(std::format(
            "rank 0, the coordinator at {} ({})", options_.place.coordinator.ToString(), obstacle));
        if (!patience.ok()) Conclude({patience});
      }
    };
    for (Seconds pause = kFirstPause; !verdict_; pause = std::min(2 * pause, kLongestPause)) {
      ending_.reset();
      lock.unlock();
      std::unique_ptr<CoordinatorCall> call =
          CoordinatorCall::Start(options_.place, transport_, *this);
      lock.lock();
      call_ = std::move(call);
      wire::Report report;
      *report.mutable_hello() = hello_;
      Send(std::move(report));

      wait(options_.deadlines.silence, [&] { return tick_ || ending_; });
      if (tick_) return;
      if (ending_ && ending_->code() == StatusCode::kBadInput) Conclude({*ending_});
      obstacle = ending_ ? ending_->message() : "it does not answer";
      Disconnect(lock);
      tick_.reset();
      wait(pause, [] { return false; });
    }
  }

  // Returns with a verdict.
  void SendHeartbeats(Lock& lock) {
    const Seconds silence = options_.deadlines.silence;
    const Seconds interval = BeatInterval(options_.deadlines, size());
    for (Time awake = Now(); !verdict_; awake = Now()) {
      wire::Report report;
      *report.mutable_beat() = activity_.Read(awaited_answers_ > 0);
      Send(std::move(report));
      if (!formed_ && !tick_->missing().empty()) {
        const std::vector<int> missing(tick_->missing().begin(), tick_->missing().end());
        if (const Status patience = CheckJoinDeadline(NameRanks(missing)); !patience.ok()) {
          Fail(lock, {patience});
        }
      }

      changed_.wait_for(lock, interval, [&] { return verdict_ || ending_; });
      if (const Seconds pause = Now() - awake; pause > silence) {
        Conclude(OwnPause(hello_, pause, activity_.Read(awaited_answers_ > 0)));
      } else if (ending_) {
        Conclude(Loss(0, tick_->name(), "its connection closed", tick_->progress()));
      } else if (Now() - heard_ > silence) {
        Conclude(Loss(0, tick_->name(), "it was silent for " + FormatDuration(silence),
                      tick_->progress()));
      }
    }
  }

  // While the job forms: whether to wait any longer for `missing`.
  Status CheckJoinDeadline(std::string_view missing) {
    INGOT_RETURN_IF_ERROR(options_.check_stop());
    const Seconds waited = Now() - began_;
    if (waited > options_.deadlines.connect) {
      return {StatusCode::kDeadline, std::format("the job did not form within {} ({}); missing: {}",
                                                 FormatDuration(options_.deadlines.connect),
                                                 Option("connect-timeout"), missing)};
    }
    if (waited > reminder_) {
      options_.note(std::format("rank {} is waiting for {}", rank(), missing));
      reminder_ = 2 * waited;
    }
    return {};
  }

  void Disconnect(Lock& lock) {
    std::unique_ptr<CoordinatorCall> call = std::move(call_);
    lock.unlock();
    call.reset();
    lock.lock();
  }

  void Heard(const wire::Notice& notice) override {
    const Lock lock(mutex_);
    heard_ = Now();
    if (notice.has_tick()) tick_ = notice.tick();
    if (notice.has_formed() && call_) coordinator_address_ = call_->PeerAddress();
    if (notice.has_formed()) formed_ = notice.formed();
    if (notice.has_note()) options_.note(notice.note());
    if (notice.has_verdict()) Conclude(FromWire(notice.verdict()));
    if (notice.aborted_call() > aborted_call_) aborted_call_ = notice.aborted_call();
    if (notice.has_come_back()) ending_.emplace(StatusCode::kDeadline, "it is starting again");
    if (notice.has_exchanged()) {
      const auto& values = notice.exchanged().values();
      exchanged_.emplace(notice.exchanged().topic(),
                         std::vector<std::string>(values.begin(), values.end()));
    }
    changed_.notify_all();
  }

  void Ended(const Status& why) override {
    const Lock lock(mutex_);
    if (!ending_) ending_ = why;
    changed_.notify_all();
  }

  void Send(wire::Report report) {
    if (call_ && !verdict_) call_->Send(std::move(report));
  }

  // Proposes a verdict. The coordinator may know of an earlier failure.
  void Fail(Lock& lock, const Verdict& verdict) {
    wire::Report report;
    *report.mutable_failed() = ToWire(verdict);
    Send(std::move(report));
    if (!AwaitVerdict(lock, kDiagnosis)) Conclude(verdict);
  }

  bool AwaitVerdict(Lock& lock, Seconds at_most) {
    return changed_.wait_for(lock, at_most, [&] { return verdict_.has_value(); });
  }

  void Conclude(const Verdict& verdict) {
    if (verdict_) return;
    verdict_ = verdict;
    // A heartbeat may be many steps old. A survivor stands where the lost rank left it.
    if (verdict.is_loss && verdict.rank >= 0 && verdict.rank != rank() && formed_) {
      verdict_->status = {verdict.status.code(),
                          std::format("{}; rank {} is {}", verdict.status.message(), rank(),
                                      Whereabouts(activity_.Read(false)))};
    }
    has_verdict_ = true;
    changed_.notify_all();
  }

  const MemberOptions options_;
  const Transport transport_;
  const wire::Hello hello_;
  Activity activity_;
  std::atomic<bool> has_verdict_ = false;
  std::atomic<uint64_t> call_number_ = 0;
  std::atomic<uint64_t> aborted_call_ = 0;  // The latest.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::unique_ptr<CoordinatorCall> call_;
  std::optional<Status> ending_;    // Why the call has ended.
  std::optional<wire::Tick> tick_;  // The last. The first confirms the slot.
  std::optional<wire::Formed> formed_;
  std::string coordinator_address_;  // Set with `formed_`.
  std::multimap<std::string, std::vector<std::string>> exchanged_;
  int awaited_answers_ = 0;
  std::optional<Verdict> verdict_;
  bool has_disconnected_ = false;
  Time began_;
  Time heard_;
  Seconds reminder_ = std::min(kFirstReminder, options_.deadlines.silence);

  std::jthread thread_;
};

}  // namespace

Result<std::unique_ptr<Member>> CreateGrpcMember(MemberOptions options) {
  INGOT_ASSIGN_OR_RETURN(Transport transport, Transport::Create(options.security));
  return std::make_unique<GrpcMember>(std::move(options), std::move(transport));
}

}  // namespace ingot::comm
