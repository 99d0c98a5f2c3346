// What servers and workers tell each other.
//
// All greet server 0, the *chief*. It hands a worker a WorkItem; the worker fetches weights from
// every server, pushes gradients to every server, and reports to the chief once all have them. When
// a step's reports are in, the chief tells the other servers which work items to apply. So a worker
// that is lost half-way counts nowhere.
//
// An *attempt* lasts until a server is lost. All connections then end, so no message outlives its
// attempt.

#ifndef INGOT_RUNTIME_TRAIN_SERVERS_MESSAGES_H_
#define INGOT_RUNTIME_TRAIN_SERVERS_MESSAGES_H_

#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "base/status.h"
#include "formats/tensors/tensor.h"
#include "runtime/comm/control/messaging/messenger.h"
#include "runtime/train/added_inputs.h"
#include "runtime/train/servers/statistics.h"
#include "runtime/train/servers/work_queue.h"
#include "runtime/train/trainer.h"

namespace ingot::train::servers {

inline constexpr int kWorker = -1;  // In the place of a server's index.

// What processes must agree on, by names that an error can show.
using Settings = std::map<std::string, std::string>;

// Opens a connection. The answer is a Welcome, when the time has come, or a Verdict.
struct Hello {
  int from = kWorker;
  int to = 0;
  std::string process;  // "node1, pid 812"
  Settings settings;
  uint64_t attempt = 0;  // As the chief has told it.
};

struct Welcome {
  uint64_t attempt = 0;
  uint64_t seed = 0;
};

// To the chief, from one that is welcomed and has set itself up.
struct Ready {};

// Requests to a server, about the buckets of its partition. Each gets one Reply.
struct FetchWeights {};
struct FetchState {};
struct Restore {};  // With the state.
struct Push {       // With the gradients.
  int64_t step = 0;
  int64_t serial = 0;
};
struct Measure {  // Asks for the norm of the mean gradient.
  std::vector<int64_t> serials;
};
struct Apply {
  int64_t step = 0;
  std::vector<int64_t> serials;
  Hyperparameters hyperparameters;
  double norm = 0;  // Over all servers, if gradients are clipped.
};

struct Reply {  // With what was fetched.
  double norm = 0;
};

// A worker's answer to its WorkItem.
struct Report {
  Totals totals;
  Drift drift;
  double reading_seconds = 0;
};

// How the job or the attempt ends, why a Hello is refused, or why a work item cannot be done.
struct Verdict {
  Status status;
  bool is_loss = false;  // Another attempt follows.
};

struct Message {
  std::variant<Hello, Welcome, Ready, WorkItem, FetchWeights, FetchState, Restore, Push, Measure,
               Apply, Reply, Report, Verdict>
      head;
  SharedBytes bucket;

  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&head);
  }
};

comm::WireMessage Encode(const Message& message);
Result<Message> Decode(const comm::WireMessage& message);

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_MESSAGES_H_
