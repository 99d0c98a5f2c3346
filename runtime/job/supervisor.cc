#include "runtime/job/supervisor.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "runtime/comm/control/reserved_port.h"
#include "runtime/job/launch/token.h"

namespace ingot::job {
namespace {

using namespace std::chrono_literals;
using comm::Verdict;

constexpr Seconds kPoll = 10ms;
constexpr Seconds kDying = 250ms;
// The coordinator knows in which step and collective a rank was lost, so it gets the first word.
constexpr Seconds kDeference = 1s;

}  // namespace

bool Supervisor::LocalRank::has_succeeded() const {
  return state.exit && state.exit->signal == 0 && state.exit->code == 0;
}

std::optional<std::string> Supervisor::LocalRank::death() const {
  if (!state.has_ended || has_succeeded() || failure) return std::nullopt;
  return state.exit ? state.exit->Describe() : "has ended";
}

Result<Supervisor> Supervisor::StartAll(RankProgram program, int ranks, const Options& options) {
  INGOT_ASSIGN_OR_RETURN(comm::ReservedPort port, comm::ReservedPort::OnLoopback());
  Supervisor supervisor(options.deadlines);
  supervisor.port_ = std::move(port.holder);
  Variables& variables = program.variables;
  variables["WORLD_SIZE"] = variables["LOCAL_WORLD_SIZE"] = std::to_string(ranks);
  // A new token also keeps out any rank of an earlier attempt that is stuck in the kernel.
  variables["INGOT_JOB_TOKEN"] = RandomToken();
  variables["INGOT_COORDINATOR"] = options.coordinator.value_or(port.address).ToString();
  for (int rank = 0; rank < ranks; ++rank) {
    variables["RANK"] = std::to_string(rank);
    INGOT_RETURN_IF_ERROR(supervisor.Start(program, rank));
  }
  return supervisor;
}

Result<Supervisor> Supervisor::StartOne(RankProgram program, int rank, const Options& options) {
  Supervisor supervisor(options.deadlines);
  INGOT_RETURN_IF_ERROR(supervisor.Start(std::move(program), rank));
  return supervisor;
}

Status Supervisor::Start(RankProgram program, int number) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return Failed("cannot create a socket pair: {}", std::strerror(errno));
  }
  FileDescriptor ours(ends[0]);
  const FileDescriptor theirs(ends[1]);
  const timeval timeout = {.tv_sec = static_cast<time_t>(deadlines_.silence.count()) + 1};
  setsockopt(ours.get(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout));
  program.descriptors.insert(program.descriptors.begin() + kSupervisorSocket, theirs.get());
  program.variables[kSupervisorVariable] = std::to_string(getpid());
  INGOT_ASSIGN_OR_RETURN(
      GuestProcess process,
      GuestProcess::Spawn(program.command, program.descriptors, program.variables));
  ranks_.push_back({number, std::move(process), std::move(ours)});
  return {};
}

void Supervisor::Wait(Seconds at_most) {
  std::vector<pollfd> sockets;
  for (const LocalRank& rank : ranks_) {
    if (!rank.has_hung_up) sockets.push_back({rank.socket.get(), POLLIN});
  }
  poll(sockets.data(), sockets.size(), static_cast<int>(at_most / 1ms));
  for (LocalRank& rank : ranks_) Update(rank);
}

void Supervisor::Update(LocalRank& rank) {
  // The state comes first, so that the last words of a rank that has ended are read below.
  if (!rank.state.has_ended) rank.state = rank.process.Probe();
  if (!rank.state.is_suspended) rank.suspended_since.reset();
  if (rank.state.is_suspended && !rank.suspended_since) rank.suspended_since = Clock::now();
  while (!rank.has_hung_up) {
    const std::optional<std::string> packet = ReceivePacket(rank.socket.get());
    if (!packet) return;
    const auto [kind, body] = Unpack<ReportKind>(*packet);
    if (packet->empty()) {
      rank.has_hung_up = true;
    } else if (kind == ReportKind::kFailure) {
      rank.failure = UnpackVerdict(body);
    } else if (kind == ReportKind::kWillSave) {
      rank.will_save = true;
    } else {
      reports_.push_back({rank.number, kind, std::string(body)});
    }
  }
}

std::optional<Verdict> Supervisor::Outcome() {
  if (ranks_.front().has_succeeded()) return Verdict();
  // All ranks that hear a verdict report the same, so the first will do.
  for (const LocalRank& rank : ranks_) {
    if (rank.failure) return WithCauseOfDeath(AwaitLastSave(*rank.failure).value_or(*rank.failure));
  }
  if (!loss_) {
    loss_ = FindLoss();
    lost_at_ = Clock::now();
  }
  if (!loss_ || Clock::now() - lost_at_ <= kDeference) return std::nullopt;
  const std::optional<Verdict> saved = AwaitLastSave(*loss_);
  return saved ? WithCauseOfDeath(*saved) : *loss_;
}

// The coordinator cannot see a rank that has not joined yet, and nobody sees it before it listens.
std::optional<Verdict> Supervisor::FindLoss() const {
  for (const LocalRank& rank : ranks_) {
    std::optional<std::string> fate = rank.death();
    if (rank.suspended_since && Clock::now() - *rank.suspended_since > deadlines_.silence) {
      fate = "was suspended for " + FormatDuration(deadlines_.silence);
    }
    if (!fate) continue;
    const std::string message =
        std::format("rank {} (pid {}) was lost: it {}", rank.number, rank.process.id(), *fate);
    return Verdict{{StatusCode::kDeadline, message}, rank.number, /*is_loss=*/true};
  }
  return std::nullopt;
}

// Gives the report of the rank that saves, which is the one that says where.
std::optional<Verdict> Supervisor::AwaitLastSave(const Verdict& failure) {
  const LocalRank* saver = Find(SavingRank(failure));
  if (saver == nullptr) return std::nullopt;
  const auto deadline = Clock::now() + deadlines_.collective;
  while (saver->will_save && saver->is_running() && Clock::now() < deadline) Wait(kPoll);
  return saver->failure;
}

// Only the parent learns how a process died, and a little after its connections have closed.
Verdict Supervisor::WithCauseOfDeath(Verdict failure) {
  const LocalRank* lost = failure.is_loss ? Find(failure.rank) : nullptr;
  if (lost == nullptr) return failure;
  for (const auto end = Clock::now() + kDying; lost->is_running() && Clock::now() < end;)
    Wait(kPoll);
  if (const std::optional<std::string> death = lost->death()) {
    failure.status = {failure.status.code(), std::format("{}; rank {} {}", failure.status.message(),
                                                         failure.rank, *death)};
  }
  return failure;
}

bool Supervisor::HasRankKilledBy(int signal) const {
  return std::ranges::any_of(ranks_, [&](const LocalRank& rank) {
    return rank.state.exit && rank.state.exit->signal == signal;
  });
}

const Supervisor::LocalRank* Supervisor::Find(int number) const {
  const auto rank = std::ranges::find(ranks_, number, &LocalRank::number);
  return rank != ranks_.end() ? &*rank : nullptr;
}

pid_t Supervisor::ProcessOf(int rank) const {
  return Find(rank) != nullptr ? Find(rank)->process.id() : 0;
}

void Supervisor::Send(std::string_view packet) const {
  for (const LocalRank& rank : ranks_) {
    // A rank that has missed a packet is out of step for good.
    if (!SendPacket(rank.socket.get(), packet)) rank.process.Kill();
  }
}

void Supervisor::HangUp() const {
  for (const LocalRank& rank : ranks_) shutdown(rank.socket.get(), SHUT_WR);
}

void Supervisor::Signal(int number) const {
  for (const LocalRank& rank : ranks_) rank.process.Signal(number);
}

// All at once, so that none has the time to miss another.
void Supervisor::Kill() const {
  for (const LocalRank& rank : ranks_) rank.process.Kill();
}

}  // namespace ingot::job
