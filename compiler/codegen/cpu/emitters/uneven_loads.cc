#include "compiler/codegen/cpu/emitters/uneven_loads.h"

#include <optional>

namespace ingot::cpu {
namespace {

// An offset as it is while all lanes lie in one row: div(i + lane, n) is then div(i, n).
class WithinRow {
 public:
  WithinRow(Dim lane, int64_t count) : lane_(std::move(lane)), count_(count) {}

  // The lanes lie in one row where none of these is negative.
  const Shape& guards() const { return guards_; }

  Dim Of(const Dim& dim) {
    if (!dim.DependsOn(lane_)) return dim;
    Dim sum = dim.offset();
    for (const Dim::Term& term : dim.terms()) {
      Dim product = term.coefficient;
      for (const Dim::AtomRef& factor : term.factors) product = product * Of(factor);
      sum = sum + product;
    }
    return sum;
  }

 private:
  Dim Of(const Dim::AtomRef& atom) {
    using Kind = Dim::Atom::Kind;
    const Dim& length = atom->rhs;
    if ((atom->kind != Kind::kFloorDiv && atom->kind != Kind::kMod) || length.DependsOn(lane_)) {
      return Dim(atom);
    }
    const Dim place = Of(atom->lhs);
    // In a short row, most vectors would straddle an end.
    if (place.StrideOf(lane_) != Dim(1) || length.range().max < 2 * count_) {
      return Apply(atom->kind, place, length);
    }
    const Dim first = place - lane_;
    const Dim guard = length - count_ - Mod(first, length);
    if (!llvm::is_contained(guards_, guard)) guards_.push_back(guard);
    return atom->kind == Kind::kMod ? Mod(first, length) + lane_ : FloorDiv(first, length);
  }

  Dim lane_;
  int64_t count_;
  Shape guards_;
};

// The last of the loads ends at the last element that is wanted, so that none strays.
Val LoadByShuffles(Code& code, Address first, int64_t stride, const Lanes& lanes) {
  const int64_t count = lanes.count;
  const auto shuffle = [&](Val a, Val b, llvm::function_ref<int64_t(int64_t)> source) {
    return Shuffle(a, b, llvm::map_to_vector(llvm::seq(count), source));
  };
  const int64_t span = std::abs(stride) * (count - 1) + 1;
  Val result;
  for (int64_t covered = 0; covered < span; covered += count) {
    const int64_t start = (stride < 0 ? 1 - span : 0) + std::min(covered, span - count);
    Val mask;
    if (lanes.mask) {
      const Val none = code.Integer(0, ElementType::kBool).Spread(count);
      mask = shuffle(lanes.mask.Spread(count), none, [&](int64_t i) {
        return (start + i) % stride == 0 ? (start + i) / stride : count;
      });
    }
    const Val part = code.Load(code.At(first, start), count, mask);
    result = shuffle(result ? result : part, part, [&](int64_t lane) {
      const int64_t place = lane * stride - start;
      return place >= 0 && place < count ? count + place : lane;
    });
  }
  return result;
}

// The step from one lane to the next, if plain loads can take it. Where all lanes are masked off,
// their one address may be stray.
std::optional<int64_t> PlainStride(const Dim& offset, const Dim& lane, const Lanes& lanes) {
  const std::optional<Dim> stride = offset.StrideOf(lane);
  if (!stride || !stride->is_constant() || (*stride == 0 && lanes.mask)) return std::nullopt;
  return std::abs(stride->constant()) <= kWidestShuffledStride ? std::optional(stride->constant())
                                                               : std::nullopt;
}

}  // namespace

Val LoadUneven(Code& code, Address base, const Dim& offset, const Lanes& lanes) {
  const auto gather = [&] {
    return State{code.Load(code.At(base, offset), lanes.count, lanes.mask)};
  };
  const Dim lane = code.LaneNumbers(lanes.count);
  WithinRow row(lane, lanes.count);
  const Dim even = row.Of(offset);
  const std::optional<int64_t> stride = PlainStride(even, lane, lanes);
  // An index that was looked up is a vector too.
  const auto is_vector = [&](const Dim& dim) { return code.IsVector(dim); };
  if (!stride || is_vector(even - *stride * lane) || llvm::any_of(row.guards(), is_vector)) {
    return gather()[0];
  }
  const auto load = [&] {
    const Address first = code.At(base, even - *stride * lane);
    if (*stride == 0) return State{code.Load(first).Spread(lanes.count)};
    return State{*stride == 1 ? code.Load(first, lanes.count, lanes.mask)
                              : LoadByShuffles(code, first, *stride, lanes)};
  };
  if (row.guards().empty()) return load()[0];
  Val is_within = code.IsNonNegative(row.guards().front());
  for (const Dim& guard : llvm::drop_begin(row.guards()))
    is_within = is_within & code.IsNonNegative(guard);
  return code.If(is_within, load, gather)[0];
}

}  // namespace ingot::cpu
