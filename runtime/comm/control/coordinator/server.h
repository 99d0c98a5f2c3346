// The coordinator, on the network and on a clock.

#ifndef INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_SERVER_H_
#define INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_SERVER_H_

#include <memory>

#include "base/status.h"
#include "base/text/units.h"
#include "runtime/comm/control/coordinator/control.pb.h"
#include "runtime/comm/control/member.h"
#include "runtime/comm/control/transport.h"

namespace ingot::comm {

class CoordinatorServer {
 public:
  static Result<std::unique_ptr<CoordinatorServer>> Start(const wire::Hello& own,
                                                          const MemberOptions& options,
                                                          const Transport& transport);
  virtual ~CoordinatorServer() = default;

  // Waits until the ranks have heard the verdict, which they would otherwise take for rank 0's
  // loss.
  virtual void Linger(Seconds at_most) = 0;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_SERVER_H_
