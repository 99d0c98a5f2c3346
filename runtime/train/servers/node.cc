#include "runtime/train/servers/node.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <thread>
#include <utility>

#include "base/text/join.h"
#include "base/version.h"
#include "runtime/comm/control/loader.h"
#include "runtime/train/facts.h"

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
  std::vector<std::string> lines;
  for (const auto& [name, value] : theirs) {
    const std::string& expected = own.try_emplace(name, "not given").first->second;
    if (value != expected)
      lines.push_back(std::format("{}: {} in the job, {} here", name, expected, value));
  }
  return lines;
}

}  // namespace

Status Patience::Check(std::string_view missing) {
  const Seconds waited = Now() - began_;
  if (waited > options_->deadlines.connect) {
    return {StatusCode::kDeadline,
            std::format("gave up after {} (--connect-timeout) of waiting for {}",
                        FormatDuration(options_->deadlines.connect), missing)};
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
  node.settings_ = {{"Ingot's version", std::string(kVersion)},
                    {"the digest of the bundle and --weights", bundle.digest().Hex()},
                    {"the number of --servers", std::to_string(options.servers.size())},
                    {"--staleness", std::to_string(options.staleness)},
                    // It sets the pace of the heartbeats, by which the other side judges.
                    {"--timeout", FormatDuration(options.deadlines.silence)}};
  INGOT_ASSIGN_OR_RETURN(node.switchboard_,
                         module->create_switchboard(options.security, options.deadlines.silence));
  if (index != kWorker) {
    INGOT_RETURN_IF_ERROR(
        node.switchboard_->Listen(options.servers[index]).At(std::format("server {}", index)));
  }
  return node;
}

Status Node::AddWorkSettings(const Bundle& bundle, const Job& job, const data::BatchOptions& feed) {
  INGOT_ASSIGN_OR_RETURN(work_settings_, OrderFacts(feed));
  work_settings_.merge(SettingsFacts(bundle, job, feed));
  if (job.seed) work_settings_["--seed"] = std::to_string(*job.seed);
  return {};
}

std::string Node::NameServer(int index) const {
  return std::format("server {} ({})", index, options_->servers[index].ToString());
}

std::optional<Event> Node::Poll() {
  const std::optional<comm::Arrival> arrival = switchboard_->Next(kPoll);
  if (!arrival) return std::nullopt;
  if (!arrival->letter.ok()) return Event{arrival->line, arrival->letter.status()};
  Event event = {arrival->line, Decode(*arrival->letter)};
  if (!event.message.ok()) HangUp(event.line);
  return event;
}

LineId Node::Greet(int server, uint64_t attempt) {
  Hello hello = {index_, server, NameThisProcess(), settings_, attempt};
  if (server == 0) hello.settings.insert(work_settings_.begin(), work_settings_.end());
  const LineId line = switchboard_->Dial(options_->servers[server]);
  Send(line, {hello});
  return line;
}

Status Node::CheckHello(const Hello& hello) const {
  if (hello.to != index_) {
    return BadInput(
        "{} answers in the place of server {}; give all processes the same --servers, in the same "
        "order",
        NameServer(index_), hello.to);
  }
  Settings own = settings_;
  if (hello.from == kWorker) own.insert(work_settings_.begin(), work_settings_.end());
  if (const auto lines = Disagreements(own, hello.settings); !lines.empty()) {
    return BadInput("{} refuses {}, which disagrees with it:\n  {}", NameServer(index_),
                    NameSender(hello), Join(lines, "\n  "));
  }
  const bool is_other_server = hello.from > 0 && hello.from < std::ssize(options_->servers);
  if (hello.from == kWorker || (index_ == 0 && is_other_server)) return {};
  return BadInput("{} has no place for {}", NameServer(index_), NameSender(hello));
}

Status Node::Persist(const std::function<Verdict(const Entrance&)>& attempt) {
  Patience patience(*options_);
  std::optional<std::string> obstacle;  // What ended the last try.
  bool has_joined = false;
  const Entrance entrance = {
      .wait =
          [&](int server) {
            INGOT_RETURN_IF_ERROR(options_->check_stop());
            return patience.Check(obstacle.value_or(NameServer(server) + " to admit this process"));
          },
      .joined = [&] { has_joined = true; }};
  for (Seconds pause = kFirstPause;; pause = std::min(2 * pause, kLongestPause)) {
    const Verdict verdict = attempt(entrance);
    if (!verdict.is_loss) return verdict.status;
    obstacle = verdict.status.message();
    if (std::exchange(has_joined, false)) {
      options_->note(std::format("lost {}; trying again", *obstacle));
      patience = Patience(*options_);
      pause = kFirstPause;
    }
    INGOT_RETURN_IF_ERROR(entrance.wait(0));
    std::this_thread::sleep_for(pause);
  }
}

Verdict Node::Loss(int server, const Status& why) const {
  return {why.At(NameServer(server)), /*is_loss=*/why.code() == StatusCode::kDeadline};
}

void Node::Conclude(const Verdict& verdict, std::span<const LineId> lines, Time stay_until) {
  std::set<LineId> open(lines.begin(), lines.end());
  for (const LineId line : open) Send(line, {verdict});
  for (const Time end = std::max(Now(), stay_until) + kParting;
       (!open.empty() || Now() < stay_until) && Now() < end;) {
    const std::optional<Event> event = Poll();
    if (!event) continue;
    if (!event->message.ok()) {
      open.erase(event->line);
    } else if (open.insert(event->line).second) {
      Send(event->line, {verdict});
    }
  }
  for (const LineId line : open) HangUp(line);
}

std::string NameSender(const Hello& hello) {
  if (hello.from == kWorker) return std::format("a worker ({})", hello.process);
  return std::format("server {} ({})", hello.from, hello.process);
}

}  // namespace ingot::train::servers
