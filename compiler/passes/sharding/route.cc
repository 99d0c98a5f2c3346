// Each step is the first of these that applies, so data is at its smallest when it travels:
//
//   slice            a sub-axis that repeats the tensor comes to split it
//   reduce-scatter   a sub-axis that holds terms of a sum comes to split it
//   all-reduce       the other terms are added up
//   permute          the splits stay where they are, and change their sub-axes
//   all-to-all       sub-axes move their splits to other places
//   all-gather       a split goes

#include "compiler/passes/sharding/route.h"

namespace ingot::sharding {
namespace {

bool IsEven(const Splits& run) { return run.front().is_even(); }

// Into those that one collective can make or undo: the even ones, and those at each other place.
std::vector<Splits> Runs(const Splits& splits) {
  std::vector<Splits> runs;
  for (const Split& split : splits) {
    const auto run = llvm::find_if(runs, [&](const Splits& others) {
      return split.is_even() ? IsEven(others) : others.front().IsAt(split);
    });
    (run != runs.end() ? *run : runs.emplace_back()).push_back(split);
  }
  return runs;
}

// The splits of `layout` that `other` lacks, or has only within different ones.
Splits Unshared(const Layout& layout, const Layout& other) {
  Splits unshared;
  for (const Split& split : layout.splits()) {
    if (!other.Has(split) || (!unshared.empty() && unshared.back().IsAt(split)))
      unshared.push_back(split);
  }
  return unshared;
}

class Router {
 public:
  Router(Layout from, SubAxisSet summed, const Layout& to)
      : layout_(std::move(from)), summed_(summed), to_(to) {}

  std::vector<Move> Find() && {
    while (layout_ != to_ || summed_ != 0) {
      leaving_ = Unshared(layout_, to_);
      arriving_ = Unshared(to_, layout_);
      if (Divide(std::nullopt, ~summed_) || Divide(Exchange::kReduceScatter, summed_) ||
          AllReduce() || Permute() || AllToAll()) {
        continue;
      }
      const Splits run = Runs(leaving_).front();
      Take(Exchange::kAllGather, SubAxesOf(run), run, {});
    }
    return std::move(moves_);
  }

 private:
  // Whether `split` can join `layout`, and would be there to stay.
  bool Fits(const Split& split, const Layout& layout) const {
    return layout.CanAdd(split) &&
           llvm::all_of(layout.At(split), [&](const Split& other) { return to_.Has(other); });
  }

  bool Divide(std::optional<Exchange> kind, SubAxisSet sub_axes) {
    for (const Splits& run : Runs(arriving_)) {
      Layout layout = layout_;
      Splits added;
      for (const Split& split : run) {
        if ((sub_axes >> split.sub_axis & 1) != 0 && Fits(split, layout))
          layout.Add(added.emplace_back(split));
      }
      if (!added.empty()) return Take(kind, SubAxesOf(added), {}, added);
    }
    return false;
  }

  bool AllReduce() {
    return summed_ != 0 && Take(Exchange::kAllReduce, SubAxesIn(summed_), {}, {});
  }

  bool Permute() {
    const auto is_alike = [](const Split& a, const Split& b) {
      return a.IsAt(b) && a.radix == b.radix && a.depth == b.depth;
    };
    if (!llvm::equal(leaving_, arriving_, is_alike)) return false;
    SubAxisSet sub_axes = 0;
    for (const Split& split : llvm::concat<const Split>(leaving_, arriving_))
      sub_axes |= 1U << split.sub_axis;
    return Take(Exchange::kPermute, SubAxesIn(sub_axes), leaving_, arriving_);
  }

  bool AllToAll() {
    for (const Splits& leaving : Runs(leaving_)) {
      for (const Splits& arriving : Runs(arriving_)) {
        // Blocks that are uneven both ways would not form a tensor on either side.
        if (!IsEven(leaving) && !IsEven(arriving)) continue;
        std::vector<SubAxisId> sub_axes = SubAxesOf(IsEven(leaving) ? arriving : leaving);
        const std::vector<SubAxisId> others = SubAxesOf(IsEven(leaving) ? leaving : arriving);
        std::erase_if(sub_axes,
                      [&](SubAxisId sub_axis) { return !llvm::is_contained(others, sub_axis); });
        if (!sub_axes.empty() && Swap(sub_axes)) return true;
      }
    }
    return false;
  }

  bool Swap(const std::vector<SubAxisId>& sub_axes) {
    Splits removed;
    Splits added;
    Layout layout = layout_;
    for (const SubAxisId sub_axis : sub_axes) {
      removed.push_back(*layout_.By(sub_axis));
      layout.Remove(sub_axis);
    }
    if (layout.splits().size() + removed.size() != layout_.splits().size()) return false;
    for (const SubAxisId sub_axis : sub_axes) {
      const Split& split = added.emplace_back(*to_.By(sub_axis));
      const auto is_in_the_way = [&](const Split& other) { return other.Overlaps(split); };
      if (!Fits(split, layout) || llvm::any_of(removed, is_in_the_way)) return false;
      layout.Add(split);
    }
    return Take(Exchange::kAllToAll, sub_axes, removed, added);
  }

  bool Take(std::optional<Exchange> kind, const std::vector<SubAxisId>& sub_axes,
            const Splits& removed, const Splits& added) {
    Move move{kind, sub_axes, removed, added, layout_};
    for (const Split& split : removed) layout_.Remove(split.sub_axis);
    for (const Split& split : added) layout_.Add(split);
    for (const SubAxisId sub_axis : sub_axes) summed_ &= ~(1U << sub_axis);
    move.after = layout_;
    moves_.push_back(std::move(move));
    return true;
  }

  Layout layout_;
  SubAxisSet summed_;
  const Layout& to_;
  Splits leaving_;
  Splits arriving_;
  std::vector<Move> moves_;
};

}  // namespace

std::vector<Move> Route(const Layout& from, SubAxisSet summed, const Layout& to) {
  return Router(from, summed, to).Find();
}

}  // namespace ingot::sharding
