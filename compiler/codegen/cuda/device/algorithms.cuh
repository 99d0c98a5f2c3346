// The FFT, and non-maximum suppression.

#ifndef INGOT_DEVICE_ALGORITHMS
#define INGOT_DEVICE_ALGORITHMS

namespace ingot {

// One of a stage's butterflies, in Stockham's form, on rows of n real and then n imaginary parts.
// Runs of `stride` sums alternate with runs of as many rotated differences.
DEVICE void Butterfly(const f64* from, f64* to, i64 n, i64 stride, i64 number) {
  const i64 j = number & (n / 2 - 1);
  const i64 first = 4 * (number - j) + j;
  const i64 run = j & -stride;
  const f64 angle = -6.283185307179586 * f64(run) / f64(n);
  f64 difference[2];
  UNROLLED(part, 2) {
    const f64 a = Read<f64>(from, first + part * n);
    const f64 b = Read<f64>(from, first + part * n + n / 2);
    Write(to, first + part * n + run, a + b);
    difference[part] = a - b;
  }
  const f64 cosine = Cos(angle);
  const f64 sine = Sin(angle);
  Write(to, first + run + stride, difference[0] * cosine - difference[1] * sine);
  Write(to, first + n + run + stride, difference[0] * sine + difference[1] * cosine);
}

struct Box {
  DEVICE f32 Area() const { return Max(high[0] - low[0], 0.f) * Max(high[1] - low[1], 0.f); }

  f32 low[2];
  f32 high[2];
};

struct BoxList {
  DEVICE Box At(i64 position) const {
    const Vector<f32, 4> box = Read<Vector<f32, 4>>(boxes, 4 * position);
    return {{box[0], box[1]}, {box[2], box[3]}};
  }

  DEVICE bool Overlap(const Box& a, const Box& b) const {
    Box shared;
    UNROLLED(axis, 2) {
      shared.low[axis] = Max(a.low[axis], b.low[axis]);
      shared.high[axis] = Min(a.high[axis], b.high[axis]);
    }
    return shared.Area() / (a.Area() + b.Area() - shared.Area()) > threshold;
  }

  const f32* boxes;
  i64 count;
  f32 threshold;
};

// The block takes a candidate for each thread at a time. All first meet the boxes that were kept
// before. Then the first survivor is kept, and meets the others, until none is left.
template <int kThreads>
DEVICE void Suppress(const BoxList& list, const i64* candidates, i64 length, i64* kept, i64 most) {
  const auto first_of = [](bool holds) {
    return Combine<kThreads, 1, int, Min>(holds ? Thread() : kThreads, kThreads).all;
  };
  i64 count = 0;
  int end = kThreads;
  for (i64 first = 0; end == kThreads && count < most; first += kThreads) {
    const i64 position = first + Thread() < length ? Read<i64>(candidates, first + Thread()) : -1;
    end = first_of(position < 0 || position >= list.count);
    bool survives = Thread() < end;
    const Box box = survives ? list.At(position) : Box{};
    for (i64 i = 0; survives && i < count; ++i) {
      survives = !list.Overlap(box, list.At(Read<i64>(kept, i)));
    }
    for (int best; count < most && (best = first_of(survives)) < kThreads; ++count) {
      if (Thread() == best) Write(kept, count, position);
      const Box other = list.At(Read<i64>(candidates, first + best));
      survives = survives && Thread() != best && !list.Overlap(box, other);
    }
  }
  for (i64 i = count + Thread(); i < most; i += kThreads) Write(kept, i, i64(-1));
}

}  // namespace ingot

#endif  // INGOT_DEVICE_ALGORITHMS
