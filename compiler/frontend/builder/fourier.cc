// A short transform is a matmul, and one of a power of two is an `fft`. Any other fixed length is
// split into its factors. What cannot be split becomes a convolution, which `fft`s compute.
//
// In this file signals are f64[rows, length, 1 or 2].

#include "compiler/frontend/builder/fourier.h"

#include <bit>
#include <cmath>
#include <numbers>

#include "compiler/frontend/builder/known_number.h"

namespace ingot::frontend {
namespace {

using std::numbers::pi;

constexpr int64_t kLongestMatmul = 64;
// A matmul beats the two longer transforms of a convolution up to here.
constexpr int64_t kLongestUnsplitMatmul = 256;

// Each part is [rows, length], or broadcasts to that.
struct Complex {
  Term real;
  Term imaginary;

  Complex Swapped() const { return {imaginary, real}; }

  friend Complex operator*(const Complex& a, const Complex& b) {
    const Term straight = a.real * b.real;
    const Term crossed = a.real * b.imaginary;
    return {straight - a.imaginary * b.imaginary, crossed + a.imaginary * b.real};
  }
};

// From a tensor that has the parts on `axis`, or only the real one.
Complex PartsOf(Value tensor, int64_t axis, Builder& graph) {
  const auto part = [&](int64_t i) {
    return Term(graph, graph.RemoveAxis(graph.SliceAxis(tensor, axis, i, 1), axis));
  };
  if (ShapeOf(tensor)[axis] == 2) return {part(0), part(1)};
  Shape missing(RankOf(tensor));
  missing[axis] = 2 - ShapeOf(tensor)[axis];
  tensor = graph.Pad(tensor, graph.Scalar(ElementType::kF64, 0), Shape(RankOf(tensor)), missing);
  return {part(0), part(1)};
}

Value Joined(const Complex& z, int64_t axis, Builder& graph) {
  return graph.Concat({graph.InsertAxis(z.real, axis), graph.InsertAxis(z.imaginary, axis)}, axis);
}

// Cuts the signals, or pads them with zeros.
Value WithLength(Value x, const Dim& length, Builder& graph) {
  const Dim kept = Min(ShapeOf(x)[1], length);
  return graph.Pad(graph.SliceAxis(x, 1, 0, kept), graph.Scalar(ElementType::kF64, 0), Shape(3),
                   {0, length - kept, 0});
}

Complex Fft(const Complex& z, double sign, Builder& graph) {
  const Complex y = PartsOf(graph.Fft(Joined(sign < 0 ? z : z.Swapped(), 1, graph)), 1, graph);
  return sign < 0 ? y : y.Swapped();
}

// As [rows, parts in, columns, parts out], the rotation of element (j, k) by j * k steps.
Term Rotations(const Fourier& fourier, const Shape& shape, Builder& graph) {
  const auto along = [&](int64_t axis) {
    return Term(graph, graph.Along(graph.Iota(shape[axis]), axis, 4));
  };
  const Term steps = (along(0) * along(2) % fourier.length).As(ElementType::kF64);
  const Term quarters = (along(1) - along(3)).As(ElementType::kF64);
  return (steps * (fourier.sign * 2 * pi) / fourier.length + quarters * (pi / 2)).Apply(Fn::kCos);
}

Value ByMatmul(const Fourier& fourier, Value x, const Dim& count, Builder& graph) {
  const Dims shape = ShapeOf(x);
  const Value matrix =
      graph.Reshape(Rotations(fourier, Join({shape.last(2), Shape{count, 2}}), graph),
                    {Product(shape.last(2)), 2 * count});
  return graph.Reshape(graph.Dot(graph.MergeAxesFrom(x, 1), matrix), {shape[0], count, 2});
}

// Cooley and Tukey's split: as a matrix of [a, b], transform the columns, rotate each element,
// transform the rows, and transpose.
Value ByFactors(const Fourier& fourier, Value x, int64_t a, Builder& graph) {
  const auto& [length, sign] = fourier;
  const int64_t b = length.constant() / a;
  const Dim rows = ShapeOf(x)[0];
  const Value matrix = graph.Reshape(WithLength(x, length, graph), {rows, a, b, ShapeOf(x)[2]});
  const Value columns = Fourier{a, sign}.Apply(graph.Transpose(matrix, {0, 2, 1, 3}), a, graph);
  const Value rotations = Rotations(fourier, {a, 2, b, 2}, graph);
  const auto share = [&](int64_t part) {
    const Term input(graph, graph.Transpose(graph.SliceAxis(columns, 3, part, 1), {0, 2, 1, 3}));
    return input * graph.RemoveAxis(graph.SliceAxis(rotations, 1, part, 1), 1);
  };
  const Term from_real = share(0);
  const Value both = Fourier{b, sign}.Apply(from_real + share(1), b, graph);
  return graph.Reshape(graph.Transpose(both, {0, 2, 1, 3}), {rows, length, 2});
}

// The least power of two that an `fft` takes, and that is at least `size`.
Dim PowerOfTwoFrom(const Dim& size) {
  Dim power = FftOp::kShortest;
  for (int64_t step = FftOp::kShortest; step < size.range().max; step *= 2) {
    power = power + step * IndicateLess(step, size);
  }
  return power;
}

// Bluestein's form. Since 2jk = j^2 + k^2 - (k - j)^2, the transform is a convolution with a chirp.
// That is cyclic over 2n - 1 elements or more, or over just n if n is even.
Value ByConvolution(const Fourier& fourier, Value x, const Dim& count, Builder& graph) {
  const Dim& n = fourier.length;
  const Dim least = graph.Abbreviated(PowerOfTwoFrom(n));
  const Dim period = graph.NewSize({FftOp::kShortest, 2 * least.range().max},
                                   least + least * IndicateLess(n, least));
  const Term place(graph, graph.InsertAxis(graph.Iota(period), 0));
  const Term distance = Min(place, place.Lift(period) - place);
  const Term angle =
      (distance * distance % (2 * n)).As(ElementType::kF64) * (fourier.sign * pi) / n;
  const Term is_used = distance < n;
  const Complex chirp{Select(is_used, angle.Apply(Fn::kCos), 0.0),
                      Select(is_used, angle.Apply(Fn::kSin), 0.0)};

  const Complex filter = Fft({chirp.real / period, -chirp.imaginary / period}, -1, graph);
  const Complex spectrum = Fft(PartsOf(WithLength(x, period, graph), 2, graph) * chirp, -1, graph);
  const Complex whole = Fft(spectrum * filter, 1, graph);
  const auto first = [&](const Complex& z) {
    const auto cut = [&](Value part) { return Term(graph, graph.SliceAxis(part, 1, 0, count)); };
    return Complex{cut(z.real), cut(z.imaginary)};
  };
  const Complex wanted = first(whole);
  return Joined(wanted * first(chirp), 2, graph);
}

// The factor nearest to the square root.
int64_t MiddleFactor(int64_t length) {
  auto factor = static_cast<int64_t>(std::sqrt(length));
  while (length % factor != 0) --factor;
  return factor;
}

Value Transform(const Fourier& fourier, Value x, const Dim& count, Builder& graph) {
  const int64_t most = fourier.length.range().max;
  if (most <= kLongestMatmul) return ByMatmul(fourier, x, count, graph);
  if (!fourier.length.is_constant()) return ByConvolution(fourier, x, count, graph);
  const auto first = [&](Value y) { return graph.SliceAxis(y, 1, 0, count); };
  if (std::has_single_bit(static_cast<uint64_t>(most))) {
    const Complex z = PartsOf(WithLength(x, most, graph), 2, graph);
    return first(Joined(Fft(z, fourier.sign, graph), 2, graph));
  }
  if (most <= kLongestUnsplitMatmul) return ByMatmul(fourier, x, count, graph);
  const int64_t factor = MiddleFactor(most);
  return factor > 1 ? first(ByFactors(fourier, x, factor, graph))
                    : ByConvolution(fourier, x, count, graph);
}

}  // namespace

Value Fourier::Apply(Value x, const Dim& count, Builder& graph) const {
  const Dims shape = ShapeOf(x);
  const Dims outer = shape.first(shape.size() - 2);
  const Value rows = graph.Reshape(x, Join({Shape{Product(outer)}, shape.last(2)}));
  return graph.Reshape(Transform(*this, rows, count, graph), Join({outer, Shape{count, 2}}));
}

}  // namespace ingot::frontend
