// A `forest` knows one test, `scale * x <= threshold`, so that its kernel needs no branch. Every
// other comparison is that test with a neighbouring threshold or with the sign changed, and a set
// is a binary search of such tests. None of this rounds: each row reaches the same leaf.

#include "compiler/frontend/builder/forest.h"

#include <bit>
#include <cmath>
#include <limits>
#include <map>

#include "compiler/frontend/builder/rejection.h"
#include "llvm/ADT/StringMap.h"

namespace ingot::frontend {
namespace {

using Place = Forest::Place;
using Test = Forest::Test;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kMostTableElements = int64_t{1} << 29;

void CheckTableSize(int64_t elements) {
  if (elements > kMostTableElements) Reject("the trees are too large");
}

void CheckPlaces(const Forest& forest, const Dim& features, Builder& graph) {
  const auto check = [&](Place place) {
    if (place < -std::ssize(forest.leaves) || place >= std::ssize(forest.splits)) {
      Reject("a tree leads to {} {}, which does not exist", place < 0 ? "leaf" : "node",
             place < 0 ? ~place : place);
    }
  };
  if (forest.roots.empty()) Reject("has no trees");
  llvm::for_each(forest.roots, check);
  int64_t last_feature = 0;
  for (const Forest::Split& split : forest.splits) {
    check(split.if_true);
    check(split.if_false);
    if (split.feature < 0 || split.feature >= features.range().max) {
      Reject("a tree tests feature {}, but the input has {}", split.feature, features.ToString());
    }
    last_feature = std::max(last_feature, split.feature);
  }
  graph.RequireAtMost(last_feature + 1, features);
  for (const Forest::Leaf& leaf : forest.leaves) {
    for (const auto [target, weight] : leaf) {
      if (target < 0 || target >= forest.targets) {
        Reject("a leaf has a weight for target {}, of {}", target, forest.targets);
      }
    }
  }
}

// The one test. In a list of these, a Place that is not a leaf is a position in that list.
template <typename Float>
struct Branch {
  Float threshold = 0;
  Float scale = 1;
  int64_t feature = 0;
  Place first = -1;
  Place second = -1;
};

// Branch i does the work of split i, with the help of further ones at the end of the list.
template <typename Float>
class Branches {
 public:
  explicit Branches(const Forest& forest) : splits_(forest.splits), list_(splits_.size()) {
    std::vector<bool> is_done(splits_.size());
    for (pending_ = forest.roots; !pending_.empty();) {
      const Place place = pending_.back();
      pending_.pop_back();
      if (place < 0 || place >= std::ssize(splits_) || is_done[place]) continue;
      is_done[place] = true;
      const Branch<Float> branch = Translate(splits_[place]);
      list_[place] = branch;
    }
  }

  const std::vector<Branch<Float>>& list() const { return list_; }

 private:
  // The numbers up to `bound` that no earlier interval has.
  struct Interval {
    Float bound;
    Place place;
  };

  // The greatest Float that is at most the number, or that is less. NaN stands for none.
  static Float AtMost(double number) {
    const auto rounded = static_cast<Float>(number);
    return rounded > number ? std::nextafter(rounded, -static_cast<Float>(kInfinity)) : rounded;
  }
  static Float Below(double number) {
    return AtMost(number == -kInfinity ? kNan : std::nextafter(number, -kInfinity));
  }

  Branch<Float> Translate(const Forest::Split& split) {
    if (split.test >= Test::kAmong) return TranslateSets(split);
    const double operand = split.operands.front();
    if (split.test <= Test::kLess) {
      return Divide(split.feature, split.test == Test::kLess ? Below(operand) : AtMost(operand),
                    split.if_true, split.if_false, !split.is_true_of_nan);
    }
    const Float bound = split.test == Test::kAtLeast ? Below(operand) : AtMost(operand);
    return Divide(split.feature, std::isnan(operand) ? kInfinity : bound, split.if_false,
                  split.if_true, split.is_true_of_nan);
  }

  // Sends the numbers up to `bound` to `low`, and the others to `high`.
  Branch<Float> Divide(int64_t feature, Float bound, Place low, Place high, bool is_nan_high) {
    pending_.insert(pending_.end(), {low, high});
    Branch<Float> branch{bound, 1, feature, low, high};
    if (!is_nan_high) {
      branch = {std::isnan(bound) ? AtMost(kInfinity) : Below(-bound), -1, feature, high, low};
    }
    // `x < 0` ends up here, and must hold in a process that treats subnormal numbers as zero too.
    if (std::fpclassify(branch.threshold) == FP_SUBNORMAL) {
      branch.threshold *= 0x1p64F;
      branch.scale *= 0x1p64F;
    }
    return branch;
  }

  // Converters write a set of categories as a chain of tests for equality, which is taken as one.
  Branch<Float> TranslateSets(const Forest::Split& first) {
    std::map<Float, Place> members;
    std::optional<Place> if_nan;
    Place otherwise = 0;
    const Forest::Split* split = &first;
    for (size_t links = 0; links < splits_.size(); ++links) {
      const bool is_negated = split->test == Test::kNotAmong;
      const Place if_member = is_negated ? split->if_false : split->if_true;
      otherwise = is_negated ? split->if_true : split->if_false;
      for (const double member : split->operands) {
        if (AtMost(member) == member) members.emplace(static_cast<Float>(member), if_member);
      }
      if (!if_nan && !is_negated && split->is_true_of_nan) if_nan = if_member;
      if (otherwise < 0) break;
      split = &splits_[otherwise];
      if (split->test < Test::kAmong || split->feature != first.feature) break;
    }
    std::vector<Interval> intervals;
    for (const auto [member, place] : members) {
      intervals.push_back({Below(member), otherwise});
      intervals.push_back({member, place});
    }
    if (if_nan || intervals.empty()) intervals.push_back({AtMost(kInfinity), otherwise});
    intervals.push_back({AtMost(kNan), if_nan.value_or(otherwise)});
    return Search(first.feature, intervals);
  }

  // Of two or more intervals. The last has no bound, and takes NaN.
  Branch<Float> Search(int64_t feature, std::span<const Interval> intervals) {
    const auto among = [&](std::span<const Interval> some) {
      if (some.size() == 1) return some.front().place;
      const Branch<Float> branch = Search(feature, some);
      list_.push_back(branch);
      return std::ssize(list_) - 1;
    };
    const size_t half = intervals.size() / 2;
    const Place low = among(intervals.first(half));
    const Place high = among(intervals.subspan(half));
    return Divide(feature, intervals[half - 1].bound, low, high, /*is_nan_high=*/true);
  }

  const std::vector<Forest::Split>& splits_;
  std::vector<Branch<Float>> list_;
  std::vector<Place> pending_;
};

// What lies below a place.
struct Reach {
  void Include(const Reach& other) {
    depth = std::max(depth, other.depth);
    first_target = std::min(first_target, other.first_target);
    last_target = std::max(last_target, other.last_target);
  }

  int64_t depth = 0;
  int64_t first_target = std::numeric_limits<int32_t>::max();
  int64_t last_target = 0;
};

// For each tree. The walk has a stack of its own, since a tree may be deeper than the call stack.
template <typename Float>
std::vector<Reach> ReachOfTrees(const Forest& forest, const std::vector<Branch<Float>>& branches) {
  enum class Visit : uint8_t { kNotYet, kOpen, kDone };
  std::vector<Visit> visits(branches.size());
  std::vector<Reach> reaches(branches.size());
  const auto reach_of = [&](Place place) {
    if (place >= 0) return reaches[place];
    Reach reach;
    for (const auto [target, weight] : forest.leaves[~place]) reach.Include({0, target, target});
    return reach;
  };
  for (std::vector<Place> stack = forest.roots; !stack.empty();) {
    const Place place = stack.back();
    if (place >= 0 && visits[place] == Visit::kNotYet) {
      visits[place] = Visit::kOpen;
      for (const Place child : {branches[place].first, branches[place].second}) {
        if (child >= 0 && visits[child] == Visit::kOpen) Reject("a tree has a cycle");
        stack.push_back(child);
      }
      continue;
    }
    stack.pop_back();
    if (place < 0 || visits[place] == Visit::kDone) continue;
    visits[place] = Visit::kDone;
    reaches[place] = reach_of(branches[place].first);
    reaches[place].Include(reach_of(branches[place].second));
    ++reaches[place].depth;
  }
  std::vector<Reach> of_trees;
  for (const Place root : forest.roots) of_trees.push_back(reach_of(root));
  return of_trees;
}

// The operands of a `forest`.
template <typename Float, typename Word>
class Tables {
 public:
  Tables(const Forest& forest, Fn fn) : forest_(forest), fn_(fn), branches_(forest) {
    const std::vector<Reach> reaches = ReachOfTrees(forest, branches_.list());
    for (const Reach& reach : reaches) {
      width_ = std::max(width_, reach.last_target - reach.first_target + 1);
      steps_ += reach.depth;
    }
    CheckTableSize(width_);
    for (const auto [root, reach] : llvm::zip(forest.roots, reaches)) {
      const int64_t first_target = std::min(reach.first_target, forest.targets - width_);
      for (const int64_t column : {AddTree(root, first_target), reach.depth, first_target}) {
        trees_.push_back(static_cast<int32_t>(column));
      }
    }
  }

  Value AddOperation(Value rows, const std::string& name, Builder& graph) const {
    const auto store = [&]<typename T>(const char* what, const std::vector<T>& elements,
                                       ElementType type, int64_t columns) {
      HostTensor table(type, {std::ssize(elements) / columns, columns});
      if (!table.allocated()) Reject("the trees do not fit in memory");
      std::ranges::copy(std::as_bytes(std::span(elements)), table.mutable_data());
      return graph.Stored(name + what, table);
    };
    const ElementType word = sizeof(Word) == 8 ? ElementType::kI64 : ElementType::kI32;
    const Value nodes = store("/nodes", nodes_, word, ForestOp::kNodeColumns);
    const Value values = store("/values", values_, ElementOf(rows), width_);
    const Value trees = store("/trees", trees_, ElementType::kI32, ForestOp::kTreeColumns);
    return graph.create<ForestOp>(WithShape(rows, {ShapeOf(rows)[0], forest_.targets}), fn_, rows,
                                  nodes, values, trees, steps_);
  }

 private:
  int64_t NewNodes(int64_t count) {
    CheckTableSize(std::ssize(nodes_));
    nodes_.resize(nodes_.size() + count * ForestOp::kNodeColumns);
    return std::ssize(nodes_) / ForestOp::kNodeColumns - count;
  }

  // Gives its root. Where several branches lead to one, each has a copy of that one node.
  int64_t AddTree(Place root, int64_t first_target) {
    const int64_t root_node = NewNodes(1);
    llvm::DenseMap<Place, int64_t> children;
    for (llvm::SmallVector<std::pair<Place, int64_t>> stack = {{root, root_node}};
         !stack.empty();) {
      const auto [place, node] = stack.pop_back_val();
      if (place < 0) {
        SetNode(node, RowOf(forest_.leaves[~place], first_target), kNan, 0, node - 1);
        continue;
      }
      const Branch<Float>& branch = branches_.list()[place];
      const auto [entry, is_new] = children.try_emplace(place);
      if (is_new) {
        entry->second = NewNodes(2);
        stack.append({{branch.second, entry->second + 1}, {branch.first, entry->second}});
      }
      SetNode(node, std::bit_cast<Word>(branch.threshold), branch.scale, branch.feature,
              entry->second);
    }
    return root_node;
  }

  void SetNode(int64_t node, Word threshold, Float scale, int64_t feature, int64_t child) {
    Word* words = &nodes_[node * ForestOp::kNodeColumns];
    words[ForestOp::kThreshold] = threshold;
    words[ForestOp::kScale] = std::bit_cast<Word>(scale);
    words[ForestOp::kFeature] = static_cast<Word>(feature);
    words[ForestOp::kChild] = static_cast<Word>(child);
  }

  // Equal rows are shared. The leaves of a fully grown classifier have only one for each class.
  Word RowOf(const Forest::Leaf& leaf, int64_t first_target) {
    const int64_t start = std::ssize(values_);
    CheckTableSize(start);
    values_.resize(start + width_, static_cast<Float>(ForestOp::Identity(fn_)));
    for (const auto [target, weight] : leaf) {
      Float& value = values_[start + target - first_target];
      // Adding zero makes a weight of -0 differ from none.
      value = static_cast<Float>(ApplyFn(fn_, ElementType::kF64, double{value}, weight + 0.0));
    }
    if (width_ == 1) return static_cast<Word>(start);
    const llvm::StringRef bytes(reinterpret_cast<const char*>(&values_[start]),
                                width_ * sizeof(Float));
    const auto [entry, is_new] = rows_.try_emplace(bytes, start / width_);
    if (!is_new) values_.resize(start);
    return entry->second;
  }

  const Forest& forest_;
  Fn fn_;
  Branches<Float> branches_;
  int64_t width_ = 1;
  int64_t steps_ = 0;
  std::vector<Word> nodes_;
  std::vector<Float> values_;
  std::vector<int32_t> trees_;
  llvm::StringMap<Word> rows_;
};

}  // namespace

Term AddForest(const Forest& forest, Fn fn, Value rows, const std::string& name, Builder& graph) {
  CheckPlaces(forest, ShapeOf(rows)[1], graph);
  return {graph, ElementOf(rows) == ElementType::kF64
                     ? Tables<double, int64_t>(forest, fn).AddOperation(rows, name, graph)
                     : Tables<float, int32_t>(forest, fn).AddOperation(rows, name, graph)};
}

}  // namespace ingot::frontend
