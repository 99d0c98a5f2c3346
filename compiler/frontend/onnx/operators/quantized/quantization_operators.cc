// Conversions to and from quantized tensors, and operators that compute in floats between two such
// conversions. ONNX Runtime's quantizer writes the latter.

#include "compiler/frontend/onnx/operators/helpers/delegation.h"
#include "compiler/frontend/onnx/operators/helpers/quantization.h"
#include "compiler/frontend/onnx/operators/helpers/window_geometry.h"

namespace ingot::frontend::onnx {
namespace {

using enum ElementType;

// A scale or a zero point for input 0: one in all, one per position on an axis, or one per block.
Term LinearParameter(const Node& node, size_t position, Builder& graph) {
  const Shape& shape = ShapeOf(node.Input(0));
  const int64_t block = node.Int("block_size", 0);
  if (block != 0 && node.HasInput(position)) {
    return RepeatBlocks(node.Input(position), shape, node.AxisAttribute(1, std::ssize(shape)),
                        Positive(block, "block_size"), graph);
  }
  const Term parameter = Parameter(node, position, node.Int("axis", 1), std::ssize(shape), graph);
  return {graph, graph.Stretch(parameter, shape)};
}

// The type in `attribute`, or else that of the scale.
ElementType FloatType(const Node& node, std::string_view attribute) {
  const int64_t number = node.Int(attribute, 0);
  const NumberType type = number != 0 ? NumberType::Numbered(number) : NumberType::OfInput(node, 1);
  return type.narrow != nullptr ? kF32 : type.carrier;
}

Outputs QuantizeLinear(const Node& node, Builder& graph) {
  const ElementType precision = FloatType(node, "precision");
  const Term scaled = node.Input(0).As(precision) / LinearParameter(node, 1, graph).As(precision);
  NumberType type{kU8};
  if (const int64_t number = node.Int("output_dtype", 0)) type = NumberType::Numbered(number);
  if (node.HasInput(2)) type = NumberType::OfInput(node, 2);
  return Operands{Quantize(node, scaled, LinearParameter(node, 2, graph), type, graph)};
}

Outputs DequantizeLinear(const Node& node, Builder& graph) {
  const ElementType type = FloatType(node, "output_dtype");
  const Term scale = LinearParameter(node, 1, graph);
  return Dequantize(node.Input(0), scale, LinearParameter(node, 2, graph)).As(type);
}

Outputs DynamicQuantizeLinear(const Node& node, Builder& graph) {
  const auto [values, scale, zero] = QuantizeByRange(node.Input(0), graph);
  return Values{values, scale, zero};
}

// An input that is followed by its scale and its zero point.
Term RealInput(const Node& node, size_t position, Builder& graph) {
  const Term scale = node.Scalar(position + 1);
  return Dequantize(node.Input(position), scale, ScalarParameter(node, position + 2, graph));
}

// Quantizes to the type of the input `like`, by the scale at `position` and the zero point after
// it.
Outputs Requantize(const Node& node, Value y, size_t position, size_t like, Builder& graph) {
  const Term scaled = Term(graph, y) / node.Scalar(position);
  return Operands{Quantize(node, scaled, ScalarParameter(node, position + 1, graph),
                           NumberType::OfInput(node, like), graph)};
}

template <Fn kFn>
Outputs QLinearBinary(const Node& node, Builder& graph) {
  const Term a = RealInput(node, 0, graph);
  return Requantize(node, a.Apply(kFn, RealInput(node, 3, graph)), 6, 0, graph);
}

Outputs QLinearUnary(std::string_view type, const Node& node, Builder& graph) {
  const bool channels_last = node.Flag("channels_last") && RankOf(node.Input(0)) > 2;
  const Value x = RealInput(node, 0, graph);
  const Value y = Delegate(type, node, {channels_last ? ChannelsFirst(x, graph) : x}, graph);
  return Requantize(node, channels_last ? ChannelsLast(y, graph) : y, 3, 0, graph);
}

Outputs QLinearAveragePool(const Node& node, Builder& graph) {
  return QLinearUnary("AveragePool", node, graph);
}

Outputs QLinearGlobalAveragePool(const Node& node, Builder& graph) {
  return QLinearUnary("GlobalAveragePool", node, graph);
}

Outputs QLinearLeakyRelu(const Node& node, Builder& graph) {
  return QLinearUnary("LeakyRelu", node, graph);
}

Outputs QLinearSigmoid(const Node& node, Builder& graph) {
  return QLinearUnary("Sigmoid", node, graph);
}

// Before opset 13, a softmax takes in all axes from `axis` on.
Outputs QLinearSoftmax(const Node& node, Builder& graph) {
  const Value x = RealInput(node, 0, graph);
  const int64_t axis = node.AxisAttribute(-1, RankOf(x));
  const int64_t last = RankOf(x) - 1;
  const Value y = node.Get<int64_t>("opset") < 13
                      ? graph.Reshape(graph.Softmax(graph.MergeAxesFrom(x, axis)), ShapeOf(x))
                      : graph.MoveAxis(graph.Softmax(graph.MoveAxis(x, axis, last)), last, axis);
  return Requantize(node, y, 3, 0, graph);
}

Outputs QLinearConcat(const Node& node, Builder& graph) {
  Values parts = {RealInput(node, 2, graph)};
  for (size_t i = 5; i < node.input_count(); i += 3) parts.push_back(RealInput(node, i, graph));
  return Requantize(node, Delegate("Concat", node, parts, graph), 0, 2, graph);
}

Outputs QLinearWhere(const Node& node, Builder& graph) {
  const Term chosen = RealInput(node, 1, graph);
  return Requantize(node, Select(node.Input(0), chosen, RealInput(node, 4, graph)), 7, 1, graph);
}

// Both the table and its parameters are gathered first, so that the table stays quantized.
Outputs GatherBlockQuantized(const Node& node, Builder& graph) {
  const int64_t rank = RankOf(node.InputOfRank(0, 1, kMostAxes));
  const int64_t gather_axis = Axis(node.Int("gather_axis", 0), rank);
  const int64_t quantize_axis = Axis(node.Int("quantize_axis", 1), rank);
  const int64_t block = Positive(node.Int("block_size", 128), "block_size");
  const int64_t bits = node.Int("bits", 4);
  const bool packed = NumberType::OfInput(node, 0).narrow == nullptr;
  const Term table = packed ? SplitBytes(node.Input(0), bits, graph) : node.Input(0);
  const Term indices = node.Indices(1);
  const Term rows(graph, graph.Gather(table, {indices}, gather_axis));

  Shape blocks = ShapeOf(table);
  blocks[quantize_axis] = CeilDiv(blocks[quantize_axis], block);
  const auto for_rows = [&](Value parameter) -> Term {
    if (gather_axis == quantize_axis) {
      parameter = RepeatBlocks(parameter, ShapeOf(table), quantize_axis, block, graph);
      return {graph, graph.Gather(parameter, {indices}, gather_axis)};
    }
    const int64_t axis = quantize_axis + (quantize_axis > gather_axis ? RankOf(indices) - 1 : 0);
    parameter = graph.Gather(graph.Stretch(parameter, blocks), {indices}, gather_axis);
    return RepeatBlocks(parameter, ShapeOf(rows), axis, block, graph);
  };
  Term zero(graph, graph.Scalar(kF32, packed ? 1 << (bits - 1) : 0));
  if (node.HasInput(3)) {
    const Term given = node.InputOfRank(3, rank, rank);
    zero = for_rows(packed ? LeadingFields(given, bits, blocks.back(), graph) : given);
  }
  return Dequantize(rows, for_rows(node.Input(2)), zero).As(ElementOf(node.Input(2)));
}

Outputs QEmbedLayerNormalization(const Node& node, Builder& graph) {
  Values inputs(8);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!node.HasInput(i)) continue;
    // The three tables, gamma and beta have their scales 6 places on, and their zero points 11.
    inputs[i] = i < 2 || i == 7 ? node.Input(i)
                                : Dequantize(node.Input(i), ScalarParameter(node, i + 6, graph),
                                             ScalarParameter(node, i + 11, graph));
  }
  return AllOperators().at("com.microsoft.EmbedLayerNormalization")(node.WithInputs(inputs), graph);
}

}  // namespace

OperatorTable QuantizationOperators() {
  return {
      {"DequantizeLinear", DequantizeLinear},
      {"DynamicQuantizeLinear", DynamicQuantizeLinear},
      {"QuantizeLinear", QuantizeLinear},
      {"com.microsoft.DequantizeLinear", DequantizeLinear},
      {"com.microsoft.GatherBlockQuantized", GatherBlockQuantized},
      {"com.microsoft.QEmbedLayerNormalization", QEmbedLayerNormalization},
      {"com.microsoft.QLinearAdd", QLinearBinary<Fn::kAdd>},
      {"com.microsoft.QLinearAveragePool", QLinearAveragePool},
      {"com.microsoft.QLinearConcat", QLinearConcat},
      {"com.microsoft.QLinearGlobalAveragePool", QLinearGlobalAveragePool},
      {"com.microsoft.QLinearLeakyRelu", QLinearLeakyRelu},
      {"com.microsoft.QLinearMul", QLinearBinary<Fn::kMul>},
      {"com.microsoft.QLinearSigmoid", QLinearSigmoid},
      {"com.microsoft.QLinearSoftmax", QLinearSoftmax},
      {"com.microsoft.QLinearWhere", QLinearWhere},
      {"com.microsoft.QuantizeLinear", QuantizeLinear},
  };
}

}  // namespace ingot::frontend::onnx
