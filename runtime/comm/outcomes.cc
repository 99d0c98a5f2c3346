#include "runtime/comm/outcomes.h"

#include <algorithm>

namespace ingot::comm {

Result<std::vector<std::string>> ExchangeOutcomes(Membership* membership, std::string_view topic,
                                                  const Result<std::string>& mine) {
  if (membership == nullptr) {
    if (!mine.ok()) return mine.status();
    return std::vector{*mine};
  }
  // An outcome travels as its code, and then its value or its message.
  const std::string encoded =
      static_cast<char>(mine.status().code()) + (mine.ok() ? *mine : mine.status().message());
  INGOT_ASSIGN_OR_RETURN(std::vector<std::string> all, membership->Exchange(topic, encoded));
  for (size_t rank = 0; rank < all.size(); ++rank) {
    if (all[rank].starts_with(static_cast<char>(StatusCode::kOk))) continue;
    if (all[rank].empty()) return Failed("rank {} sent no outcome for '{}'", rank, topic);
    const Status error(static_cast<StatusCode>(all[rank].front()), all[rank].substr(1));
    const bool is_everyones = std::ranges::count(all, all[rank]) == std::ssize(all);
    return is_everyones ? error : error.At(std::format("rank {}", rank));
  }
  for (std::string& outcome : all) outcome.erase(0, 1);
  return all;
}

}  // namespace ingot::comm
