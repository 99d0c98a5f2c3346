// A rank's place in a job of several: how it learns of the others, and of their loss.
//
// Rank 0 runs the coordinator. Threads of the membership's own keep in touch with that, so no
// kernel delays a heartbeat. Tensors do not travel this way: see group.h.

#ifndef INGOT_RUNTIME_COMM_MEMBERSHIP_H_
#define INGOT_RUNTIME_COMM_MEMBERSHIP_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace ingot::comm {

// Any thread may call any function.
class Membership {
 public:
  virtual ~Membership() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  // How many ranks share this host.
  virtual int local_size() const = 0;
  virtual int local_rank() const = 0;
  // Whether all ranks do, so that nothing need listen beyond loopback.
  virtual bool is_on_one_host() const = 0;
  // The IP address at which this rank has reached the coordinator.
  virtual std::string coordinator_address() const = 0;

  // Gives each rank what all gave, in their order. All ranks make the calls on one `topic` in the
  // same order, and calls on other topics may overlap them. The job's failure ends the wait.
  virtual Result<std::vector<std::string>> Exchange(std::string_view topic, std::string mine) = 0;

  // What the others are told if this rank is lost or slow. These are cheap, and allocate nothing.
  virtual void SetStep(int64_t step) = 0;
  // `what` reads "all_reduce for node 'matmul'", and outlives the wait.
  virtual void BeginWait(std::string_view what) = 0;
  virtual void EndWait() = 0;

  // Whoever waits for a peer polls this. It fails once a rank is lost or a deadline has passed,
  // that of the present wait included, and it is as cheap as reading a flag until then.
  virtual Status Check() = 0;
  // For an error of the transport, which is mostly the echo of a loss: waits briefly for the
  // coordinator to name the lost rank, and otherwise fails the job with `symptom`.
  virtual Status Diagnose(const Status& symptom) = 0;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_MEMBERSHIP_H_
