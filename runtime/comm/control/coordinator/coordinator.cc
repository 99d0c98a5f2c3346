#include "runtime/comm/control/coordinator/coordinator.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/option.h"
#include "base/text/join.h"

namespace ingot::comm {
namespace {

// How long the first error waits for the other ranks to report the same.
constexpr Seconds kEcho = std::chrono::milliseconds(500);

wire::Notice VerdictNotice(const Verdict& verdict) {
  wire::Notice notice;
  *notice.mutable_verdict() = ToWire(verdict);
  return notice;
}

}  // namespace

Coordinator::Coordinator(wire::Hello own, const MemberOptions& options, Time now)
    : own_(std::move(own)),
      deadlines_(options.deadlines),
      is_first_attempt_(options.is_first_attempt),
      is_last_attempt_(options.is_last_attempt),
      states_(own_.size()),
      ticked_(now) {}

std::vector<int> Coordinator::RanksWhere(const auto& condition) const {
  std::vector<int> ranks;
  for (int rank = 0; rank < own_.size(); ++rank) {
    if (condition(states_[rank])) ranks.push_back(rank);
  }
  return ranks;
}

void Coordinator::Receive(Connection& connection, const wire::Report& report, Time now) {
  CheckOwnPause(now);
  const auto joined = ranks_.find(&connection);
  if (joined == ranks_.end()) {
    if (report.has_hello()) Greet(connection, report.hello(), now);
    return;
  }
  if (verdict_) return;
  const int rank = joined->second;
  RankState& state = states_[rank];
  state.heard = now;
  RefuseDuplicates(rank);

  if (report.has_beat()) {
    if (report.beat().serial() != state.progress.serial()) state.progressed = now;
    state.progress = report.beat();
  }
  if (report.has_contribution()) Contribute(rank, report.contribution());
  if (report.has_finished()) Finish(rank, FromWire(report.finished()));
  if (report.has_failed()) Fail(rank, FromWire(report.failed()), now);
  if (report.has_aborted_call()) {
    wire::Notice notice;
    notice.set_aborted_call(report.aborted_call());
    Broadcast(notice);
  }
}

void Coordinator::Closed(Connection& connection, Time now) {
  CheckOwnPause(now);
  claims_.erase(&connection);
  const auto joined = ranks_.extract(&connection);
  if (!joined) return;
  RankState& state = states_[joined.mapped()];
  state.connection = nullptr;
  Decide(Loss(joined.mapped(), NameRank(*state.hello), "its connection closed", state.progress));
}

void Coordinator::Tick(Time now) {
  CheckOwnPause(now);
  ticked_ = now;
  if (error_ && now - error_->reported > kEcho) Decide(error_->verdict);
  if (!verdict_) CheckSilence(now);
  if (!verdict_ && is_formed_) CheckWaits(now);
  if (!verdict_) Broadcast(MakeTick());
}

bool Coordinator::IsDeserted() const {
  if (!verdict_) return false;
  const bool is_for_latecomers = verdict_->status.code() == StatusCode::kBadInput;
  const auto is_owed = [&](const RankState& state) {
    if (!state.hello) return is_for_latecomers;
    return state.connection != nullptr &&
           !(verdict_->is_loss && verdict_->rank == state.hello->rank());
  };
  return std::ranges::none_of(states_, is_owed);
}

void Coordinator::Greet(Connection& connection, const wire::Hello& hello, Time now) {
  const int rank = hello.rank();
  const bool is_free = rank >= 0 && rank < own_.size() && !states_[rank].hello;
  const Status agreement = CheckAgreement(hello);
  // Until a job has run, nobody knows which side is right, and the others would wait in vain.
  if (!agreement.ok() && is_first_attempt_ && !is_formed_) Decide({.status = agreement});

  if (verdict_) {
    if (is_free) states_[rank].hello = hello;
    TellLatecomer(connection);
  } else if (!agreement.ok()) {
    connection.Send(VerdictNotice({.status = agreement}));
  } else if (!is_free) {
    claims_[&connection] = {hello, now};
  } else {
    states_[rank] = {.hello = hello, .connection = &connection, .heard = now, .progressed = now};
    ranks_[&connection] = rank;
    connection.Send(MakeTick());
    if (std::cmp_equal(ranks_.size(), own_.size())) Form();
  }
}

Status Coordinator::CheckAgreement(const wire::Hello& hello) const {
  std::map<std::string, std::array<std::string, 2>> sides;
  for (const int side : {0, 1}) {
    const wire::Hello& from = side == 0 ? own_ : hello;
    sides["world size"][side] = std::to_string(from.size());
    for (const wire::Setting& setting : from.settings()) {
      sides[std::string(setting.name())][side] = setting.value();
    }
  }
  std::vector<std::string> differences;
  for (const auto& [name, values] : sides) {
    if (values[0] == values[1]) continue;
    const auto shown = [&](int side) { return values[side].empty() ? "not given" : values[side]; };
    differences.push_back(std::format("{} is {} on rank 0 and {} on rank {}", name, shown(0),
                                      shown(1), hello.rank()));
  }
  if (!differences.empty()) {
    return BadInput("{} and {} disagree: {}", NameRank(own_), NameRank(hello),
                    Join(differences, "; "));
  }
  if (hello.rank() >= 0 && hello.rank() < own_.size()) return {};
  return BadInput("{} has no place among {} ranks", NameRank(hello), own_.size());
}

void Coordinator::Form() {
  is_formed_ = true;
  std::map<std::string_view, std::vector<Connection*>> hosts;
  for (const RankState& state : states_) hosts[state.hello->host_id()].push_back(state.connection);
  for (const auto& [id, connections] : hosts) {
    wire::Notice notice;
    notice.mutable_formed()->set_local_size(connections.size());
    for (size_t local_rank = 0; local_rank < connections.size(); ++local_rank) {
      notice.mutable_formed()->set_local_rank(local_rank);
      connections[local_rank]->Send(notice);
    }
  }
}

void Coordinator::RefuseDuplicates(int rank) {
  const RankState& holder = states_[rank];
  // A report that follows the claim closely may have been on its way when the holder died.
  const Seconds proof = 2 * BeatInterval(deadlines_, own_.size());
  std::erase_if(claims_, [&](const auto& entry) {
    const auto& [connection, claim] = entry;
    if (claim.hello.rank() != rank || holder.heard - claim.made < proof) return false;
    connection->Send(VerdictNotice({BadInput("{} is a duplicate: the job already has {}",
                                             NameRank(claim.hello), NameRank(*holder.hello))}));
    return true;
  });
}

void Coordinator::Contribute(int rank, const wire::Contribution& contribution) {
  const std::string& topic = contribution.topic();
  auto& given = contributions_[topic];
  given[rank].emplace_back(contribution.value());
  if (given.size() < states_.size()) return;

  wire::Notice notice;
  notice.mutable_exchanged()->set_topic(topic);
  for (auto& [giver, values] : given) {
    notice.mutable_exchanged()->add_values(std::move(values.front()));
    values.pop_front();
  }
  std::erase_if(given, [](const auto& entry) { return entry.second.empty(); });
  if (given.empty()) contributions_.erase(topic);
  Broadcast(notice);
}

void Coordinator::Finish(int rank, const Verdict& outcome) {
  states_[rank].outcome = outcome;
  if (!std::ranges::all_of(states_,
                           [](const RankState& state) { return state.outcome.has_value(); })) {
    return;
  }
  const auto stopped = std::ranges::find_if(
      states_, [](const RankState& state) { return !state.outcome->status.ok(); });
  Decide(stopped == states_.end() ? Verdict() : *stopped->outcome);
}

// An error that all ranks meet, or have told each other of, is not the fault of the quickest.
void Coordinator::Fail(int rank, const Verdict& failure, Time now) {
  if (failure.status.code() == StatusCode::kDeadline) return Decide(failure);
  RankState& state = states_[rank];
  state.error = failure.status.message();
  if (!error_) error_ = {{.status = failure.status.At(NameRank(*state.hello)), .rank = rank}, now};
  if (std::ranges::all_of(states_,
                          [&](const RankState& other) { return other.error == state.error; })) {
    error_.reset();
    Decide({failure.status});
  }
}

// After a pause of this process, all others seem silent or have hung up, through no fault of
// theirs.
void Coordinator::CheckOwnPause(Time now) {
  const Seconds pause = now - ticked_;
  if (pause > deadlines_.silence) Decide(OwnPause(own_, pause, states_[0].progress));
}

void Coordinator::CheckSilence(Time now) {
  const auto silence = [&](const RankState& state) {
    return state.connection ? now - state.heard : Seconds(0);
  };
  const RankState& lost = *std::ranges::max_element(states_, {}, silence);
  if (silence(lost) <= deadlines_.silence) return;

  std::string cause = "it was silent for " + FormatDuration(deadlines_.silence);
  std::vector<int> others = RanksWhere([&](const RankState& state) {
    return &state != &lost && silence(state) > deadlines_.silence / 2;
  });
  if (!others.empty()) cause += ", and so was the link to " + NameRanks(others);
  Decide(Loss(lost.hello->rank(), NameRank(*lost.hello), cause, lost.progress));
}

void Coordinator::CheckWaits(Time now) {
  const Seconds patience = std::min(deadlines_.silence, deadlines_.collective);
  const auto shortest = std::ranges::min_element(states_, {}, &RankState::waited);
  // A wait for a peer says more than one for the disk, however long that is.
  const auto longest = std::ranges::max_element(states_, {}, [&](const RankState& state) {
    return std::pair(state.progress.is_blocked() && state.waited() > patience, state.waited());
  });
  if (longest->waited() <= patience) {
    has_noted_slowness_ = false;
    return;
  }
  const std::string wait =
      std::format("rank {} has waited {} {}", longest->hello->rank(),
                  FormatDuration(longest->waited()), Whereabouts(longest->progress));
  const auto is_blocked = [](const RankState& state) { return state.progress.is_blocked(); };
  if (shortest->waited() > deadlines_.silence && std::ranges::all_of(states_, is_blocked)) {
    const std::string message = std::format(
        "all ranks are alive and wait for each other, so a link between them is down: {}", wait);
    Decide({.status = {StatusCode::kDeadline, message}, .is_loss = true});
    return;
  }

  const std::vector<int> busy = RanksWhere([&](const RankState& state) {
    return !is_blocked(state) && now - state.heard < deadlines_.silence / 2;
  });
  const RankState& slow = busy.empty() ? *shortest : states_[busy.front()];
  if (longest->waited() > deadlines_.collective) {
    Decide(
        Loss(slow.hello->rank(), NameRank(*slow.hello),
             std::format("it is alive, but has not come within {}", Option("collective-timeout")),
             slow.progress));
  } else if (!busy.empty() && is_blocked(*longest) && !std::exchange(has_noted_slowness_, true)) {
    wire::Notice notice;
    notice.set_note(
        std::format("{} is slow {}: {}", NameRank(*slow.hello), Whereabouts(slow.progress), wait));
    Broadcast(notice);
  }
}

void Coordinator::Decide(const Verdict& verdict) {
  if (verdict_) return;
  verdict_ = error_ ? error_->verdict : verdict;
  Broadcast(VerdictNotice(*verdict_));
  for (const auto& [connection, claim] : std::exchange(claims_, {})) TellLatecomer(*connection);
}

void Coordinator::TellLatecomer(Connection& connection) const {
  wire::Notice notice = VerdictNotice(*verdict_);
  // After a success, the latecomer belongs to the next job on this port.
  if (verdict_->status.ok() || (verdict_->is_loss && !is_last_attempt_)) notice.set_come_back(true);
  connection.Send(notice);
}

void Coordinator::Broadcast(const wire::Notice& notice) const {
  for (const auto& [connection, rank] : ranks_) connection->Send(notice);
}

wire::Notice Coordinator::MakeTick() const {
  wire::Notice notice;
  wire::Tick& tick = *notice.mutable_tick();
  tick.set_name(NameRank(own_));
  *tick.mutable_progress() = states_[0].progress;
  for (const int rank : RanksWhere([](const RankState& state) { return !state.hello; })) {
    tick.add_missing(rank);
  }
  return notice;
}

}  // namespace ingot::comm
