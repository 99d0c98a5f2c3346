// The one judge of an attempt at a job: who takes part, who is slow, who is lost, and how it ends.
//
// Each rank takes a slot, and the job forms when all are taken. The first failure, or else the last
// rank's finishing, is the verdict, and every rank hears the same. So a rank that fails because
// another did is never blamed.
//
// It knows no network, clock or thread: its owner tells it what happens, and when.

#ifndef INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_COORDINATOR_H_
#define INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_COORDINATOR_H_

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/comm/control/coordinator/control.pb.h"
#include "runtime/comm/control/coordinator/protocol.h"
#include "runtime/comm/control/member.h"

namespace ingot::comm {

class Coordinator {
 public:
  // The way to one process. It lives until it is passed to Closed.
  class Connection {
   public:
    virtual ~Connection() = default;
    // Neither waits nor calls back.
    virtual void Send(const wire::Notice& notice) = 0;
  };

  // `own` is rank 0's hello, which the others must match.
  Coordinator(wire::Hello own, const MemberOptions& options, Time now);

  void Receive(Connection& connection, const wire::Report& report, Time now);
  void Closed(Connection& connection, Time now);
  // To be called every BeatInterval.
  void Tick(Time now);

  // Whether every rank that could still hear the verdict has done so, and hung up.
  bool IsDeserted() const;

 private:
  struct RankState {
    std::optional<wire::Hello> hello;
    Connection* connection = nullptr;
    Time heard;
    wire::Progress progress;
    Time progressed;
    std::optional<Verdict> outcome;
    std::optional<std::string> error;

    // By its own account, so a rank that has fallen silent waits no longer than it did then.
    Seconds waited() const { return progress.is_waiting() ? heard - progressed : Seconds(0); }
  };

  // A process that asks for a slot that is taken. It may be a duplicate, or the replacement of a
  // rank whose loss has not been noticed yet.
  struct Claim {
    wire::Hello hello;
    Time made;
  };

  // The first of a rank's own. Whatever else goes wrong later is its consequence.
  struct Error {
    Verdict verdict;
    Time reported;
  };

  void Greet(Connection& connection, const wire::Hello& hello, Time now);
  Status CheckAgreement(const wire::Hello& hello) const;
  void Form();
  void RefuseDuplicates(int rank);
  void Contribute(int rank, const wire::Contribution& contribution);
  void Finish(int rank, const Verdict& outcome);
  void Fail(int rank, const Verdict& failure, Time now);

  void CheckOwnPause(Time now);
  void CheckSilence(Time now);
  void CheckWaits(Time now);

  void Decide(const Verdict& verdict);
  void TellLatecomer(Connection& connection) const;
  void Broadcast(const wire::Notice& notice) const;
  wire::Notice MakeTick() const;
  std::vector<int> RanksWhere(const auto& condition) const;

  const wire::Hello own_;
  const Deadlines deadlines_;
  const bool is_first_attempt_;
  const bool is_last_attempt_;

  std::vector<RankState> states_;
  std::map<Connection*, int> ranks_;
  std::map<Connection*, Claim> claims_;
  // By topic and rank, what has been given and not yet passed on.
  std::map<std::string, std::map<int, std::deque<std::string>>> contributions_;
  Time ticked_;
  bool is_formed_ = false;
  bool has_noted_slowness_ = false;
  std::optional<Error> error_;
  std::optional<Verdict> verdict_;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_COORDINATOR_H_
