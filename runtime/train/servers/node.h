// What all processes of a job do alike: messages, greetings, deadlines and leaving.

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
#include "runtime/comm/control/messaging/messenger.h"
#include "runtime/data/batches.h"
#include "runtime/train/job.h"
#include "runtime/train/servers/messages.h"
#include "runtime/train/servers/roles.h"

namespace ingot::train::servers {

using comm::ConnectionId;
using Time = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

inline Time Now() { return std::chrono::steady_clock::now(); }

// Between two tries to reach a server.
inline constexpr Seconds kLongestPause = std::chrono::milliseconds(500);

struct Event {
  ConnectionId connection = 0;
  Result<Message> message;  // An error is the end of the connection.
};

// A wait for processes to join, which --connect-timeout ends.
class JoinDeadline {
 public:
  explicit JoinDeadline(const Options& options) : options_(&options) {}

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

  void Send(ConnectionId connection, const Message& message) {
    messenger_->Send(connection, Encode(message));
  }
  void Disconnect(ConnectionId connection) { messenger_->Disconnect(connection); }
  bool IsResponsive(ConnectionId connection) { return messenger_->IsResponsive(connection); }

  // Waits only briefly, so that the caller can look at its deadlines.
  std::optional<Event> Poll();

  // Opens a connection to a server, and says hello.
  ConnectionId Greet(int server, uint64_t attempt = 0);
  // Refuses one who has come to the wrong server, or with other settings, and shows both sides.
  Status CheckHello(const Hello& hello) const;

  // Makes attempts, with growing pauses while they do not get as far as joining, until one ends in
  // anything but a loss. An attempt polls `wait` until it has joined, and then calls `joined`.
  struct JoinHooks {
    std::function<Status(int server)> wait;
    std::function<void()> joined;
  };
  Status RetryAfterLoss(const std::function<Verdict(const JoinHooks&)>& attempt);

  // What the end of a connection to a server means.
  Verdict Loss(int server, const Status& why) const;

  // Tells `connections` the verdict, gives them a moment to hang up, and disconnects the rest.
  // Those who call before `stay_until` hear it too.
  void Conclude(const Verdict& verdict, std::span<const ConnectionId> connections,
                Time stay_until = {});

 private:
  Node(const Options& options, int index) : options_(&options), index_(index) {}

  const Options* options_;
  int index_;
  Settings settings_;
  Settings work_settings_;
  std::unique_ptr<comm::Messenger> messenger_;
};

// "server 1 (node1, pid 812)", "a worker (node2, pid 77)"
std::string NameSender(const Hello& hello);

}  // namespace ingot::train::servers

#endif  // INGOT_RUNTIME_TRAIN_SERVERS_NODE_H_
