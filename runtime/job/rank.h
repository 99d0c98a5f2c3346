// Takes part in a job as one of its ranks.

#ifndef INGOT_RUNTIME_JOB_RANK_H_
#define INGOT_RUNTIME_JOB_RANK_H_

#include <functional>
#include <memory>

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "runtime/comm/control/member.h"
#include "runtime/job/launch/launcher.h"
#include "runtime/job/launch/options.h"

namespace ingot::job {

struct Rank {
  std::shared_ptr<comm::Member> member;  // Null on one device.
  int cpus = 1;                          // This rank's part of the cores.
};

// Where the rank joins, with which secret, and what the others must agree on. The caller adds the
// callbacks.
Result<comm::MemberOptions> MemberOptionsFor(const Launch& launch, const Options& options,
                                             const Bundle& bundle);

// Joins the job, calls `body`, waits for the other ranks to finish, and gives the verdict that all
// of them get. An error with kDeadline from `body` stands for an orderly stop, and waits for them
// too.
comm::Verdict RunRank(comm::MemberOptions options, const std::function<Status(const Rank&)>& body);

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_RANK_H_
