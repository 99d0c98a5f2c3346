// Fourier transforms, and the windows and filters that go with them. A complex number is a last
// axis of size 2. All of it is computed in f64, so that a term that should cancel does.

#include <cmath>
#include <numbers>

#include "compiler/frontend/builder/fourier.h"
#include "compiler/frontend/builder/known_number.h"
#include "compiler/frontend/onnx/file/tensor_reader.h"
#include "compiler/frontend/onnx/operators/helpers/axis_list.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

using std::numbers::pi;

Term Counting(const Dim& size, int64_t axis, int64_t rank, Builder& graph) {
  return {graph, graph.Along(graph.Iota(size), axis, rank)};
}

Term Signal(const Node& node, int64_t least_rank, int64_t most_rank, Builder& graph) {
  const Term x = node.InputOfRank(0, least_rank, most_rank);
  graph.RequireAtMost(1, ShapeOf(x).back());
  graph.RequireAtMost(ShapeOf(x).back(), 2);
  return x.As(ElementType::kF64);
}

Outputs Dft(const Node& node, Builder& graph) {
  const Term input = Signal(node, 2, kMostAxes, graph);
  const Dim named = node.HasInput(2) ? graph.IntegerOf(node.Indices(2))
                                     : node.Int("axis", node.opset() < 20 ? 1 : -2);
  if (named == -1) Reject("the last axis holds the parts of complex numbers, and no signal");
  // A negative axis counts that last one.
  AxisMover mover(named + IndicateLess(named, 0), RankOf(input) - 1, graph);
  Term x(graph, mover.ToEnd(input));
  const int64_t axis = RankOf(x) - 2;
  const Dim given = ShapeOf(x)[axis];
  const bool inverse = node.Flag("inverse");
  const bool to_real = inverse && node.Flag("onesided");
  const Dim whole = to_real ? 2 * (given - 1) : given;
  const Dim length = node.HasInput(1) ? graph.SizeOf(node.Indices(1)) : whole;
  graph.RequireAtMost(1, length);
  const Dim half = FloorDiv(length, 2) + 1;

  const Dim used = Min(given, to_real ? half : length);
  x = {graph, graph.SliceAxis(x, axis, 0, used)};
  if (to_real) {
    // Each frequency stands for its mirror image too, unless it is its own.
    const Term twice = Counting(used, 0, 2, graph) * 2.0;
    x = Select(Equal(twice % length, 0.0), x, x * 2.0);
  }
  const Dim count = !inverse && node.Flag("onesided") ? half : length;
  Term y(graph, Fourier{length, inverse ? 1.0 : -1.0}.Apply(x, count, graph));
  if (to_real) y = {graph, graph.SliceAxis(y, axis + 1, 0, 1)};
  if (inverse) y = y / length;
  return mover.Back(y.As(ElementOf(node.Input(0))));
}

Outputs Stft(const Node& node, Builder& graph) {
  Term signal = node.InputOfRank(0, 2, 3).As(ElementType::kF64);
  // PyTorch leaves out the last axis of a real signal.
  signal =
      RankOf(signal) == 2 ? Term(graph, graph.InsertAxis(signal, 2)) : Signal(node, 3, 3, graph);
  const Dim total = ShapeOf(signal)[1];
  const Dim step = graph.SizeOf(node.Indices(1));
  Dim length = node.HasInput(2) ? ShapeOf(node.InputOfRank(2, 1, 1))[0] : total;
  if (node.HasInput(3)) length = graph.SizeOf(node.Indices(3));
  graph.RequireAtMost(1, step);
  graph.RequireAtMost(1, length);
  graph.RequireAtMost(length, total);
  const Term starts = Counting(FloorDiv(total - length, step) + 1, 0, 2, graph) * step;
  Term frames(graph, graph.Gather(signal, {starts + graph.Iota(length)}, 1));
  if (node.HasInput(2)) {
    frames =
        frames * graph.Along(graph.Conform(node.Input(2).As(ElementType::kF64), {length}), 0, 2);
  }
  const Dim count = node.Flag("onesided", true) ? FloorDiv(length, 2) + 1 : length;
  return graph.Cast(Fourier{length, -1}.Apply(frames, count, graph), ElementOf(node.Input(0)));
}

ElementType OutputType(const Node& node) {
  return ValueOrReject(
      ElementTypeFromOnnx(node.Int("output_datatype", static_cast<int64_t>(ElementType::kF32))));
}

// a - b * cos(t) + c * cos(2 * t)
Value CosineWindow(const Node& node, double a, double b, double c, Builder& graph) {
  const Dim size = graph.SizeOf(node.Indices(0));
  const Dim period = node.Flag("periodic", true) ? size : size - 1;
  const Term angle = Counting(size, 0, 1, graph).As(ElementType::kF64) * (2 * pi) / period;
  return (a - angle.Apply(Fn::kCos) * b + (angle * 2.0).Apply(Fn::kCos) * c).As(OutputType(node));
}

Outputs HannWindow(const Node& node, Builder& graph) {
  return CosineWindow(node, 0.5, 0.5, 0, graph);
}

Outputs HammingWindow(const Node& node, Builder& graph) {
  if (node.opset() < 29) return CosineWindow(node, 25.0 / 46, 21.0 / 46, 0, graph);
  return CosineWindow(node, node.Float("alpha", 0.54F), node.Float("beta", 0.46F), 0, graph);
}

Outputs BlackmanWindow(const Node& node, Builder& graph) {
  return CosineWindow(node, 0.42, 0.5, 0.08, graph);
}

// Each band is a triangle over three neighbours among points that are even on the mel scale, which
// is log(1 + hertz / 700) but for a factor.
Outputs MelWeightMatrix(const Node& node, Builder& graph) {
  const Dim bands = graph.SizeOf(node.Indices(0));
  const Dim length = graph.SizeOf(node.Indices(1));
  const auto real = [&](size_t position) { return node.Scalar(position).As(ElementType::kF64); };
  const Term lowest = Log(real(3) / 700.0 + 1.0);
  const Term step = (Log(real(4) / 700.0 + 1.0) - lowest) / (bands + 2);
  const auto point = [&](double neighbour) {
    const Term number = Counting(bands, 1, 2, graph).As(ElementType::kF64) + neighbour;
    const Term hertz = (Exp(number * step + lowest) - 1.0) * 700.0;
    return (hertz * (length + 1) / real(2)).Apply(Fn::kFloor);
  };
  const Term left = point(0);
  const Term peak = point(1);
  const Term right = point(2);
  const Term bin = Counting(FloorDiv(length, 2) + 1, 0, 2, graph).As(ElementType::kF64);
  const Term rising = (bin - left) / (peak - left);
  const Term slope = Select(bin < peak, rising, (right - bin) / (right - peak));
  return Select(~Equal(bin, peak), Max(slope, 0.0), 1.0).As(OutputType(node));
}

}  // namespace

OperatorTable SignalOperators() {
  return {
      {"BlackmanWindow", BlackmanWindow},   {"DFT", Dft},
      {"HammingWindow", HammingWindow},     {"HannWindow", HannWindow},
      {"MelWeightMatrix", MelWeightMatrix}, {"STFT", Stft},
  };
}

}  // namespace ingot::frontend::onnx
