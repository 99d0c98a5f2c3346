// Each step is the first of these that applies, so data is at its smallest when it travels:
//
//   slice            a digit that repeats the tensor comes to cut it
//   reduce-scatter   a digit that holds terms of a sum comes to cut it
//   all-reduce       the other terms are added up
//   permute          the cuts stay where they are, and change their digits
//   all-to-all       digits move their cuts to other places
//   all-gather       a cut goes

#include "compiler/passes/sharding/route.h"

namespace ingot::sharding {
namespace {

bool IsEven(const Cuts& run) { return run.front().is_even(); }

// Into those that one collective can make or undo: the even ones, and those at each other place.
std::vector<Cuts> Runs(const Cuts& cuts) {
  std::vector<Cuts> runs;
  for (const Cut& cut : cuts) {
    const auto run = llvm::find_if(runs, [&](const Cuts& others) {
      return cut.is_even() ? IsEven(others) : others.front().IsAt(cut);
    });
    (run != runs.end() ? *run : runs.emplace_back()).push_back(cut);
  }
  return runs;
}

// The cuts of `layout` that `other` lacks, or has only within different ones.
Cuts Unshared(const Layout& layout, const Layout& other) {
  Cuts unshared;
  for (const Cut& cut : layout.cuts()) {
    if (!other.Has(cut) || (!unshared.empty() && unshared.back().IsAt(cut)))
      unshared.push_back(cut);
  }
  return unshared;
}

class Router {
 public:
  Router(Layout from, DigitSet summed, const Layout& to)
      : layout_(std::move(from)), summed_(summed), to_(to) {}

  std::vector<Move> Find() && {
    while (layout_ != to_ || summed_ != 0) {
      leaving_ = Unshared(layout_, to_);
      arriving_ = Unshared(to_, layout_);
      if (Divide(std::nullopt, ~summed_) || Divide(Exchange::kReduceScatter, summed_) ||
          AllReduce() || Permute() || AllToAll()) {
        continue;
      }
      const Cuts run = Runs(leaving_).front();
      Take(Exchange::kAllGather, DigitsOf(run), run, {});
    }
    return std::move(moves_);
  }

 private:
  // Whether `cut` can join `layout`, and would be there to stay.
  bool Fits(const Cut& cut, const Layout& layout) const {
    return layout.CanAdd(cut) &&
           llvm::all_of(layout.At(cut), [&](const Cut& other) { return to_.Has(other); });
  }

  bool Divide(std::optional<Exchange> kind, DigitSet digits) {
    for (const Cuts& run : Runs(arriving_)) {
      Layout layout = layout_;
      Cuts added;
      for (const Cut& cut : run) {
        if ((digits >> cut.digit & 1) != 0 && Fits(cut, layout))
          layout.Add(added.emplace_back(cut));
      }
      if (!added.empty()) return Take(kind, DigitsOf(added), {}, added);
    }
    return false;
  }

  bool AllReduce() { return summed_ != 0 && Take(Exchange::kAllReduce, DigitsIn(summed_), {}, {}); }

  bool Permute() {
    const auto is_alike = [](const Cut& a, const Cut& b) {
      return a.IsAt(b) && a.radix == b.radix && a.depth == b.depth;
    };
    if (!llvm::equal(leaving_, arriving_, is_alike)) return false;
    DigitSet digits = 0;
    for (const Cut& cut : llvm::concat<const Cut>(leaving_, arriving_)) digits |= 1U << cut.digit;
    return Take(Exchange::kPermute, DigitsIn(digits), leaving_, arriving_);
  }

  bool AllToAll() {
    for (const Cuts& leaving : Runs(leaving_)) {
      for (const Cuts& arriving : Runs(arriving_)) {
        // Blocks that are uneven both ways would not form a tensor on either side.
        if (!IsEven(leaving) && !IsEven(arriving)) continue;
        std::vector<DigitId> digits = DigitsOf(IsEven(leaving) ? arriving : leaving);
        const std::vector<DigitId> others = DigitsOf(IsEven(leaving) ? leaving : arriving);
        std::erase_if(digits, [&](DigitId digit) { return !llvm::is_contained(others, digit); });
        if (!digits.empty() && Swap(digits)) return true;
      }
    }
    return false;
  }

  bool Swap(const std::vector<DigitId>& digits) {
    Cuts removed;
    Cuts added;
    Layout layout = layout_;
    for (const DigitId digit : digits) {
      removed.push_back(*layout_.By(digit));
      layout.Remove(digit);
    }
    if (layout.cuts().size() + removed.size() != layout_.cuts().size()) return false;
    for (const DigitId digit : digits) {
      const Cut& cut = added.emplace_back(*to_.By(digit));
      const auto is_in_the_way = [&](const Cut& other) { return other.Overlaps(cut); };
      if (!Fits(cut, layout) || llvm::any_of(removed, is_in_the_way)) return false;
      layout.Add(cut);
    }
    return Take(Exchange::kAllToAll, digits, removed, added);
  }

  bool Take(std::optional<Exchange> kind, const std::vector<DigitId>& digits, const Cuts& removed,
            const Cuts& added) {
    Move move{kind, digits, removed, added, layout_};
    for (const Cut& cut : removed) layout_.Remove(cut.digit);
    for (const Cut& cut : added) layout_.Add(cut);
    for (const DigitId digit : digits) summed_ &= ~(1U << digit);
    move.after = layout_;
    moves_.push_back(std::move(move));
    return true;
  }

  Layout layout_;
  DigitSet summed_;
  const Layout& to_;
  Cuts leaving_;
  Cuts arriving_;
  std::vector<Move> moves_;
};

}  // namespace

std::vector<Move> Route(const Layout& from, DigitSet summed, const Layout& to) {
  return Router(from, summed, to).Find();
}

}  // namespace ingot::sharding
