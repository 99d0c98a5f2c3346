// Training with parameter servers: the three things that a process of such a job can be. Each
// function returns when the job ends. See messages.h for how they work together.

#ifndef INGOT_RUNTIME_TRAIN_SERVERS_ROLES_H_
#define INGOT_RUNTIME_TRAIN_SERVERS_ROLES_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "runtime/comm/control/address.h"
#include "runtime/comm/control/member.h"
#include "runtime/train/job.h"
#include "runtime/train/logs/observer.h"
#include "runtime/train/loop/loop.h"
#include "runtime/train/trainer.h"

namespace ingot::train::servers {

struct Options {
  std::vector<comm::Address> servers;
  int64_t staleness = 0;            // 0 is synchronous.
  int64_t first_workers = 1;        // How many step 1 waits for.
  std::optional<int> max_restarts;  // After the loss of a server. By default, any number.
  comm::Deadlines deadlines;
  comm::Security security;

  std::function<void(std::string_view)> note = [](std::string_view) {};
  // Polled in every wait. An error makes the process leave the job.
  std::function<Status()> check_stop = [] { return Status(); };
};

// Server 0 runs the job: it hands out the work, and has the checkpoints, the evaluation and the
// results. When a server is lost it awaits another, and starts from the newest checkpoint.
Result<Summary> BeChief(const Options& options, Trainer& trainer, const Job& job,
                        std::span<Observer* const> observers);

// Any other server. Returns how many bytes of the state it held.
Result<uint64_t> BeServer(const Options& options, int index, const Trainer& trainer);

// Returns how many samples it worked on.
Result<int64_t> BeWorker(const Options& options, Trainer& trainer, const Job& job);

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_ROLES_H_
