// What the coordinator and the ranks have in common: their pace, and their words for a failure.

#ifndef INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_PROTOCOL_H_
#define INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_PROTOCOL_H_

#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "base/text/units.h"
#include "runtime/comm/control/coordinator/control.pb.h"
#include "runtime/comm/control/member.h"

namespace ingot::comm {

using Time = std::chrono::time_point<std::chrono::steady_clock, Seconds>;

inline Time Now() { return std::chrono::steady_clock::now(); }

// Between heartbeats. It also bounds how stale the news of a lost rank's step is.
Seconds BeatInterval(const Deadlines& deadlines, int ranks);

// "rank 3", "ranks 1, 4-7". The ranks ascend.
std::string NameRanks(std::span<const int> ranks);
// "rank 3 (node1, pid 812)"
std::string NameRank(const wire::Hello& hello);
// "in step 12, in all_reduce for node 'matmul'"
std::string Whereabouts(const wire::Progress& progress);

// `cause` reads "its connection closed".
Verdict Loss(int rank, std::string_view name, std::string_view cause, const wire::Progress& last);
// For a process that finds, on waking, that it is itself the one who fell silent.
Verdict OwnPause(const wire::Hello& own, Seconds pause, const wire::Progress& last);

wire::Verdict ToWire(const Verdict& verdict);
Verdict FromWire(const wire::Verdict& verdict);

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_CONTROL_COORDINATOR_PROTOCOL_H_
