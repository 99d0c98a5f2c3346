// Reductions and scans across the threads of a team, in an order that never varies.

#ifndef INGOT_DEVICE_TEAMS
#define INGOT_DEVICE_TEAMS

namespace ingot {

template <typename T>
struct Totals {
  T before;  // Of the members with lower numbers.
  T all;     // The same bits in every member.
};

// A team is kSize threads that lie kStride apart; both are powers of two. All threads of the block
// must call this. A team that spans warps takes a T of shared memory for each thread of the block.
template <int kSize, int kStride, typename T, T (*kCombine)(T, T)>
DEVICE Totals<T> Combine(T value, T identity) {
  constexpr int kSpan = kSize * kStride;
  Totals<T> totals{identity, value};
#pragma unroll
  for (int mask = kStride; mask < kSpan && mask < 32; mask *= 2) {
    const T other = Exchange(totals.all, mask);
    const bool is_later = (Thread() & mask) != 0;
    if (is_later) totals.before = kCombine(other, totals.before);
    totals.all = kCombine(is_later ? other : totals.all, is_later ? totals.all : other);
  }
  if constexpr (kSize > 1 && kSpan > 32) {
    constexpr int kStep = kStride > 32 ? kStride : 32;
    Write(Shared<T>(0), Thread(), totals.all);
    Barrier();
    const int first = Thread() / kSpan * kSpan + Thread() % kStep;
    totals.all = identity;
    UNROLLED(part, kSpan / kStep) {
      if (first + part * kStep == Thread()) totals.before = kCombine(totals.all, totals.before);
      totals.all = kCombine(totals.all, Read<T>(Shared<T>(0), first + part * kStep));
    }
    Barrier();
  }
  return totals;
}

}  // namespace ingot

#endif  // INGOT_DEVICE_TEAMS
