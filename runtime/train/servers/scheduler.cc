#include "runtime/train/servers/scheduler.h"

#include <algorithm>
#include <random>
#include <ranges>
#include <utility>

#include "base/option.h"
#include "base/text/join.h"

namespace ingot::train::servers {
namespace {

Status TooSlow() {
  return {StatusCode::kDeadline,
          std::format("it is alive, but {} has passed", Option("collective-timeout"))};
}

}  // namespace

Scheduler::Scheduler(const Options& options, Node& node, Shard& shard)
    : options_(options), node_(node), shard_(shard) {
  std::random_device entropy;
  welcome_.attempt = std::uniform_int_distribution<uint64_t>(1)(entropy);
}

Status Scheduler::Assemble(const std::optional<Status>& loss) {
  JoinDeadline deadline(options_);
  for (std::string missing; !(missing = NameMissingServers()).empty();) {
    INGOT_RETURN_IF_ERROR(options_.check_stop());
    if (loss) missing += ", since the loss of " + loss->message();
    INGOT_RETURN_IF_ERROR(deadline.Check(missing));
    INGOT_RETURN_IF_ERROR(Serve());
  }
  assembled_ = Now();
  return {};
}

Result<std::vector<Message>> Scheduler::AskServers(
    const std::function<Result<Message>(int server)>& request) {
  if (loss_) return *loss_;
  replies_.clear();
  for (const auto [server, connection] : servers_) {
    INGOT_ASSIGN_OR_RETURN(const Message message, request(server));
    node_.Send(connection, message);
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

void Scheduler::BeginWork(const WorkQueue::Plan& plan, uint64_t seed) {
  queue_.emplace(plan);
  if (plan.done == 0) quorum_ = options_.first_workers;
  welcome_.seed = seed;
  for (const auto& [connection, peer] : peers_) {
    if (peer.hello.from == kWorker) node_.Send(connection, {welcome_});
  }
}

Result<std::optional<Scheduler::Step>> Scheduler::AwaitStep() {
  for (JoinDeadline deadline(options_); queue_->FindComplete() == nullptr;) {
    INGOT_RETURN_IF_ERROR(refusal_);
    if (!options_.check_stop().ok()) return std::optional<Step>();
    if (const int64_t present = workers(); present >= quorum_) {
      deadline = JoinDeadline(options_);
    } else {
      INGOT_RETURN_IF_ERROR(deadline.Check(
          quorum_ == 1
              ? "a worker"
              : std::format("{} workers ({}), with {} here", quorum_, Option("workers"), present)));
    }
    ReleaseStuckWorkers();
    INGOT_RETURN_IF_ERROR(Serve());
  }
  const WorkQueue::Step& complete = *queue_->FindComplete();
  Step step = {.epoch = complete.parts.front().item.start.epoch, .next = complete.next};
  for (const WorkQueue::Step::Part& part : complete.parts) {
    step.serials.push_back(part.item.serial);
    step.reports.push_back(std::move(reports_.extract(part.item.serial).mapped()));
  }
  return step;
}

void Scheduler::Advance() {
  queue_->Advance();
  AssignWork();
}

int64_t Scheduler::workers() const {
  return std::ranges::count_if(peers_, [](const auto& entry) {
    return entry.second.hello.from == kWorker && entry.second.is_ready;
  });
}

void Scheduler::Finish(const Verdict& verdict) {
  std::vector<ConnectionId> connections;
  for (const auto& [connection, peer] : peers_) connections.push_back(connection);
  // The job may end sooner than a worker's pause between two tries to join it.
  const Time stay_until = verdict.is_loss ? Time() : assembled_.value_or(Now()) + 2 * kLongestPause;
  node_.Conclude(verdict, connections, stay_until);
}

Status Scheduler::Serve() {
  const std::optional<Event> event = node_.Poll();
  if (!event) return {};
  const auto& [connection, message] = *event;
  if (const auto known = peers_.find(connection); known != peers_.end()) {
    Peer& peer = known->second;
    INGOT_RETURN_IF_ERROR(peer.hello.from == kWorker ? HearWorker(connection, peer, message)
                                                     : HearServer(peer, message));
    AssignWork();
  } else if (const Hello* hello = message.ok() ? message->As<Hello>() : nullptr) {
    Admit(connection, *hello);
  } else {
    node_.Disconnect(connection);
  }
  return {};
}

void Scheduler::Admit(ConnectionId connection, const Hello& hello) {
  Status refusal = node_.CheckHello(hello);
  if (const auto holder = servers_.find(hello.from); refusal.ok() && holder != servers_.end()) {
    // It may be the replacement of one whose loss has yet to show, and it will try again.
    if (!node_.IsResponsive(holder->second)) return node_.Disconnect(connection);
    refusal = BadInput("{} is a duplicate: the job already has {}", NameSender(hello),
                       NameSender(peers_.at(holder->second).hello));
  }
  if (!refusal.ok()) {
    options_.note(std::format("refused {}", NameSender(hello)));
    return node_.Send(connection, {Verdict{refusal}});
  }
  peers_[connection] = {hello};
  if (hello.from != kWorker) servers_[hello.from] = connection;
  if (hello.from != kWorker || queue_) node_.Send(connection, {welcome_});
}

Status Scheduler::HearServer(Peer& server, const Result<Message>& message) {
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

Status Scheduler::HearWorker(ConnectionId connection, Peer& worker,
                             const Result<Message>& message) {
  if (!message.ok()) {
    Release(connection, message.status());
  } else if (message->As<Ready>() != nullptr && queue_) {
    worker.is_ready = true;
    options_.note(
        std::format("{} has joined, which makes {}", NameSender(worker.hello), workers()));
  } else if (worker.item && shard_.IsForWorkers(*message)) {
    INGOT_ASSIGN_OR_RETURN(const Message reply, shard_.Answer(*message));
    node_.Send(connection, reply);
  } else if (const auto* report = message->As<Report>(); worker.item && report != nullptr) {
    reports_[worker.item->serial] = *report;
    queue_->Complete(*std::exchange(worker.item, {}));
  } else if (const auto* verdict = message->As<Verdict>(); worker.item && verdict != nullptr) {
    if (refusal_.ok())
      refusal_ = BadInput("{}: {}", NameSender(worker.hello), verdict->status.message());
  } else {
    Release(connection, Failed("it sent a message out of turn"));
  }
  return {};
}

void Scheduler::Release(ConnectionId worker, const Status& why) {
  node_.Disconnect(worker);
  const Peer peer = std::move(peers_.extract(worker).mapped());
  if (peer.item) queue_->Requeue(*peer.item);
  if (!peer.is_ready) return;
  options_.note(std::format("{} has left, which makes {}: {}", NameSender(peer.hello), workers(),
                            why.message()));
}

void Scheduler::ReleaseStuckWorkers() {
  const Time limit = Now() - options_.deadlines.collective;
  const auto stuck = std::ranges::find_if(
      peers_, [&](const auto& entry) { return entry.second.item && entry.second.issued < limit; });
  if (stuck == peers_.end()) return;
  Release(stuck->first, TooSlow());
  AssignWork();
}

void Scheduler::AssignWork() {
  const int64_t present = workers();
  if (present < quorum_) return;
  quorum_ = 1;
  for (auto& [connection, peer] : peers_) {
    if (peer.hello.from != kWorker || !peer.is_ready || peer.item) continue;
    peer.item = queue_->Issue(present);
    if (!peer.item) return;
    peer.issued = Now();
    node_.Send(connection, {*peer.item});
  }
}

Status Scheduler::Lose(int server, const Status& why) {
  loss_.emplace(StatusCode::kDeadline, why.At(node_.NameServer(server)).message());
  return *loss_;
}

std::string Scheduler::NameMissingServers() const {
  std::vector<std::string> names;
  for (int server = 1; server < std::ssize(options_.servers); ++server) {
    if (servers_.contains(server) && peers_.at(servers_.at(server)).is_ready) continue;
    names.push_back(node_.NameServer(server));
  }
  return Join(names, ", ");
}

}  // namespace ingot::train::servers
