// Matmuls and convolutions of quantized tensors.

#include "compiler/frontend/onnx/operators/helpers/delegation.h"
#include "compiler/frontend/onnx/operators/helpers/quantization.h"
#include "compiler/frontend/onnx/operators/helpers/window_geometry.h"

namespace ingot::frontend::onnx {
namespace {

using enum ElementType;

Term PerRow(const Node& node, size_t position, Value matrix, Builder& graph) {
  return Parameter(node, position, -2, RankOf(matrix), graph);
}

Term PerColumn(const Node& node, size_t position, Value matrix, Builder& graph) {
  return Parameter(node, position, -1, RankOf(matrix), graph);
}

// Of input 0 and the input at `rhs`.
Term MatMulSums(const Node& node, size_t lhs_zero, size_t rhs, size_t rhs_zero, Builder& graph) {
  const Term a = node.Input(0);
  const Term b = node.Input(rhs);
  const Centered left(a, PerRow(node, lhs_zero, a, graph));
  return IntegerMatMul(node, left, {b, PerColumn(node, rhs_zero, b, graph)}, graph);
}

Term ConvSums(const Node& node, Term image, size_t image_zero, size_t filter, size_t filter_zero,
              Builder& graph) {
  const Centered left(image, ScalarParameter(node, image_zero, graph));
  const Term weights = node.Input(filter);
  return IntegerConv(node, left, {weights, Parameter(node, filter_zero, 0, RankOf(weights), graph)},
                     graph);
}

// Quantizes sums, of which one is worth `unit`, by the scale at `position` and the zero point
// after.
Operand Requantize(const Node& node, Term sums, Term unit, size_t position, Builder& graph) {
  const NumberType type = NumberType::OfInput(node, position + 1);
  const Term scaled = sums.As(kF32) * (unit / ScalarParameter(node, position, graph).As(kF32));
  return Quantize(node, scaled, ScalarParameter(node, position + 1, graph), type, graph);
}

Term WithBias(const Node& node, Term y, size_t position, Builder& graph) {
  if (!node.HasInput(position)) return y;
  return y + graph.Stretch(node.Input(position).As(ElementOf(y)), ShapeOf(y));
}

Outputs MatMulInteger(const Node& node, Builder& graph) { return MatMulSums(node, 2, 1, 3, graph); }

Outputs QLinearMatMul(const Node& node, Builder& graph) {
  const Term sums = MatMulSums(node, 2, 3, 5, graph);
  const Term row_scale = PerRow(node, 1, node.Input(0), graph).As(kF32);
  const Term unit = row_scale * PerColumn(node, 4, node.Input(3), graph).As(kF32);
  return Operands{Requantize(node, sums, unit, 6, graph)};
}

Outputs MatMulIntegerToFloat(const Node& node, Builder& graph) {
  const Term sums = MatMulSums(node, 4, 1, 5, graph);
  const Term row_scale = PerRow(node, 2, node.Input(0), graph).As(kF32);
  const Term unit = row_scale * PerColumn(node, 3, node.Input(1), graph).As(kF32);
  return WithBias(node, sums.As(kF32) * unit, 6, graph).As(ElementOf(node.Input(2)));
}

Outputs DynamicQuantizeMatMul(const Node& node, Builder& graph) {
  const auto [a, scale, zero] = QuantizeByRange(node.Input(0), graph);
  const Values inputs = {
      a, node.Input(1), scale, node.Input(2), zero, node.InputIfGiven(3), node.InputIfGiven(4)};
  return MatMulIntegerToFloat(node.WithInputs(inputs), graph);
}

// Without a scale for it, the result stays in f32.
Outputs QGemm(const Node& node, Builder& graph) {
  const auto matrix = [&](size_t position, std::string_view transposed) {
    const Term input = node.InputOfRank(position, 2, 2);
    return node.Flag(transposed) ? Term(graph, graph.Transpose(input, {1, 0})) : input;
  };
  const Centered a(matrix(0, "transA"), ScalarParameter(node, 2, graph));
  const Term b = matrix(3, "transB");
  const Term product = IntegerMatMul(node, a, {b, PerColumn(node, 5, b, graph)}, graph);
  const Term sums = WithBias(node, product, 6, graph);
  const Term row_scale = ScalarParameter(node, 1, graph) * node.Float("alpha", 1);
  const Term unit = row_scale * PerColumn(node, 4, b, graph);
  if (!node.HasInput(7)) return sums.As(kF32) * unit;
  return Operands{Requantize(node, sums, unit, 7, graph)};
}

Outputs ConvInteger(const Node& node, Builder& graph) {
  return ConvSums(node, node.Input(0), 2, 1, 3, graph);
}

Outputs QLinearConv(const Node& node, Builder& graph) {
  const bool channels_last = node.Flag("channels_last");
  Term image = node.InputOfRank(0, 3, kMostAxes);
  if (channels_last) image = {graph, ChannelsFirst(image, graph)};
  Term sums = ConvSums(node, image, 2, 3, 5, graph);
  if (node.HasInput(8)) sums = sums + Parameter(node, 8, 1, RankOf(sums), graph);
  const Term image_scale = ScalarParameter(node, 1, graph).As(kF32);
  const Term unit = image_scale * Parameter(node, 4, 1, RankOf(sums), graph).As(kF32);
  if (channels_last) {
    const Term stretched(graph, graph.Stretch(unit, ShapeOf(sums)));
    return Operands{Requantize(node, {graph, ChannelsLast(sums, graph)},
                               {graph, ChannelsLast(stretched, graph)}, 6, graph)};
  }
  return Operands{Requantize(node, sums, unit, 6, graph)};
}

// The weights are [columns, blocks, bytes of a block].
Outputs MatMulNBits(const Node& node, Builder& graph) {
  if (node.Flag("weight_prepacked")) Reject("weights that are packed for a GPU are not supported");
  // A level allows less accuracy, and demands none. Only that of int8 is worth taking.
  const bool rounds_activations = node.Int("accuracy_level", 0) == 4;
  const Term a = node.Input(0);
  const Dim depth = Positive(node.Get<int64_t>("K"), "K");
  const Dim columns = Positive(node.Get<int64_t>("N"), "N");
  const int64_t block = Positive(node.Get<int64_t>("block_size"), "block_size");
  const int64_t bits = CheckedBits(node.Int("bits", 4));
  const Dim blocks = CeilDiv(depth, block);
  const auto by_column = [&](size_t position) {
    const Value flat = node.Input(position);
    return graph.Regroup(flat, {columns, FloorDiv(Product(ShapeOf(flat)), columns)});
  };
  Term zeros(graph, graph.Broadcast(graph.Scalar(kU8, 1 << (bits - 1)), {columns, blocks}));
  if (node.HasInput(3)) {
    const Value given = by_column(3);
    zeros = {
        graph,
        graph.Conform(IsFloat(ElementOf(given)) ? given : LeadingFields(given, bits, blocks, graph),
                      {columns, blocks})};
  }
  const Value scales = graph.Conform(by_column(2), {columns, blocks});
  const Value codes = by_column(1);
  const Dim block_bytes = FloorDiv(Dim(block) * bits, 8);
  Value weights;
  if (!node.HasInput(4) && ShapeOf(codes)[1] == blocks * block_bytes &&
      block_bytes * 8 == Dim(block) * bits) {
    const Value wide = graph.Dequantize(graph.Regroup(codes, {columns, blocks, block_bytes}),
                                        graph.InsertAxis(scales, 2), graph.InsertAxis(zeros, 2),
                                        bits, ElementOf(a), rounds_activations);
    weights = graph.SliceAxis(graph.MergeAxesFrom(wide, 1), 1, 0, depth);
  } else {
    const auto by_weight = [&](Value parameter) -> Term {
      if (!node.HasInput(4)) return RepeatBlocks(parameter, {columns, depth}, 1, block, graph);
      return {graph, graph.Gather(parameter, {graph.Conform(node.Indices(4), {depth})}, 1)};
    };
    const Term integers = LeadingFields(codes, bits, depth, graph);
    weights = Dequantize(integers, by_weight(scales), by_weight(zeros)).As(ElementOf(a));
  }
  const Term product = Delegate("MatMul", node, {a, graph.Transpose(weights, {1, 0})}, graph);
  return WithBias(node, product, 5, graph);
}

// The 4-bit formats of bitsandbytes. A code picks a level, which its block's largest magnitude
// scales.
Outputs MatMulBnb4(const Node& node, Builder& graph) {
  const std::vector<double> fp4 = {0, 1.0 / 192,  2.0 / 3,  1,  1.0 / 3,  0.5,  1.0 / 6,  0.25,
                                   0, -1.0 / 192, -2.0 / 3, -1, -1.0 / 3, -0.5, -1.0 / 6, -0.25};
  const std::vector<double> nf4 = {
      -1,         -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0,
      0.07958030, 0.16093020,  0.24611230,  0.33791524,  0.44070983,  0.56261700,  0.72295684,  1};
  const auto type = node.Get<int64_t>("quant_type");
  if (type != 0 && type != 1) Reject("quant_type must be 0 or 1, not {}", type);
  node.IgnoreAttributes({"training_mode"});  // It changes only what ONNX Runtime keeps in memory.
  const Shape shape = {Positive(node.Get<int64_t>("N"), "N"),
                       Positive(node.Get<int64_t>("K"), "K")};
  const Dim count = Product(shape);
  // The first code of a byte is its high half.
  const Value bytes = graph.Regroup(node.Input(1), {CeilDiv(count, 2), 1});
  const Value pairs = graph.Reverse(SplitBytes(bytes, 4, graph), 1);
  const Value codes = graph.Cast(graph.SliceAxis(graph.MergeAxesFrom(pairs, 0), 0, 0, count), kI64);
  const Term levels(
      graph, graph.Gather(graph.Constant(ListTensor(kF32, type == 0 ? fp4 : nf4)), {codes}, 0));
  const Term scales = RepeatBlocks(node.InputOfRank(2, 1, 1), {count}, 0,
                                   Positive(node.Get<int64_t>("block_size"), "block_size"), graph);
  const Term a = node.Input(0);
  const Value b = graph.Reshape((levels * scales.As(kF32)).As(ElementOf(a)), shape);
  return Delegate("MatMul", node, {a, node.Flag("transB", true) ? graph.Transpose(b, {1, 0}) : b},
                  graph);
}

}  // namespace

OperatorTable QuantizedMatmulOperators() {
  return {
      {"ConvInteger", ConvInteger},
      {"MatMulInteger", MatMulInteger},
      {"QLinearConv", QLinearConv},
      {"QLinearMatMul", QLinearMatMul},
      {"com.microsoft.DynamicQuantizeMatMul", DynamicQuantizeMatMul},
      {"com.microsoft.MatMulBnb4", MatMulBnb4},
      {"com.microsoft.MatMulIntegerToFloat", MatMulIntegerToFloat},
      {"com.microsoft.MatMulNBits", MatMulNBits},
      {"com.microsoft.QGemm", QGemm},
      {"com.microsoft.QLinearConv", QLinearConv},
  };
}

}  // namespace ingot::frontend::onnx
