#include "runtime/comm/control/coordinator.h"

#include <algorithm>
#include <array>
#include <utility>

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
      seats_(own_.size()),
      ticked_(now) {}

std::vector<int> Coordinator::RanksWhere(const auto& condition) const {
  std::vector<int> ranks;
  for (int rank = 0; rank < own_.size(); ++rank) {
    if (condition(seats_[rank])) ranks.push_back(rank);
  }
  return ranks;
}

void Coordinator::Receive(Line& line, const wire::Report& report, Time now) {
  CheckOwnPause(now);
  const auto seated = ranks_.find(&line);
  if (seated == ranks_.end()) {
    if (report.has_hello()) Greet(line, report.hello(), now);
    return;
  }
  if (verdict_) return;
  const int rank = seated->second;
  Seat& seat = seats_[rank];
  seat.heard = now;
  RefuseDuplicates(rank);

  if (report.has_beat()) {
    if (report.beat().serial() != seat.progress.serial()) seat.progressed = now;
    seat.progress = report.beat();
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

void Coordinator::Closed(Line& line, Time now) {
  CheckOwnPause(now);
  claims_.erase(&line);
  const auto seated = ranks_.extract(&line);
  if (!seated) return;
  Seat& seat = seats_[seated.mapped()];
  seat.line = nullptr;
  Decide(Loss(seated.mapped(), NameRank(*seat.hello), "its connection closed", seat.progress));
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
  const auto is_owed = [&](const Seat& seat) {
    if (!seat.hello) return is_for_latecomers;
    return seat.line != nullptr && !(verdict_->is_loss && verdict_->rank == seat.hello->rank());
  };
  return std::ranges::none_of(seats_, is_owed);
}

void Coordinator::Greet(Line& line, const wire::Hello& hello, Time now) {
  const int rank = hello.rank();
  const bool is_free = rank >= 0 && rank < own_.size() && !seats_[rank].hello;
  const Status agreement = CheckAgreement(hello);
  // Until a job has run, nobody knows which side is right, and the others would wait in vain.
  if (!agreement.ok() && is_first_attempt_ && !is_formed_) Decide({.status = agreement});

  if (verdict_) {
    if (is_free) seats_[rank].hello = hello;
    TellLatecomer(line);
  } else if (!agreement.ok()) {
    line.Send(VerdictNotice({.status = agreement}));
  } else if (!is_free) {
    claims_[&line] = {hello, now};
  } else {
    seats_[rank] = {.hello = hello, .line = &line, .heard = now, .progressed = now};
    ranks_[&line] = rank;
    line.Send(MakeTick());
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
  std::map<std::string_view, std::vector<Line*>> hosts;
  for (const Seat& seat : seats_) hosts[seat.hello->host_id()].push_back(seat.line);
  for (const auto& [id, lines] : hosts) {
    wire::Notice notice;
    notice.mutable_formed()->set_local_size(lines.size());
    for (size_t local_rank = 0; local_rank < lines.size(); ++local_rank) {
      notice.mutable_formed()->set_local_rank(local_rank);
      lines[local_rank]->Send(notice);
    }
  }
}

void Coordinator::RefuseDuplicates(int rank) {
  const Seat& holder = seats_[rank];
  // A report that follows the claim closely may have been on its way when the holder died.
  const Seconds proof = 2 * BeatInterval(deadlines_, own_.size());
  std::erase_if(claims_, [&](const auto& entry) {
    const auto& [line, claim] = entry;
    if (claim.hello.rank() != rank || holder.heard - claim.made < proof) return false;
    line->Send(VerdictNotice({BadInput("{} is a duplicate: the job already has {}",
                                       NameRank(claim.hello), NameRank(*holder.hello))}));
    return true;
  });
}

void Coordinator::Contribute(int rank, const wire::Contribution& contribution) {
  const std::string& topic = contribution.topic();
  auto& given = contributions_[topic];
  given[rank].emplace_back(contribution.value());
  if (given.size() < seats_.size()) return;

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
  seats_[rank].outcome = outcome;
  if (!std::ranges::all_of(seats_, [](const Seat& seat) { return seat.outcome.has_value(); })) {
    return;
  }
  const auto stopped =
      std::ranges::find_if(seats_, [](const Seat& seat) { return !seat.outcome->status.ok(); });
  Decide(stopped == seats_.end() ? Verdict() : *stopped->outcome);
}

// An error that all ranks meet, or have told each other of, is not the fault of the quickest.
void Coordinator::Fail(int rank, const Verdict& failure, Time now) {
  if (failure.status.code() == StatusCode::kDeadline) return Decide(failure);
  Seat& seat = seats_[rank];
  seat.error = failure.status.message();
  if (!error_) error_ = {{.status = failure.status.At(NameRank(*seat.hello)), .rank = rank}, now};
  if (std::ranges::all_of(seats_, [&](const Seat& other) { return other.error == seat.error; })) {
    error_.reset();
    Decide({failure.status});
  }
}

// After a pause of this process, all others seem silent or have hung up, through no fault of
// theirs.
void Coordinator::CheckOwnPause(Time now) {
  const Seconds pause = now - ticked_;
  if (pause > deadlines_.silence) Decide(OwnPause(own_, pause, seats_[0].progress));
}

void Coordinator::CheckSilence(Time now) {
  const auto silence = [&](const Seat& seat) { return seat.line ? now - seat.heard : Seconds(0); };
  const Seat& lost = *std::ranges::max_element(seats_, {}, silence);
  if (silence(lost) <= deadlines_.silence) return;

  std::string cause = "it was silent for " + FormatDuration(deadlines_.silence);
  std::vector<int> others = RanksWhere(
      [&](const Seat& seat) { return &seat != &lost && silence(seat) > deadlines_.silence / 2; });
  if (!others.empty()) cause += ", and so was the link to " + NameRanks(others);
  Decide(Loss(lost.hello->rank(), NameRank(*lost.hello), cause, lost.progress));
}

void Coordinator::CheckWaits(Time now) {
  const Seconds patience = std::min(deadlines_.silence, deadlines_.collective);
  const auto shortest = std::ranges::min_element(seats_, {}, &Seat::waited);
  // A wait for a peer says more than one for the disk, however long that is.
  const auto longest = std::ranges::max_element(seats_, {}, [&](const Seat& seat) {
    return std::pair(seat.progress.is_blocked() && seat.waited() > patience, seat.waited());
  });
  if (longest->waited() <= patience) {
    has_noted_slowness_ = false;
    return;
  }
  const std::string wait =
      std::format("rank {} has waited {} {}", longest->hello->rank(),
                  FormatDuration(longest->waited()), Whereabouts(longest->progress));
  const auto is_blocked = [](const Seat& seat) { return seat.progress.is_blocked(); };
  if (shortest->waited() > deadlines_.silence && std::ranges::all_of(seats_, is_blocked)) {
    const std::string message = std::format(
        "all ranks are alive and wait for each other, so a link between them is down: {}", wait);
    Decide({.status = {StatusCode::kDeadline, message}, .is_loss = true});
    return;
  }

  const std::vector<int> busy = RanksWhere([&](const Seat& seat) {
    return !is_blocked(seat) && now - seat.heard < deadlines_.silence / 2;
  });
  const Seat& slow = busy.empty() ? *shortest : seats_[busy.front()];
  if (longest->waited() > deadlines_.collective) {
    Decide(Loss(slow.hello->rank(), NameRank(*slow.hello),
                "it is alive, but has not come within --collective-timeout", slow.progress));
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
  for (const auto& [line, claim] : std::exchange(claims_, {})) TellLatecomer(*line);
}

void Coordinator::TellLatecomer(Line& line) const {
  wire::Notice notice = VerdictNotice(*verdict_);
  // After a success, the latecomer belongs to the next job on this port.
  if (verdict_->status.ok() || (verdict_->is_loss && !is_last_attempt_)) notice.set_come_back(true);
  line.Send(notice);
}

void Coordinator::Broadcast(const wire::Notice& notice) const {
  for (const auto& [line, rank] : ranks_) line->Send(notice);
}

wire::Notice Coordinator::MakeTick() const {
  wire::Notice notice;
  wire::Tick& tick = *notice.mutable_tick();
  tick.set_name(NameRank(own_));
  *tick.mutable_progress() = seats_[0].progress;
  for (const int rank : RanksWhere([](const Seat& seat) { return !seat.hello; })) {
    tick.add_missing(rank);
  }
  return notice;
}

}  // namespace ingot::comm
