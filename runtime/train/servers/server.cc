// A server other than the chief. It keeps nothing from one attempt to the next, so a replacement is
// as good as a survivor.

#include <optional>
#include <set>
#include <vector>

#include "runtime/train/servers/node.h"
#include "runtime/train/servers/roles.h"
#include "runtime/train/servers/shard.h"

namespace ingot::train::servers {
namespace {

class Attempt {
 public:
  Attempt(const Options& options, Node& node, const Workspace& pattern, const Partition& partition,
          const Node::JoinHooks& hooks)
      : options_(options), node_(node), pattern_(pattern), partition_(partition), hooks_(hooks) {}

  Verdict Run() {
    chief_ = node_.Greet(0);
    while (!verdict_) {
      if (const Status status = Serve(); !status.ok()) verdict_ = {status};
    }
    node_.Disconnect(chief_);
    // A worker may hear of the end from here before it does from the chief.
    if (is_shared_) {
      node_.Conclude(*verdict_, std::vector(workers_.begin(), workers_.end()));
    } else {
      for (const ConnectionId worker : workers_) node_.Disconnect(worker);
    }
    return *verdict_;
  }

 private:
  Status Serve() {
    INGOT_RETURN_IF_ERROR(shard_ ? options_.check_stop() : hooks_.wait(0));
    const std::optional<Event> event = node_.Poll();
    if (!event) return {};
    if (event->connection == chief_) return HearChief(event->message);
    if (event->message.ok()) return HearWorker(event->connection, *event->message);
    workers_.erase(event->connection);
    return {};
  }

  Status HearChief(const Result<Message>& message) {
    if (!message.ok()) {
      verdict_ = node_.Loss(0, message.status());
      is_shared_ = verdict_->is_loss;
    } else if (const auto* verdict = message->As<Verdict>()) {
      verdict_ = *verdict;
      is_shared_ = true;
    } else if (const auto* welcome = message->As<Welcome>()) {
      attempt_ = welcome->attempt;
      INGOT_ASSIGN_OR_RETURN(const auto workspace, pattern_.MakeAnother());
      INGOT_ASSIGN_OR_RETURN(shard_, Shard::Create(workspace, partition_));
      hooks_.joined();
      node_.Send(chief_, {Ready()});
    } else {
      return Answer(chief_, *message);
    }
    return {};
  }

  Status HearWorker(ConnectionId connection, const Message& message) {
    if (workers_.contains(connection) && shard_->IsForWorkers(message))
      return Answer(connection, message);
    const auto* hello = message.As<Hello>();
    if (const Status refusal = hello ? node_.CheckHello(*hello) : Status(); !refusal.ok()) {
      node_.Send(connection, {Verdict{refusal}});
    } else if (hello != nullptr && shard_ && hello->attempt == attempt_) {
      workers_.insert(connection);
      node_.Send(connection, {Welcome{attempt_}});
    } else {
      workers_.erase(connection);
      node_.Disconnect(connection);
    }
    return {};
  }

  Status Answer(ConnectionId connection, const Message& request) {
    if (!shard_) return Failed("a message came out of turn");
    INGOT_ASSIGN_OR_RETURN(const Message reply, shard_->Answer(request));
    node_.Send(connection, reply);
    return {};
  }

  const Options& options_;
  Node& node_;
  const Workspace& pattern_;
  const Partition& partition_;
  const Node::JoinHooks& hooks_;

  ConnectionId chief_ = 0;
  uint64_t attempt_ = 0;
  std::optional<Shard> shard_;  // From the chief's welcome on.
  std::set<ConnectionId> workers_;
  std::optional<Verdict> verdict_;
  bool is_shared_ = false;  // Whether the verdict holds for the workers too.
};

}  // namespace

Result<uint64_t> BeServer(const Options& options, int index, const Trainer& trainer) {
  INGOT_ASSIGN_OR_RETURN(Node node, Node::Open(options, index, trainer.bundle()));
  const Partition partition =
      PartitionParameters(trainer.training().parameters, options.servers.size())[index];
  INGOT_RETURN_IF_ERROR(node.RetryAfterLoss([&](const Node::JoinHooks& hooks) {
    return Attempt(options, node, trainer.workspace(), partition, hooks).Run();
  }));
  return partition.state.bytes();
}

}  // namespace ingot::train::servers
