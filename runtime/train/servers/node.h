// What all processes of a job do alike: messages, greetings, patience and parting.

#ifndef INGOT_RUNTIME_TRAIN_SERVERS_NODE_H_
#define INGOT_RUNTIME_TRAIN_SERVERS_NODE_H_

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/text/units.h"
#include "formats/bundle/bundle.h"
#include "runtime/comm/control/switchboard.h"
#include "runtime/data/batches.h"
#include "runtime/train/job.h"
#include "runtime/train/servers/messages.h"
#include "runtime/train/servers/roles.h"

namespace ingot::train::servers {

using comm::LineId;
using Time = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

inline Time Now() { return std::chrono::steady_clock::now(); }

// Between two tries to reach a server.
inline constexpr Seconds kLongestPause = std::chrono::milliseconds(500);

struct Event {
  LineId line = 0;
  Result<Message> message;  // An error is the end of the line.
};

// A wait for processes to join, which --connect-timeout ends.
class Patience {
 public:
  explicit Patience(const Options& options) : options_(&options) {}

  // Says from time to time who is `missing`, and gives an error at the deadline.
  Status Check(std::string_view missing);

 private:
  const Options* options_;
  Time began_ = Now();
  Seconds reminder_ = std::chrono::seconds(3);  // It doubles.
};

class Node {
 public:
  // A server starts to listen.
  static Result<Node> Open(const Options& options, int index, const Bundle& bundle);

  // A worker and the chief must also agree on these.
  Status AddWorkSettings(const Bundle& bundle, const Job& job, const data::BatchOptions& feed);

  // "server 1 (node1:7001)"
  std::string NameServer(int index) const;

  void Send(LineId line, const Message& message) { switchboard_->Send(line, Encode(message)); }
  void HangUp(LineId line) { switchboard_->HangUp(line); }
  bool IsLively(LineId line) { return switchboard_->IsLively(line); }

  // Waits only briefly, so that the caller can look at its deadlines.
  std::optional<Event> Poll();

  // Opens a line to a server, and says hello.
  LineId Greet(int server, uint64_t attempt = 0);
  // Refuses one who has come to the wrong server, or with other settings, and shows both sides.
  Status CheckHello(const Hello& hello) const;

  // Makes attempts, with growing pauses while they do not get as far as joining, until one ends in
  // anything but a loss. An attempt polls `wait` until it has joined, and then calls `joined`.
  struct Entrance {
    std::function<Status(int server)> wait;
    std::function<void()> joined;
  };
  Status Persist(const std::function<Verdict(const Entrance&)>& attempt);

  // What the end of a line to a server means.
  Verdict Loss(int server, const Status& why) const;

  // Tells `lines` the verdict, gives them a moment to hang up, and hangs up on the rest. Those who
  // call before `stay_until` hear it too.
  void Conclude(const Verdict& verdict, std::span<const LineId> lines, Time stay_until = {});

 private:
  Node(const Options& options, int index) : options_(&options), index_(index) {}

  const Options* options_;
  int index_;
  Settings settings_;
  Settings work_settings_;
  std::unique_ptr<comm::Switchboard> switchboard_;
};

// "server 1 (node1, pid 812)", "a worker (node2, pid 77)"
std::string NameSender(const Hello& hello);

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_NODE_H_
