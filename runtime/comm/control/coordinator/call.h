// A rank's call to the coordinator.

#ifndef INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_CALL_H_
#define INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_CALL_H_

#include <memory>
#include <string>

#include "base/status.h"
#include "runtime/comm/control/coordinator/control.pb.h"
#include "runtime/comm/control/member.h"
#include "runtime/comm/control/transport.h"

namespace ingot::comm {

// Its destructor hangs up, and waits for the listener's last call to return.
class CoordinatorCall {
 public:
  // Called on gRPC's threads, one at a time.
  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void Heard(const wire::Notice& notice) = 0;
    // Always comes, and last. `why` is as ExplainFailure gives it.
    virtual void Ended(const Status& why) = 0;
  };

  static std::unique_ptr<CoordinatorCall> Start(const Place& place, const Transport& transport,
                                                Listener& listener);
  virtual ~CoordinatorCall() = default;

  // Never waits, and does nothing once the call has ended.
  virtual void Send(wire::Report report) = 0;

  // The IP address that the coordinator's name has led to, once a notice has come from there.
  virtual std::string PeerAddress() const = 0;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_CALL_H_
