#include "runtime/comm/control/coordinator/protocol.h"

#include <algorithm>
#include <vector>

#include "base/text/join.h"

namespace ingot::comm {

Seconds BeatInterval(const Deadlines& deadlines, int ranks) {
  // However many ranks there are, the coordinator gets about a thousand beats a second at most.
  const Seconds affordable = std::chrono::milliseconds(std::max(ranks, 100));
  return std::min(affordable, deadlines.silence / 8);
}

std::string NameRanks(std::span<const int> ranks) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(ranks[first])
                                 : std::format("{}-{}", ranks[first], ranks[last]));
  }
  return std::format("{} {}", ranks.size() == 1 ? "rank" : "ranks", Join(runs, ", "));
}

std::string NameRank(const wire::Hello& hello) {
  return std::format("rank {} ({}, pid {})", hello.rank(), hello.host_name(), hello.process());
}

std::string Whereabouts(const wire::Progress& progress) {
  std::vector<std::string> parts;
  if (progress.has_step()) parts.push_back(std::format("in step {}", progress.step()));
  if (!progress.wait().empty()) {
    parts.push_back(std::format("{} {}", progress.is_waiting() ? "in" : "after", progress.wait()));
  }
  return parts.empty() ? "in start-up" : Join(parts, ", ");
}

Verdict Loss(int rank, std::string_view name, std::string_view cause, const wire::Progress& last) {
  return {.status = {StatusCode::kDeadline,
                     std::format("{} was lost: {}; last heard {}", name, cause, Whereabouts(last))},
          .rank = rank,
          .is_loss = true};
}

Verdict OwnPause(const wire::Hello& own, Seconds pause, const wire::Progress& last) {
  return Loss(own.rank(), NameRank(own), "it stood still for " + FormatDuration(pause), last);
}

wire::Verdict ToWire(const Verdict& verdict) {
  wire::Verdict result;
  result.set_code(static_cast<int>(verdict.status.code()));
  result.set_message(verdict.status.message());
  result.set_rank(verdict.rank);
  result.set_is_loss(verdict.is_loss);
  return result;
}

Verdict FromWire(const wire::Verdict& verdict) {
  const int code = std::clamp(verdict.code(), 0, static_cast<int>(StatusCode::kDeadline));
  return {.status = {static_cast<StatusCode>(code), verdict.message()},
          .rank = verdict.rank(),
          .is_loss = verdict.is_loss()};
}

}  // namespace ingot::comm
