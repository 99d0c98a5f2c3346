// The chief's dealings with the other processes of one attempt.

#ifndef INGOT_RUNTIME_TRAIN_SERVERS_SCHEDULER_H_
#define INGOT_RUNTIME_TRAIN_SERVERS_SCHEDULER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"
#include "runtime/train/servers/messages.h"
#include "runtime/train/servers/node.h"
#include "runtime/train/servers/shard.h"
#include "runtime/train/servers/work_queue.h"

namespace ingot::train::servers {

// Whichever function waits also serves the workers meanwhile, from the chief's own `shard`.
class Scheduler {
 public:
  Scheduler(const Options& options, Node& node, Shard& shard);

  // Returns when all servers are ready. `loss` is what ended the attempt before, if any.
  Status Assemble(const std::optional<Status>& loss);

  // Makes a request of each server, the chief included, and gives their replies.
  Result<std::vector<Message>> AskServers(
      const std::function<Result<Message>(int server)>& request);

  // Admits workers, and hands them work items from now on.
  void BeginWork(const WorkQueue::Plan& plan, uint64_t seed);

  // A step whose gradients are on all servers.
  struct Step {
    std::vector<int64_t> serials;
    std::vector<Report> reports;
    int64_t epoch = 0;
    data::Position next;
  };
  // Gives nothing if the process is told to stop.
  Result<std::optional<Step>> AwaitStep();
  // Comes when all servers have applied it.
  void Advance();

  int64_t workers() const;

  // Tells all the verdict.
  void Finish(const Verdict& verdict);
  // The first, which every later call fails with.
  const std::optional<Status>& loss() const { return loss_; }

 private:
  struct Peer {
    Hello hello;
    bool is_ready = false;
    std::optional<WorkItem> item;
    Time issued;
  };

  // Deals with one event, if there is one soon.
  Status Serve();
  void Admit(ConnectionId connection, const Hello& hello);
  Status HearServer(Peer& server, const Result<Message>& message);
  Status HearWorker(ConnectionId connection, Peer& worker, const Result<Message>& message);
  void Release(ConnectionId worker, const Status& why);
  void ReleaseStuckWorkers();
  void AssignWork();
  Status Lose(int server, const Status& why);
  std::string NameMissingServers() const;

  const Options& options_;
  Node& node_;
  Shard& shard_;
  Welcome welcome_;

  std::map<ConnectionId, Peer> peers_;
  std::map<int, ConnectionId> servers_;
  std::optional<Time> assembled_;
  std::map<int, Message> replies_;
  std::optional<Status> loss_;
  // A worker's, of its records. It waits for AwaitStep, so that it cuts no update or save short.
  Status refusal_;

  std::optional<WorkQueue> queue_;
  int64_t quorum_ = 1;  // How many workers must be there for work items to be issued.
  std::map<int64_t, Report> reports_;  // By the work item's serial.
};

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_SCHEDULER_H_
