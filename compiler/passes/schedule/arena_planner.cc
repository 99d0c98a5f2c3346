// Each buffer in turn takes the lowest gap that it fits, among the buffers already placed that are
// alive with it. No one order of turns is best for all graphs, so several are tried.
//
// That takes time for each pair of buffers that are alive together. Where there are too many, the
// long-lived buffers are piled up, and only the others are fitted, on top of the pile.

#include "compiler/passes/schedule/arena_planner.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

namespace ingot {
namespace {

using Lists = std::vector<std::vector<int64_t>>;

constexpr int64_t kMostConflicts = 1 << 20;
// In steps.
constexpr int64_t kLongestShortLife = 16;

Lists FindConflicts(std::span<const Lifetime> buffers) {
  Lists conflicts(buffers.size());
  std::vector<int64_t> alive;
  for (int64_t i = 0; i < std::ssize(buffers); ++i) {
    std::erase_if(alive, [&](int64_t other) { return buffers[other].last < buffers[i].first; });
    for (const int64_t other : alive) conflicts[other].push_back(i);
    conflicts[i] = alive;
    alive.push_back(i);
  }
  return conflicts;
}

struct Placement {
  std::vector<int64_t> offsets;
  int64_t bytes = 0;
};

Placement Place(std::span<const Lifetime> buffers, const Lists& conflicts,
                const std::function<double(int64_t)>& priority) {
  std::vector<int64_t> turns(buffers.size());
  std::iota(turns.begin(), turns.end(), 0);
  std::ranges::stable_sort(turns, std::greater(),
                           [&](int64_t i) { return std::pair(-buffers[i].stage, priority(i)); });
  Placement placement{std::vector<int64_t>(buffers.size(), -1)};
  for (const int64_t i : turns) {
    std::vector<std::pair<int64_t, int64_t>> taken;
    for (const int64_t other : conflicts[i]) {
      const int64_t start = placement.offsets[other];
      const bool is_floor = buffers[other].stage < buffers[i].stage;
      if (start >= 0) taken.emplace_back(is_floor ? 0 : start, start + buffers[other].bytes);
    }
    std::ranges::sort(taken);
    int64_t offset = 0;
    for (const auto& [start, end] : taken) {
      if (offset + buffers[i].bytes <= start) break;
      offset = std::max(offset, end);
    }
    placement.offsets[i] = offset;
    placement.bytes = std::max(placement.bytes, offset + buffers[i].bytes);
  }
  return placement;
}

Lists Fit(std::span<const Lifetime> buffers) {
  const Lists conflicts = FindConflicts(buffers);
  const auto size = [&](int64_t i) { return static_cast<double>(buffers[i].bytes); };
  const auto length = [&](int64_t i) {
    return static_cast<double>(buffers[i].last - buffers[i].first + 1);
  };
  const auto area = [&](int64_t i) { return size(i) * length(i); };
  const auto earliness = [](int64_t i) { return static_cast<double>(-i); };
  const auto lateness = [&](int64_t i) { return static_cast<double>(buffers[i].last); };
  const std::vector<int64_t> offsets =
      std::ranges::min({Place(buffers, conflicts, size), Place(buffers, conflicts, area),
                        Place(buffers, conflicts, length), Place(buffers, conflicts, earliness),
                        Place(buffers, conflicts, lateness)},
                       {}, &Placement::bytes)
          .offsets;

  Lists supports(buffers.size());
  for (size_t i = 0; i < buffers.size(); ++i) {
    std::vector<int64_t> below = conflicts[i];
    std::erase_if(below, [&](int64_t other) { return offsets[other] > offsets[i]; });
    std::ranges::stable_sort(below, std::greater(), [&](int64_t other) { return offsets[other]; });
    for (const int64_t other : below) {
      // A buffer that is alive with a higher support is beneath that one already.
      const auto covers = [&](int64_t support) {
        return buffers[support].first <= buffers[other].last &&
               buffers[other].first <= buffers[support].last;
      };
      if (std::ranges::none_of(supports[i], covers)) supports[i].push_back(other);
    }
  }
  return supports;
}

Lists PileAndFit(std::span<const Lifetime> buffers) {
  Lists supports(buffers.size());
  std::vector<Lifetime> brief;
  std::vector<int64_t> numbers;     // Of the brief ones.
  std::map<int64_t, int64_t> tops;  // Of the pile, by stage.
  for (int64_t i = 0; i < std::ssize(buffers); ++i) {
    if (buffers[i].last - buffers[i].first <= kLongestShortLife) {
      brief.push_back(buffers[i]);
      numbers.push_back(i);
      continue;
    }
    if (!tops.empty()) supports[i].push_back(tops.rbegin()->second);
    tops[buffers[i].stage] = i;
    // The brief ones of earlier stages cannot rest on this one, so it rests on them.
    for (const int64_t other : numbers | std::views::reverse) {
      if (buffers[other].first + kLongestShortLife < buffers[i].first) break;
      if (buffers[other].stage < buffers[i].stage) supports[i].push_back(other);
    }
  }
  const Lists fitted = Fit(brief);
  for (size_t i = 0; i < numbers.size(); ++i) {
    std::vector<int64_t>& beneath = supports[numbers[i]];
    for (const int64_t other : fitted[i]) beneath.push_back(numbers[other]);
    const auto later = tops.upper_bound(brief[i].stage);
    if (later != tops.begin()) beneath.push_back(std::prev(later)->second);
  }
  return supports;
}

}  // namespace

Lists PlanArena(std::span<const Lifetime> buffers) {
  // A buffer meets one new one in each step of its life.
  int64_t conflicts = 0;
  for (const Lifetime& buffer : buffers) conflicts += buffer.last - buffer.first;
  return conflicts > kMostConflicts ? PileAndFit(buffers) : Fit(buffers);
}

}  // namespace ingot
