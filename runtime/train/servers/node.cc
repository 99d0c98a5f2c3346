#include "runtime/train/servers/node.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <thread>
#include <utility>

#include "base/option.h"
#include "base/text/join.h"
#include "base/version.h"
#include "runtime/comm/control/loader.h"
#include "runtime/train/loop/facts.h"

namespace ingot::train::servers {
namespace {

using namespace std::chrono_literals;

constexpr Seconds kPoll = 50ms;
constexpr Seconds kFirstPause = 10ms;
constexpr Seconds kParting = 1s;

std::string NameThisProcess() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return std::format("{}, pid {}", host.data(), getpid());
}

std::vector<std::string> Disagreements(Settings own, Settings theirs) {
  for (const auto& [name, value] : own) theirs.try_emplace(name, "not given");
  std::vector<std::string> differences;
  for (const auto& [name, value] : theirs) {
    const std::string& expected = own.try_emplace(name, "not given").first->second;
    if (value != expected)
      differences.push_back(std::format("{}: {} in the job, {} here", name, expected, value));
  }
  return differences;
}

}  // namespace

Status JoinDeadline::Check(std::string_view missing) {
  const Seconds waited = Now() - began_;
  if (waited > options_->deadlines.connect) {
    return {StatusCode::kDeadline, std::format("gave up after {} ({}) of waiting for {}",
                                               FormatDuration(options_->deadlines.connect),
                                               Option("connect-timeout"), missing)};
  }
  if (waited > reminder_) {
    options_->note(std::format("waiting for {}", missing));
    reminder_ = 2 * waited;
  }
  return {};
}

Result<Node> Node::Open(const Options& options, int index, const Bundle& bundle) {
  INGOT_ASSIGN_OR_RETURN(const comm::GrpcModule* module, comm::LoadGrpcModule());
  Node node(options, index);
  node.settings_ = {
      {"Ingot's version", std::string(kVersion)},
      {std::format("the digest of the bundle and {}", Option("weights")), bundle.digest().Hex()},
      {std::format("the number of {}", Option("servers")), std::to_string(options.servers.size())},
      {INGOT_OPTION("staleness"), std::to_string(options.staleness)},
      // It sets the pace of the heartbeats, by which the other side judges.
      {INGOT_OPTION("timeout"), FormatDuration(options.deadlines.silence)}};
  INGOT_ASSIGN_OR_RETURN(node.messenger_,
                         module->create_messenger(options.security, options.deadlines.silence));
  if (index != kWorker) {
    INGOT_RETURN_IF_ERROR(
        node.messenger_->Listen(options.servers[index]).At(std::format("server {}", index)));
  }
  return node;
}

Status Node::AddWorkSettings(const Bundle& bundle, const Job& job, const data::BatchOptions& feed) {
  INGOT_ASSIGN_OR_RETURN(work_settings_, OrderFacts(feed));
  work_settings_.merge(SettingsFacts(bundle, job, feed));
  work_settings_ = WithFactNames(work_settings_);
  if (job.seed) work_settings_[INGOT_OPTION("seed")] = std::to_string(*job.seed);
  return {};
}

std::string Node::NameServer(int index) const {
  return std::format("server {} ({})", index, options_->servers[index].ToString());
}

std::optional<Event> Node::Poll() {
  const std::optional<comm::Received> received = messenger_->Next(kPoll);
  if (!received) return std::nullopt;
  if (!received->message.ok()) return Event{received->connection, received->message.status()};
  Event event = {received->connection, Decode(*received->message)};
  if (!event.message.ok()) Disconnect(event.connection);
  return event;
}

ConnectionId Node::Greet(int server, uint64_t attempt) {
  Hello hello = {index_, server, NameThisProcess(), settings_, attempt};
  if (server == 0) hello.settings.insert(work_settings_.begin(), work_settings_.end());
  const ConnectionId connection = messenger_->Connect(options_->servers[server]);
  Send(connection, {hello});
  return connection;
}

Status Node::CheckHello(const Hello& hello) const {
  if (hello.to != index_) {
    return BadInput(
        "{} answers in the place of server {}; give all processes the same {}, in the same order",
        NameServer(index_), hello.to, Option("servers"));
  }
  Settings own = settings_;
  if (hello.from == kWorker) own.insert(work_settings_.begin(), work_settings_.end());
  if (const auto differences = Disagreements(own, hello.settings); !differences.empty()) {
    return BadInput("{} refuses {}, which disagrees with it:\n  {}", NameServer(index_),
                    NameSender(hello), Join(differences, "\n  "));
  }
  const bool is_other_server = hello.from > 0 && hello.from < std::ssize(options_->servers);
  if (hello.from == kWorker || (index_ == 0 && is_other_server)) return {};
  return BadInput("{} has no place for {}", NameServer(index_), NameSender(hello));
}

Status Node::RetryAfterLoss(const std::function<Verdict(const JoinHooks&)>& attempt) {
  JoinDeadline deadline(*options_);
  std::optional<std::string> obstacle;  // What ended the last try.
  bool has_joined = false;
  const JoinHooks hooks = {
      .wait =
          [&](int server) {
            INGOT_RETURN_IF_ERROR(options_->check_stop());
            return deadline.Check(obstacle.value_or(NameServer(server) + " to admit this process"));
          },
      .joined = [&] { has_joined = true; }};
  for (Seconds pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    const Verdict verdict = attempt(hooks);
    if (!verdict.is_loss) return verdict.status;
    obstacle = verdict.status.message();
    if (std::exchange(has_joined, false)) {
      options_->note(std::format("lost {}; trying again", *obstacle));
      deadline = JoinDeadline(*options_);
      pause = kFirstPause;
    }
    INGOT_RETURN_IF_ERROR(hooks.wait(0));
    std::this_thread::sleep_for(pause);
  }
}

Verdict Node::Loss(int server, const Status& why) const {
  return {why.At(NameServer(server)), /*is_loss=*/why.code() == StatusCode::kDeadline};
}

void Node::Conclude(const Verdict& verdict, std::span<const ConnectionId> connections,
                    Time stay_until) {
  std::set<ConnectionId> open(connections.begin(), connections.end());
  for (const ConnectionId connection : open) Send(connection, {verdict});
  for (const Time end = std::max(Now(), stay_until) + kParting;
       (!open.empty() || Now() < stay_until) && Now() < end;) {
    const std::optional<Event> event = Poll();
    if (!event) continue;
    if (!event->message.ok()) {
      open.erase(event->connection);
    } else if (open.insert(event->connection).second) {
      Send(event->connection, {verdict});
    }
  }
  for (const ConnectionId connection : open) Disconnect(connection);
}

std::string NameSender(const Hello& hello) {
  if (hello.from == kWorker) return std::format("a worker ({})", hello.process);
  return std::format("server {} ({})", hello.from, hello.process);
}

}  // namespace ingot::train::servers
