// A rank's side of a RemoteModel: it keeps the sessions, and makes the calls that the program asks
// for.
//
// A call may fail on one rank alone, as on an index that is out of range in its part of the batch,
// while the others wait for it in a collective. The job survives that:
//
//   1. The rank aborts the call. The coordinator tells the others, which ends their waits.
//   2. All meet in the control group, whose transfers are never aborted, and agree on the error.
//   3. The session's own group has transfers that will never finish, so it connects anew. No other
//      session is affected, since each has a group to itself.
//   4. The session recovers. A trainer goes back to its backup, and takes the steps since again.

#ifndef INGOT_RUNTIME_JOB_REMOTE_CALL_SERVER_H_
#define INGOT_RUNTIME_JOB_REMOTE_CALL_SERVER_H_

#include "base/status.h"
#include "formats/bundle/bundle.h"
#include "runtime/job/rank.h"
#include "runtime/job/remote/inbox.h"

namespace ingot::job {

// Loads the bundle, and serves requests until the inbox closes. An error is the end of the job.
// `is_launched` says that each rank has a caller of its own.
Status ServeCalls(Bundle bundle, const Rank& rank, bool is_launched, Inbox& inbox);

}  // namespace ingot::job

#endif  // INGOT_RUNTIME_JOB_REMOTE_CALL_SERVER_H_
