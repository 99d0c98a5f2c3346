#include "runtime/train/servers/crew.h"

#include <algorithm>
#include <random>
#include <ranges>
#include <utility>

#include "base/text/join.h"

namespace ingot::train::servers {
namespace {

Status TooSlow() {
  return {StatusCode::kDeadline, "it is alive, but --collective-timeout has passed"};
}

}  // namespace

Crew::Crew(const Options& options, Node& node, Shard& shard)
    : options_(options), node_(node), shard_(shard) {
  std::random_device entropy;
  welcome_.attempt = std::uniform_int_distribution<uint64_t>(1)(entropy);
}

Status Crew::Assemble(const std::optional<Status>& loss) {
  Patience patience(options_);
  for (std::string missing; !(missing = NameMissingServers()).empty();) {
    INGOT_RETURN_IF_ERROR(options_.check_stop());
    if (loss) missing += ", since the loss of " + loss->message();
    INGOT_RETURN_IF_ERROR(patience.Check(missing));
    INGOT_RETURN_IF_ERROR(Serve());
  }
  assembled_ = Now();
  return {};
}

Result<std::vector<Message>> Crew::AskServers(
    const std::function<Result<Message>(int server)>& request) {
  if (loss_) return *loss_;
  replies_.clear();
  for (const auto [server, line] : servers_) {
    INGOT_ASSIGN_OR_RETURN(const Message message, request(server));
    node_.Send(line, message);
  }
  INGOT_ASSIGN_OR_RETURN(const Message own, request(0));
  INGOT_ASSIGN_OR_RETURN(replies_[0], shard_.Answer(own));

  const Time deadline = Now() + options_.deadlines.collective;
  std::vector<Message> replies;
  for (int server = 0; server < std::ssize(options_.servers); ++server) {
    while (!replies_.contains(server)) {
      INGOT_RETURN_IF_ERROR(Now() < deadline ? Serve() : Lose(server, TooSlow()));
    }
    replies.push_back(std::move(replies_[server]));
  }
  return replies;
}

void Crew::BeginWork(const Tickets::Plan& plan, uint64_t seed) {
  tickets_.emplace(plan);
  if (plan.done == 0) quorum_ = options_.first_workers;
  welcome_.seed = seed;
  for (const auto& [line, peer] : peers_) {
    if (peer.hello.from == kWorker) node_.Send(line, {welcome_});
  }
}

Result<std::optional<Crew::Step>> Crew::AwaitStep() {
  for (Patience patience(options_); tickets_->FindComplete() == nullptr;) {
    INGOT_RETURN_IF_ERROR(refusal_);
    if (!options_.check_stop().ok()) return std::optional<Step>();
    if (const int64_t present = workers(); present >= quorum_) {
      patience = Patience(options_);
    } else {
      INGOT_RETURN_IF_ERROR(patience.Check(
          quorum_ == 1 ? "a worker"
                       : std::format("{} workers (--workers), with {} here", quorum_, present)));
    }
    ReleaseStuckWorkers();
    INGOT_RETURN_IF_ERROR(Serve());
  }
  const Tickets::Step& complete = *tickets_->FindComplete();
  Step step = {.epoch = complete.parts.front().ticket.start.epoch, .next = complete.next};
  for (const Tickets::Step::Part& part : complete.parts) {
    step.serials.push_back(part.ticket.serial);
    step.reports.push_back(std::move(reports_.extract(part.ticket.serial).mapped()));
  }
  return step;
}

void Crew::Advance() {
  tickets_->Advance();
  IssueTickets();
}

int64_t Crew::workers() const {
  return std::ranges::count_if(peers_, [](const auto& entry) {
    return entry.second.hello.from == kWorker && entry.second.is_ready;
  });
}

void Crew::Dismiss(const Verdict& verdict) {
  std::vector<LineId> lines;
  for (const auto& [line, peer] : peers_) lines.push_back(line);
  // The job may end sooner than a worker's pause between two tries to join it.
  const Time stay_until = verdict.is_loss ? Time() : assembled_.value_or(Now()) + 2 * kLongestPause;
  node_.Conclude(verdict, lines, stay_until);
}

Status Crew::Serve() {
  const std::optional<Event> event = node_.Poll();
  if (!event) return {};
  const auto& [line, message] = *event;
  if (const auto known = peers_.find(line); known != peers_.end()) {
    Peer& peer = known->second;
    INGOT_RETURN_IF_ERROR(peer.hello.from == kWorker ? HearWorker(line, peer, message)
                                                     : HearServer(peer, message));
    IssueTickets();
  } else if (const Hello* hello = message.ok() ? message->As<Hello>() : nullptr) {
    Admit(line, *hello);
  } else {
    node_.HangUp(line);
  }
  return {};
}

void Crew::Admit(LineId line, const Hello& hello) {
  Status refusal = node_.CheckHello(hello);
  if (const auto holder = servers_.find(hello.from); refusal.ok() && holder != servers_.end()) {
    // It may be the replacement of one whose loss has yet to show, and it will try again.
    if (!node_.IsLively(holder->second)) return node_.HangUp(line);
    refusal = BadInput("{} is a duplicate: the job already has {}", NameSender(hello),
                       NameSender(peers_.at(holder->second).hello));
  }
  if (!refusal.ok()) {
    options_.note(std::format("refused {}", NameSender(hello)));
    return node_.Send(line, {Verdict{refusal}});
  }
  peers_[line] = {hello};
  if (hello.from != kWorker) servers_[hello.from] = line;
  if (hello.from != kWorker || tickets_) node_.Send(line, {welcome_});
}

Status Crew::HearServer(Peer& server, const Result<Message>& message) {
  const int index = server.hello.from;
  if (!message.ok()) {
    peers_.erase(servers_.extract(index).mapped());
    // Until all are there, no server has anything that another could not.
    return assembled_ ? Lose(index, message.status()) : Status();
  }
  if (message->As<Ready>() != nullptr) server.is_ready = true;
  if (message->As<Reply>() != nullptr) replies_[index] = *message;
  return {};
}

Status Crew::HearWorker(LineId line, Peer& worker, const Result<Message>& message) {
  if (!message.ok()) {
    Release(line, message.status());
  } else if (message->As<Ready>() != nullptr && tickets_) {
    worker.is_ready = true;
    options_.note(
        std::format("{} has joined, which makes {}", NameSender(worker.hello), workers()));
  } else if (worker.ticket && shard_.IsForWorkers(*message)) {
    INGOT_ASSIGN_OR_RETURN(const Message reply, shard_.Answer(*message));
    node_.Send(line, reply);
  } else if (const auto* report = message->As<Report>(); worker.ticket && report != nullptr) {
    reports_[worker.ticket->serial] = *report;
    tickets_->Redeem(*std::exchange(worker.ticket, {}));
  } else if (const auto* verdict = message->As<Verdict>(); worker.ticket && verdict != nullptr) {
    if (refusal_.ok())
      refusal_ = BadInput("{}: {}", NameSender(worker.hello), verdict->status.message());
  } else {
    Release(line, Failed("it sent a message out of turn"));
  }
  return {};
}

void Crew::Release(LineId worker, const Status& why) {
  node_.HangUp(worker);
  const Peer peer = std::move(peers_.extract(worker).mapped());
  if (peer.ticket) tickets_->Revoke(*peer.ticket);
  if (!peer.is_ready) return;
  options_.note(std::format("{} has left, which makes {}: {}", NameSender(peer.hello), workers(),
                            why.message()));
}

void Crew::ReleaseStuckWorkers() {
  const Time limit = Now() - options_.deadlines.collective;
  const auto stuck = std::ranges::find_if(peers_, [&](const auto& entry) {
    return entry.second.ticket && entry.second.issued < limit;
  });
  if (stuck == peers_.end()) return;
  Release(stuck->first, TooSlow());
  IssueTickets();
}

void Crew::IssueTickets() {
  const int64_t present = workers();
  if (present < quorum_) return;
  quorum_ = 1;
  for (auto& [line, peer] : peers_) {
    if (peer.hello.from != kWorker || !peer.is_ready || peer.ticket) continue;
    peer.ticket = tickets_->Issue(present);
    if (!peer.ticket) return;
    peer.issued = Now();
    node_.Send(line, {*peer.ticket});
  }
}

Status Crew::Lose(int server, const Status& why) {
  loss_.emplace(StatusCode::kDeadline, why.At(node_.NameServer(server)).message());
  return *loss_;
}

std::string Crew::NameMissingServers() const {
  std::vector<std::string> names;
  for (int server = 1; server < std::ssize(options_.servers); ++server) {
    if (servers_.contains(server) && peers_.at(servers_.at(server)).is_ready) continue;
    names.push_back(node_.NameServer(server));
  }
  return Join(names, ", ");
}

}  // namespace ingot::train::servers
