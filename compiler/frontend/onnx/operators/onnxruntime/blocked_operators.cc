// Convolutions and pools in ONNX Runtime's blocked layout, NCHWc, which a session writes into its
// optimized model. A tensor whose shape says [n, c, h, w] then holds [n, c / block, h, w, block].
//
// Each operator undoes the layout and restores it, and between neighbours the two cancel.

#include "base/option.h"
#include "compiler/frontend/onnx/operators/helpers/delegation.h"
#include "compiler/frontend/onnx/operators/helpers/window_geometry.h"

namespace ingot::frontend::onnx {
namespace {

// A wrong size would give wrong results and no error, so the user has to state it.
int64_t BlockSize(const Builder& graph) {
  if (const std::optional<int64_t> size = graph.options().nchwc_block) return *size;
  Reject(
      "ONNX Runtime optimized this model for one kind of processor, and the file does not record "
      "which. Compile the original model, or pass {} if a machine like this one wrote the file",
      Option("nchwc-block host"));
}

Dim BlocksIn(const Dim& channels, int64_t block) {
  if (Mod(channels, block) != 0) {
    Reject(
        "{} channels are not whole blocks of {}, so ONNX Runtime optimized the model for another "
        "processor; use the original model",
        channels.ToString(), block);
  }
  return FloorDiv(channels, block);
}

// To and from [n, h, w, c].
Value Unblock(Value x, Builder& graph) {
  const Shape& s = ShapeOf(x);
  const int64_t block = BlockSize(graph);
  const Value blocks = graph.Reshape(x, {s[0], BlocksIn(s[1], block), s[2], s[3], block});
  return graph.MergeAxesFrom(graph.MoveAxis(blocks, 1, 3), 3);
}

Value Block(Value x, Builder& graph) {
  const Shape& s = ShapeOf(x);
  const int64_t block = BlockSize(graph);
  const Value blocks = graph.Reshape(x, {s[0], s[1], s[2], BlocksIn(s[3], block), block});
  return graph.Reshape(graph.MoveAxis(blocks, 3, 1), {s[0], s[3], s[1], s[2]});
}

Value Image(const Node& node, size_t position, Builder& graph) {
  return ChannelsFirst(Unblock(node.InputOfRank(position, 4, 4), graph), graph);
}

Value Blocked(std::string_view type, const Node& node, const Values& inputs, Builder& graph) {
  return Block(ChannelsLast(Delegate(type, node, inputs, graph), graph), graph);
}

Outputs ReorderInput(const Node& node, Builder& graph) {
  const Value given = node.InputOfRank(0, 4, 4);
  const Value x = node.Flag("channels_last") ? given : ChannelsLast(given, graph);
  const Shape high = {0, 0, 0, Mod(-ShapeOf(x)[3], BlockSize(graph))};
  return Block(graph.Pad(x, graph.Scalar(ElementOf(x), 0), Shape(4), high), graph);
}

Outputs ReorderOutput(const Node& node, Builder& graph) {
  const Value all = Unblock(node.InputOfRank(0, 4, 4), graph);
  const Dim channels = Positive(node.Get<int64_t>("channels"), "channels");
  graph.RequireAtMost(channels, ShapeOf(all)[3]);
  const Value x = graph.SliceAxis(all, 3, 0, channels);
  return node.Flag("channels_last") ? x : ChannelsFirst(x, graph);
}

// A filter has its outputs in blocks, and its inputs too if they fill one. If they do not, the
// image is not blocked either, unless the convolution is depthwise.
Outputs Conv(const Node& node, Builder& graph) {
  const Value given = node.InputOfRank(1, 4, 4);
  const Shape& s = ShapeOf(given);
  const int64_t block = BlockSize(graph);
  const bool is_thin = !IsKnownAtMost(block, s[1]);
  const int64_t inner = is_thin ? 1 : block;
  const Shape stored = {BlocksIn(s[0], block), BlocksIn(s[1], inner), s[2], s[3], inner, block};
  const Value filter =
      graph.Reshape(graph.Transpose(graph.Reshape(given, stored), {0, 5, 1, 4, 2, 3}), s);
  const bool is_plain = is_thin && node.Int("group", 1) == 1;
  const Values inputs = {is_plain ? node.Input(0) : Image(node, 0, graph), filter,
                         node.InputIfGiven(2), node.HasInput(3) ? Image(node, 3, graph) : Value()};
  return Blocked("com.microsoft.FusedConv", node, inputs, graph);
}

Outputs AveragePool(const Node& node, Builder& graph) {
  return Blocked("AveragePool", node, {Image(node, 0, graph)}, graph);
}

Outputs GlobalAveragePool(const Node& node, Builder& graph) {
  return Blocked("GlobalAveragePool", node, {Image(node, 0, graph)}, graph);
}

Outputs GlobalMaxPool(const Node& node, Builder& graph) {
  return Blocked("GlobalMaxPool", node, {Image(node, 0, graph)}, graph);
}

Outputs MaxPool(const Node& node, Builder& graph) {
  return Blocked("MaxPool", node, {Image(node, 0, graph)}, graph);
}

Outputs Upsample(const Node& node, Builder& graph) {
  const Value image = Image(node, 0, graph);
  const Value scales = graph.Constant(ListTensor(ElementType::kF32, node.Get<Sizes>("scales")));
  const auto text = [&](std::string_view name, std::string_view otherwise) {
    return Attribute{.name = name, .value = node.Find<std::string_view>(name).value_or(otherwise)};
  };
  const std::vector settings = {text("mode", "nearest"), text("nearest_mode", "floor"),
                                text("coordinate_transformation_mode", "asymmetric")};
  const Values inputs = node.opset() < 11 ? Values{image, scales} : Values{image, {}, scales};
  return Blocked("Resize", WithSettings(node, settings), inputs, graph);
}

}  // namespace

OperatorTable BlockedOperators() {
  return {
      {"com.microsoft.nchwc.AveragePool", AveragePool},
      {"com.microsoft.nchwc.Conv", Conv},
      {"com.microsoft.nchwc.GlobalAveragePool", GlobalAveragePool},
      {"com.microsoft.nchwc.GlobalMaxPool", GlobalMaxPool},
      {"com.microsoft.nchwc.MaxPool", MaxPool},
      {"com.microsoft.nchwc.ReorderInput", ReorderInput},
      {"com.microsoft.nchwc.ReorderOutput", ReorderOutput},
      {"com.microsoft.nchwc.Upsample", Upsample},
  };
}

}  // namespace ingot::frontend::onnx
