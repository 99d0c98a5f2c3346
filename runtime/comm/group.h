// The ranks that run one bundle together, as the runtime sees them.

#ifndef INGOT_RUNTIME_COMM_GROUP_H_
#define INGOT_RUNTIME_COMM_GROUP_H_

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/shapes/mesh.h"
#include "base/status.h"
#include "runtime/comm/engine.h"
#include "runtime/comm/membership.h"

namespace ingot::comm {

// All ranks make the same calls in the same order, each from one thread at a time. In each, `what`
// is as for Membership::BeginWait.
class Group {
 public:
  // Of one rank, which waits for nobody.
  Group() = default;
  // Loads the host's engine, and connects it to the others'.
  static Result<std::shared_ptr<Group>> Join(std::shared_ptr<Membership> membership, Mesh mesh);

  const Mesh& mesh() const { return mesh_; }
  int rank() const { return rank_; }
  int size() const { return static_cast<int>(mesh_.ranks()); }
  // The leader speaks for the job: it alone writes results and logs.
  bool is_leader() const { return rank_ == 0; }

  // Null in a group of one.
  Membership* membership() const { return membership_.get(); }
  Engine* host_engine() const { return engine_.get(); }

  // Replaces each of `counts` by its sum over the ranks. If any gives an error, all get that of the
  // lowest. It costs one small transfer, and no rank returns before all have come.
  Status Agree(const Status& mine, std::string_view what, std::span<uint64_t> counts = {});

  // Refuses facts that differ from the leader's, and shows both sides. `subject` reads "their
  // settings".
  using Facts = std::map<std::string, std::string>;
  Status CheckSame(std::string_view subject, const Facts& facts);

  // Carries out a transfer of the host's memory among all ranks.
  Status Run(const Transfer& transfer);
  // Gives all ranks the leader's `bytes`.
  Status Broadcast(std::span<std::byte> bytes, std::string_view what);

  // For a rank that fails alone, and so is out of step with the others. Every later call fails.
  void Abandon(const Status& cause);
  bool is_abandoned() const { return !abandoned_.ok(); }
  // Starts afresh with a new engine, once every rank has stopped using the old one. The channels
  // that were opened on that are of no more use.
  Status Reconnect();

 private:
  std::shared_ptr<Membership> membership_;
  Mesh mesh_;
  int rank_ = 0;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Channel> everyone_;
  std::vector<uint64_t> words_;
  Status abandoned_;
};

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_GROUP_H_
