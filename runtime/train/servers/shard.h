// One server's parameters, and the gradients that wait to be applied to them.

#ifndef INGOT_RUNTIME_TRAIN_SERVERS_SHARD_H_
#define INGOT_RUNTIME_TRAIN_SERVERS_SHARD_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "base/status.h"
#include "runtime/context.h"
#include "runtime/train/added_inputs.h"
#include "runtime/train/servers/messages.h"
#include "runtime/train/servers/partition.h"
#include "runtime/workspace.h"

namespace ingot::train::servers {

class Shard {
 public:
  // `workspace` is fresh, and the shard's alone.
  static Result<Shard> Create(std::shared_ptr<Workspace> workspace, Partition partition);

  // Whether it is a request that a worker may make, and sound.
  bool IsForWorkers(const Message& message) const;

  // Carries out a request, and gives the Reply.
  Result<Message> Answer(const Message& request);

  Status MoveStatistics(std::span<const Drift> drifts);

 private:
  struct Pushed {
    int64_t step = 0;
    SharedBytes gradients;
  };

  Shard() = default;

  Result<SharedBytes> CurrentWeights();
  // The sum of some work items' gradients, added in their order so that timing changes no bit.
  Result<SharedBytes> Sum(std::span<const int64_t> serials) const;
  double NormOfMean(Bytes sum) const;
  Status Update(const Apply& order);
  const manifest::Manifest& manifest() const { return workspace_->model().bundle().manifest(); }

  std::shared_ptr<Workspace> workspace_;
  Partition partition_;
  std::unique_ptr<Context> apply_;
  std::map<int64_t, Pushed> pushed_;    // By the work item's serial.
  std::optional<SharedBytes> weights_;  // A copy that all workers are sent until the next change.
};

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_SHARD_H_
