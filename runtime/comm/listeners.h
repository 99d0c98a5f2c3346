// Where UCX and NCCL may listen. Neither asks who connects, and by themselves they would listen on
// interfaces that the job has no use for.

#ifndef INGOT_RUNTIME_COMM_LISTENERS_H_
#define INGOT_RUNTIME_COMM_LISTENERS_H_

#include "base/status.h"
#include "runtime/comm/membership.h"

namespace ingot::comm {

// Confines both to the interface that connects the ranks to their coordinator, by setting those of
// their variables that the user has not. All ranks call it, before either library is loaded.
Status ConfineListeners(Membership& membership);

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_LISTENERS_H_
