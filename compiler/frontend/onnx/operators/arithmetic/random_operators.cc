// Operators that draw random numbers. Each number is a hash of its node, of an input that differs
// in each call (see formats/manifest/random_abi.h), of the counters of the loops around it and of
// its own position. So every device and thread count gives the same.

#include <numbers>

#include "base/hash.h"
#include "compiler/frontend/onnx/file/tensor_reader.h"
#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {
namespace {

Term Bits(uint64_t bits, Builder& graph) {
  HostTensor scalar(ElementType::kU64, {});
  scalar.Set(0, static_cast<int64_t>(bits));
  return {graph, graph.Constant(scalar)};
}

// Output number `position` of the SplitMix64 generator whose state starts as `key`.
Term SplitMix(Term key, Value position, Builder& graph) {
  const auto fold = [](Term x, double bits) { return x ^ x.Apply(Fn::kShiftRight, bits); };
  Term x =
      key + (Term(graph, position).As(ElementType::kU64) + 1.0) * Bits(0x9e3779b97f4a7c15, graph);
  x = fold(x, 30) * Bits(0xbf58476d1ce4e5b9, graph);
  x = fold(x, 27) * Bits(0x94d049bb133111eb, graph);
  return fold(x, 31);
}

// What a node's numbers in this call follow from. As in ONNX Runtime, a node with a `seed` gives
// new numbers in each call, and the same series of them in each context.
Term KeyOfCall(const Node& node, Builder& graph) {
  const auto combine = [&](std::string_view label, Value input) {
    return SplitMix(Bits(Hash(label).low, graph), graph.Capture(input), graph);
  };
  const Attribute* seed = node.FindAttribute("seed");
  if (seed == nullptr) return combine(node.name(), graph.behaviour().seed);
  const bool is_integer = std::holds_alternative<int64_t>(seed->value);
  return combine(is_integer ? std::to_string(node.Get<int64_t>("seed"))
                            : std::to_string(node.Get<double>("seed")),
                 graph.behaviour().call_number);
}

// Evenly spread over [0, 1), in f32.
Term Uniform(const Node& node, const Shape& shape, Builder& graph) {
  // A name recurs where a node draws twice, where a loop is unrolled, and where nodes share it.
  const int64_t occurrence = graph.NextOccurrence("draw");
  Term key = KeyOfCall(node, graph);
  for (const Dim& counter : Join({graph.counters(), Shape{occurrence}})) {
    key = SplitMix(key, graph.DimValue(counter), graph);
  }
  std::optional<OpenValues>& open = graph.behaviour().open;
  const Value positions =
      open ? open->draws.emplace_back(graph.AddOpenValue(ElementType::kI64, shape))
           : graph.Reshape(graph.Iota(Product(shape)), shape);
  const Term bits = SplitMix(key, positions, graph);
  return bits.Apply(Fn::kShiftRight, 40.0).As(ElementType::kI32).As(ElementType::kF32) * 0x1p-24;
}

// The shape and the type of the result: those of the input if there is one, or the attributes'.
Shape ShapeToDraw(const Node& node) {
  if (node.HasInput(0)) return ShapeOf(node.Input(0));
  const auto sizes = node.Get<Sizes>("shape");
  const Shape shape(sizes.begin(), sizes.end());
  CheckShape(shape);
  return shape;
}

ElementType TypeToDraw(const Node& node, ElementType otherwise) {
  return ValueOrReject(ElementTypeFromOnnx(node.Int("dtype", static_cast<int64_t>(otherwise))));
}

ElementType TypeToDraw(const Node& node) {
  return TypeToDraw(node, node.HasInput(0) ? ElementOf(node.Input(0)) : ElementType::kF32);
}

Outputs RandomUniform(const Node& node, Builder& graph) {
  const double low = node.Float("low", 0);
  const Term unit = Uniform(node, ShapeToDraw(node), graph);
  return (unit * (node.Float("high", 1) - low) + low).As(TypeToDraw(node));
}

// By the Box-Muller transform.
Outputs RandomNormal(const Node& node, Builder& graph) {
  const Shape shape = ShapeToDraw(node);
  const Term radius = Sqrt(Log(1.0 - Uniform(node, shape, graph)) * -2.0);
  const Term angle = Uniform(node, shape, graph) * (2 * std::numbers::pi);
  const Term standard = radius * angle.Apply(Fn::kCos);
  return (standard * node.Float("scale", 1) + node.Float("mean", 0)).As(TypeToDraw(node));
}

Outputs Bernoulli(const Node& node, Builder& graph) {
  const Term chance = node.Input(0).As(ElementType::kF32);
  return (Uniform(node, ShapeOf(chance), graph) < chance).As(TypeToDraw(node));
}

// The class whose span of the cumulative distribution holds the draw.
Outputs Multinomial(const Node& node, Builder& graph) {
  const Term logits = node.InputOfRank(0, 2, 2).As(ElementType::kF32);
  const Shape& shape = ShapeOf(logits);
  graph.RequireAtMost(1, shape[1]);
  const Term ends(graph, graph.InsertAxis(graph.Scan(Fn::kAdd, graph.Softmax(logits)), 1));
  const Dim samples = Positive(node.Int("sample_size", 1), "sample_size");
  const Term draws =
      Uniform(node, {shape[0], samples, 1}, graph) * graph.SliceAxis(ends, 2, shape[1] - 1, 1);
  const Term passed(graph, graph.Reduce(Fn::kAdd, (ends <= draws).As(ElementType::kI64), {2}));
  return Min(passed, shape[1] - 1).As(TypeToDraw(node, ElementType::kI32));
}

Outputs Dropout(const Node& node, Builder& graph) {
  const Term x = node.Input(0);
  const auto scalar = [&](size_t position, ElementType type, double otherwise) {
    if (node.HasInput(position)) return node.Scalar(position).As(type);
    return Term(graph, graph.Scalar(type, otherwise)).As(type);
  };
  const Behaviour::Mode mode = graph.behaviour().mode;
  const Term training = scalar(2, ElementType::kBool, mode == Behaviour::Mode::kTraining ? 1 : 0);
  // These matter only where it drops.
  node.IgnoreAttributes({"ratio", "seed"});
  node.IgnoreInput(1);
  // Before opset 10, the mask has the type of the data.
  const ElementType mask_type = node.opset() < 10 ? ElementOf(x) : ElementType::kBool;
  if (mode == Behaviour::Mode::kInference || graph.folder().AsDims(training) == Shape{0}) {
    return Values{x, graph.Broadcast(graph.Scalar(mask_type, 1), ShapeOf(x))};
  }
  const Term ratio = Select(training, scalar(1, ElementType::kF32, node.Float("ratio", 0.5)), 0.0);
  const Term kept = Uniform(node, ShapeOf(x), graph) >= ratio;
  return Values{Select(kept, x * (1.0 / (1.0 - ratio)).As(ElementOf(x)), 0.0), kept.As(mask_type)};
}

}  // namespace

OperatorTable RandomOperators() {
  return {
      {"Bernoulli", Bernoulli},
      {"Dropout", Dropout},
      {"Multinomial", Multinomial},
      {"RandomNormal", RandomNormal},
      {"RandomNormalLike", RandomNormal},
      {"RandomUniform", RandomUniform},
      {"RandomUniformLike", RandomUniform},
  };
}

}  // namespace ingot::frontend::onnx
