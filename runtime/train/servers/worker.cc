// A worker. It has nothing that the job needs, so it may come and go at any moment.

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/option.h"
#include "runtime/train/feed/feed.h"
#include "runtime/train/servers/gradient_worker.h"
#include "runtime/train/servers/node.h"
#include "runtime/train/servers/roles.h"

namespace ingot::train::servers {
namespace {

class Worker {
 public:
  Worker(const Options& options, Node& node, Trainer& trainer, data::BatchOptions feed)
      : options_(options),
        node_(node),
        trainer_(trainer),
        feed_(std::move(feed)),
        partitions_(PartitionParameters(trainer.training().parameters, options.servers.size())) {}

  int64_t samples() const { return samples_; }

  // Comes before the first attempt, so that bad data shows at once, and in one with another seed.
  Status OpenData(uint64_t seed) {
    if (work_ && work_->seed() == seed) return {};
    feed_.seed = seed;
    INGOT_ASSIGN_OR_RETURN(work_, GradientWorker::Open(trainer_, feed_));
    return {};
  }

  Verdict Attempt(const Node::JoinHooks& hooks) {
    verdict_.reset();
    Status status = Join(hooks);
    while (status.ok()) status = DoWorkItem();
    for (const ConnectionId connection : std::exchange(connections_, {}))
      node_.Disconnect(connection);
    return verdict_.value_or(Verdict{status});
  }

 private:
  using Watch = std::function<Status(int server)>;

  Status Join(const Node::JoinHooks& hooks) {
    connections_ = {node_.Greet(0)};
    INGOT_ASSIGN_OR_RETURN(const std::vector<Message> first, Await<Welcome>(0, 1, hooks.wait));
    const Welcome welcome = *first.front().As<Welcome>();
    INGOT_RETURN_IF_ERROR(OpenData(welcome.seed));
    for (int server = 1; server < servers(); ++server)
      connections_.push_back(node_.Greet(server, welcome.attempt));
    INGOT_RETURN_IF_ERROR(Await<Welcome>(1, servers(), hooks.wait).status());
    hooks.joined();
    node_.Send(connections_[0], {Ready()});
    return {};
  }

  Status DoWorkItem() {
    // A spare worker may be idle for the whole job. The chief's silence ends this wait.
    const Watch idle = [&](int) { return options_.check_stop(); };
    INGOT_ASSIGN_OR_RETURN(const std::vector<Message> items, Await<WorkItem>(0, 1, idle));
    const WorkItem item = *items.front().As<WorkItem>();

    INGOT_RETURN_IF_ERROR(PullWeights());
    const Result<Report> report = work_->Do(item);
    // Any other worker would fail on the same records, so that is for the chief to end the job on.
    if (report.status().code() == StatusCode::kBadInput) {
      node_.Send(connections_[0], {Verdict{report.status().At(std::format("step {}", item.step))}});
      return {};
    }
    INGOT_RETURN_IF_ERROR(report.status());
    INGOT_RETURN_IF_ERROR(PushGradients(item));
    node_.Send(connections_[0], {*report});
    samples_ += report->totals.samples;
    return {};
  }

  Status PullWeights() {
    for (const ConnectionId connection : connections_) node_.Send(connection, {FetchWeights()});
    INGOT_ASSIGN_OR_RETURN(const std::vector<Message> replies, AwaitReplies());
    for (int server = 0; server < servers(); ++server) {
      INGOT_RETURN_IF_ERROR(
          partitions_[server].weights.Write(replies[server].bucket.bytes, store()));
    }
    return {};
  }

  Status PushGradients(const WorkItem& item) {
    for (int server = 0; server < servers(); ++server) {
      INGOT_ASSIGN_OR_RETURN(const SharedBytes sums, partitions_[server].gradients.Read(store()));
      node_.Send(connections_[server], {Push{item.step, item.serial}, sums});
    }
    return AwaitReplies().status();
  }

  Result<std::vector<Message>> AwaitReplies() {
    const Time deadline = Now() + options_.deadlines.collective;
    return Await<Reply>(0, servers(), [&](int server) {
      if (Now() < deadline) return options_.check_stop();
      return End(node_.Loss(
          server, {StatusCode::kDeadline,
                   std::format("it is alive, but {} has passed", Option("collective-timeout"))}));
    });
  }

  // A message of that kind from each server from `begin` to `end`. `watch` is polled with one that
  // has yet to send it.
  template <typename Kind>
  Result<std::vector<Message>> Await(int begin, int end, const Watch& watch) {
    std::vector<Message> messages(end - begin);
    std::set<int> awaited;
    for (int server = begin; server < end; ++server) awaited.insert(server);
    while (!awaited.empty()) {
      INGOT_RETURN_IF_ERROR(watch(*awaited.begin()));
      const std::optional<Event> event = node_.Poll();
      if (!event) continue;
      const int server = std::ranges::find(connections_, event->connection) - connections_.begin();
      if (!event->message.ok()) return End(node_.Loss(server, event->message.status()));
      const Message& message = *event->message;
      if (const auto* verdict = message.As<Verdict>()) return End(*verdict);
      if (message.As<Kind>() == nullptr || awaited.erase(server) == 0) {
        return Failed("{} sent a message out of turn", node_.NameServer(server));
      }
      messages[server - begin] = message;
    }
    return messages;
  }

  // The error only unwinds the attempt.
  Status End(const Verdict& verdict) {
    verdict_ = verdict;
    return Failed("the attempt is over");
  }

  int servers() const { return static_cast<int>(partitions_.size()); }
  ParameterStore& store() const { return trainer_.workspace().parameters(); }

  const Options& options_;
  Node& node_;
  Trainer& trainer_;
  data::BatchOptions feed_;
  const std::vector<Partition> partitions_;
  std::optional<GradientWorker> work_;
  int64_t samples_ = 0;

  std::vector<ConnectionId> connections_;  // By server.
  std::optional<Verdict> verdict_;
};

}  // namespace

Result<int64_t> BeWorker(const Options& options, Trainer& trainer, const Job& job) {
  INGOT_ASSIGN_OR_RETURN(Feed feed, TrainingFeed(trainer, job));
  INGOT_ASSIGN_OR_RETURN(Node node, Node::Open(options, kWorker, trainer.bundle()));
  INGOT_RETURN_IF_ERROR(node.AddWorkSettings(trainer.bundle(), job, feed));
  trainer.set_ignored_label(job.ignored_label);
  INGOT_RETURN_IF_ERROR(PlanPadding(trainer, job, feed));
  Worker worker(options, node, trainer, feed);
  INGOT_RETURN_IF_ERROR(worker.OpenData(job.seed.value_or(0)));
  INGOT_RETURN_IF_ERROR(node.RetryAfterLoss(std::bind_front(&Worker::Attempt, &worker)));
  return worker.samples();
}

}  // namespace ingot::train::servers
