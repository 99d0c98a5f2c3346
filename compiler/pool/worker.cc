// Tells apart the ways in which an attempt can end.

#include "compiler/pool/worker.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <format>
#include <fstream>
#include <utility>

#include "base/option.h"

namespace ingot {
namespace {

constexpr size_t kOutputKept = 4096;

// A longer gap between two checks means that the parent was itself suspended, as by Ctrl-Z, and
// could not take the worker's reply. That is not held against the worker.
constexpr Seconds kLongestChargedGap(1);

// How many processes the kernel has killed for lack of memory, on the host or in any cgroup.
uint64_t OutOfMemoryKills() {
  std::ifstream counters("/proc/vmstat");
  std::string name;
  for (uint64_t count = 0; counters >> name >> count;) {
    if (name == "oom_kill") return count;
  }
  return 0;
}

}  // namespace

Result<std::unique_ptr<Worker>> Worker::Start(const std::vector<std::string>& command) {
  INGOT_ASSIGN_OR_RETURN(SocketPair channel, SocketPair::Create());
  INGOT_ASSIGN_OR_RETURN(SocketPair output, SocketPair::Create());
  std::vector<int> descriptors(kWorkerChannelDescriptor + 1, -1);
  descriptors[STDOUT_FILENO] = descriptors[STDERR_FILENO] = output.theirs.get();
  descriptors[kWorkerChannelDescriptor] = channel.theirs.get();
  INGOT_ASSIGN_OR_RETURN(ChildProcess process, ChildProcess::Spawn(command, descriptors));
  return std::make_unique<Worker>(std::move(process), std::move(channel.ours),
                                  std::move(output.ours));
}

Worker::Worker(ChildProcess process, FileDescriptor channel, FileDescriptor output)
    : process_(std::move(process)), channel_(std::move(channel)), output_(std::move(output)) {}

void Worker::Begin(std::string_view request) {
  last_output_.clear();
  time_ = {};
  checked_at_ = Clock::now();
  out_of_memory_kills_before_ = OutOfMemoryKills();
  channel_.Send(Message::Kind::kRequest, request);
}

std::optional<JobOutcome> Worker::Check(const JobLimits& limits) {
  SampleTimeAndMemory();
  // A death is asked of the kernel, not read from the sockets, which a child of the worker may
  // hold open. It is asked first, so that all that a dead worker wrote is read below.
  const std::optional<ExitStatus> ended = process_.Ended();
  std::optional<Message> reply = ReceiveReply();
  CollectOutput();

  if (reply && reply->kind == Message::Kind::kResult) {
    return JobOutcome{.result = std::move(reply->body), .failure = std::nullopt, .time = time_};
  }
  if (reply) return Fail(JobFailure::Cause::kError, std::move(reply->body));
  if (ended) return ExplainDeath(*ended);
  if (memory_ > limits.memory) {
    Kill();
    return Fail(
        JobFailure::Cause::kMemory,
        std::format("the worker used {} of memory, over the cap of {} ({})", FormatSize(memory_),
                    FormatSize(limits.memory), Option("kernel-memory")));
  }
  if (time_ > limits.deadline) {
    Kill();
    return Fail(JobFailure::Cause::kDeadline,
                std::format("the worker missed the deadline of {} ({})",
                            FormatDuration(limits.deadline), Option("kernel-timeout")));
  }
  return std::nullopt;
}

std::array<pollfd, 2> Worker::Interests() const {
  return {channel_.Interest(), pollfd{.fd = output_.get(), .events = POLLIN, .revents = 0}};
}

void Worker::Kill() {
  process_.Kill();
  killed_ = true;
}

std::optional<Message> Worker::ReceiveReply() {
  std::optional<Message> message = channel_.Receive();
  if (!message || message->kind != Message::Kind::kReady) return message;
  // Starting up has had a deadline of its own, and is not part of the first job's time.
  ready_ = true;
  time_ = {};
  return channel_.Receive();
}

void Worker::CollectOutput() {
  // More than a socket holds, yet bounded: endless printing must not hold up the pool.
  constexpr int kMostReads = 256;
  std::array<char, kOutputKept> buffer;
  for (int reads = 0; reads < kMostReads; ++reads) {
    const ssize_t size = recv(output_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (size == 0) output_ = FileDescriptor();
    if (size <= 0) return;
    last_output_.append(buffer.data(), size);
    last_output_.erase(0, last_output_.size() - std::min(last_output_.size(), kOutputKept));
  }
}

void Worker::SampleTimeAndMemory() {
  const Clock::time_point now = Clock::now();
  time_ += std::min<Seconds>(now - std::exchange(checked_at_, now), kLongestChargedGap);
  if (ready_ && now - memory_sampled_at_ >= kCheckInterval) {
    memory_ = process_.PrivateMemory();
    memory_sampled_at_ = now;
  }
}

JobOutcome Worker::Fail(JobFailure::Cause cause, std::string detail) const {
  JobFailure failure{.cause = cause, .detail = std::move(detail), .last_output = last_output_};
  return {.result = {}, .failure = std::move(failure), .time = time_};
}

JobOutcome Worker::ExplainDeath(const ExitStatus& status) const {
  if (status.signal == SIGKILL && OutOfMemoryKills() > out_of_memory_kills_before_) {
    return Fail(JobFailure::Cause::kMemory, "the system ran out of memory and killed the worker");
  }
  return Fail(status.signal != 0 ? JobFailure::Cause::kSignal : JobFailure::Cause::kError,
              "the worker " + status.Describe());
}

}  // namespace ingot
