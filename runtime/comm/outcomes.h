// How ranks that each did a piece of work all learn how it went.

#ifndef INGOT_RUNTIME_COMM_OUTCOMES_H_
#define INGOT_RUNTIME_COMM_OUTCOMES_H_

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "runtime/comm/membership.h"

namespace ingot::comm {

// As Membership::Exchange, but if any rank gives an error, all get that of the lowest. A null
// membership stands for a job of one rank.
Result<std::vector<std::string>> ExchangeOutcomes(Membership* membership, std::string_view topic,
                                                  const Result<std::string>& mine);

// The same, for work that has no result.
inline Status ExchangeStatus(Membership* membership, std::string_view topic, const Status& mine) {
  return ExchangeOutcomes(membership, topic, mine.ok() ? Result<std::string>("") : mine).status();
}

}  // namespace ingot::comm

#endif  // INGOT_RUNTIME_COMM_OUTCOMES_H_
