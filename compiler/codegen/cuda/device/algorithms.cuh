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

// One list of a `suppress`, and the whole of its operands and its result.
struct Suppression {
  DEVICE Box At(i64 position) const {
    const Vector<f32, 4> box = Read<Vector<f32, 4>>(boxes, 4 * (image * count + position));
    return {{box[0], box[1]}, {box[2], box[3]}};
  }

  DEVICE i64 Candidate(i64 i) const { return i < length ? Read<i64>(candidates, list * length + i) : -1; }

  DEVICE bool Overlap(const Box& a, const Box& b) const {
    Box shared;
    UNROLLED(axis, 2) {
      shared.low[axis] = Max(a.low[axis], b.low[axis]);
      shared.high[axis] = Min(a.high[axis], b.high[axis]);
    }
    return shared.Area() / (a.Area() + b.Area() - shared.Area()) > threshold;
  }

  // The block takes a candidate for each thread at a time. All first meet the boxes that were kept
  // before. Then the first survivor is kept, and meets the others, until none is left.
  template <int kThreads>
  DEVICE void Run() const {
    const auto first_of = [](bool holds) {
      return Combine<kThreads, 1, int, Min>(holds ? Thread() : kThreads, kThreads).all;
    };
    i64 kept = 0;
    int end = kThreads;
    for (i64 first = 0; end == kThreads && kept < most; first += kThreads) {
      const i64 position = Candidate(first + Thread());
      end = first_of(position < 0 || position >= count);
      bool survives = Thread() < end;
      const Box box = survives ? At(position) : Box{};
      for (i64 i = 0; survives && i < kept; ++i) {
        survives = !Overlap(box, At(Read<i64>(result, list * most + i)));
      }
      for (int best; kept < most && (best = first_of(survives)) < kThreads; ++kept) {
        if (Thread() == best) Write(result, list * most + kept, position);
        survives = survives && Thread() != best && !Overlap(box, At(Candidate(first + best)));
      }
    }
    for (i64 i = kept + Thread(); i < most; i += kThreads) Write(result, list * most + i, i64(-1));
  }

  const f32* boxes;
  const i64* candidates;
  i64* result;
  f32 threshold;
  i64 image, list;
  i64 count, length, most;  // Of an image's boxes, of a list's candidates, and of those to keep.
};

}  // namespace ingot

#endif  // INGOT_DEVICE_ALGORITHMS
