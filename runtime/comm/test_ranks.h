// Ranks as child processes of a test, with a membership that needs no coordinator.

#ifndef INGOT_RUNTIME_COMM_TEST_RANKS_H_
#define INGOT_RUNTIME_COMM_TEST_RANKS_H_

#include <functional>
#include <memory>

#include "runtime/comm/membership.h"

namespace ingot::comm {

// Runs `body` in each of `size` processes, and expects that no expectation fails there. A rank that
// SIGKILL ends is lost: the others' checks then fail with "rank N is lost, in WHAT".
void OnTestRanks(int size, const std::function<void(const std::shared_ptr<Membership>&)>& body);

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_TEST_RANKS_H_
