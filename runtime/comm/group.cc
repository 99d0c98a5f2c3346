#include "runtime/comm/group.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "runtime/comm/listeners.h"
#include "runtime/comm/outcomes.h"
#include "runtime/comm/ucc/loader.h"
#include "runtime/comm/waiting.h"

namespace ingot::comm {
namespace {

std::string Encode(const Group::Facts& facts) {
  std::string text;
  for (const auto& [name, value] : facts) text += std::format("{1}{0}{2}{0}", '\0', name, value);
  return text;
}

Group::Facts Decode(std::string_view text) {
  std::vector<std::string> words;
  for (const auto word : std::views::split(text, '\0'))
    words.emplace_back(word.begin(), word.end());
  Group::Facts facts;
  for (size_t i = 0; i + 1 < words.size(); i += 2) facts[words[i]] = words[i + 1];
  return facts;
}

// A line for each fact that differs.
std::string Differences(Group::Facts leaders, Group::Facts others, int64_t rank) {
  for (const auto& [name, value] : leaders) others.try_emplace(name, "none");
  std::string text;
  for (const auto& [name, value] : others) {
    const std::string& expected = leaders.try_emplace(name, "none").first->second;
    if (value == expected) continue;
    text += std::format("\n  {}: {} on rank 0, {} on rank {}", name, expected, value, rank);
  }
  return text;
}

}  // namespace

Result<std::shared_ptr<Group>> Group::Join(std::shared_ptr<Membership> membership, Mesh mesh) {
  if (membership->size() != mesh.ranks()) {
    return BadInput("the bundle is compiled for {} devices, and the job has {} ranks", mesh.ranks(),
                    membership->size());
  }
  auto group = std::make_shared<Group>();
  if (mesh.ranks() == 1) return group;
  group->rank_ = membership->rank();
  group->mesh_ = std::move(mesh);
  group->membership_ = std::move(membership);
  INGOT_RETURN_IF_ERROR(ConfineListeners(*group->membership_));
  INGOT_RETURN_IF_ERROR(group->Reconnect());
  return group;
}

Status Group::Reconnect() {
  everyone_.reset();
  if (engine_ != nullptr) INGOT_RETURN_IF_ERROR(std::exchange(engine_, nullptr)->Shutdown());
  INGOT_ASSIGN_OR_RETURN(engine_, OpenUccEngine(*membership_));
  std::vector<int64_t> ranks(size());
  std::iota(ranks.begin(), ranks.end(), 0);
  INGOT_ASSIGN_OR_RETURN(everyone_, engine_->Open(ranks));
  abandoned_ = {};
  return {};
}

Status Group::Agree(const Status& mine, std::string_view what, std::span<uint64_t> counts) {
  if (size() == 1) return mine;
  // The counts and the number of errors, and then room for their sums.
  const int64_t length = std::ssize(counts) + 1;
  words_.resize(2 * length);
  *std::ranges::copy(counts, words_.begin()).out = mine.ok() ? 0 : 1;
  const auto side = [&](int64_t first) {
    return Side{reinterpret_cast<std::byte*>(&words_[first]), length};
  };
  INGOT_RETURN_IF_ERROR(
      Run({Transfer::Kind::kAllReduce, ElementType::kU64, side(0), side(length), what}));
  std::copy_n(&words_[length], counts.size(), counts.begin());
  if (words_.back() == 0) return {};
  const Waiting waiting(membership(), what);
  return ExchangeStatus(membership(), "errors", mine);
}

Status Group::CheckSame(std::string_view subject, const Facts& facts) {
  if (size() == 1) return {};
  const std::string what = std::format("the comparison of {}", subject);
  // The engine makes no progress during an exchange, so its transfers must be over everywhere.
  INGOT_RETURN_IF_ERROR(Agree({}, what));
  const Waiting waiting(membership(), what);
  INGOT_ASSIGN_OR_RETURN(const auto all, membership_->Exchange("facts", Encode(facts)));
  const auto other = std::ranges::find_if(all, [&](const auto& each) { return each != all[0]; });
  if (other == all.end()) return {};
  return BadInput("the ranks disagree on {}:{}", subject,
                  Differences(Decode(all[0]), Decode(*other), other - all.begin()));
}

Status Group::Run(const Transfer& transfer) {
  INGOT_RETURN_IF_ERROR(abandoned_);
  Status status = Explain(*membership_, transfer.what, everyone_->Start(transfer));
  if (status.ok()) status = Await(*membership_, transfer.what, [&] { return everyone_->Test(); });
  if (!status.ok()) Abandon(status);
  return status;
}

Status Group::Broadcast(std::span<std::byte> bytes, std::string_view what) {
  if (size() == 1) return {};
  const std::vector<int64_t> zeros(size());
  std::vector<int64_t> sent(size(), is_leader() ? std::ssize(bytes) : 0);
  std::vector<int64_t> received = zeros;
  sent.front() = 0;
  received.front() = is_leader() ? 0 : std::ssize(bytes);
  return Run({.kind = Transfer::Kind::kAllToAll,
              .source = {bytes.data(), sent.back(), sent, zeros},
              .result = {bytes.data(), received.front(), received, zeros},
              .what = what});
}

void Group::Abandon(const Status& cause) {
  if (size() > 1 && abandoned_.ok()) abandoned_ = cause;
}

}  // namespace ingot::comm
