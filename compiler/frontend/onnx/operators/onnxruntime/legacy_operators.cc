// Operators that ONNX has dropped, or has taken in under another name. ONNX Runtime still runs
// them, and older converters wrote them.

#include "compiler/frontend/onnx/operators/helpers/delegation.h"

namespace ingot::frontend::onnx {
namespace {

Outputs Affine(const Node& node, Builder&) {
  return node.Input(0) * node.Float("alpha", 1) + node.Float("beta", 0);
}

Outputs Scale(const Node& node, Builder&) { return node.Input(0) * node.Float("scale", 1); }

Outputs ScaledTanh(const Node& node, Builder&) {
  return Tanh(node.Input(0) * node.Get<double>("beta")) * node.Get<double>("alpha");
}

Outputs ParametricSoftplus(const Node& node, Builder& graph) {
  const Term x = node.Input(0) * node.Get<double>("beta");
  return Delegate("Softplus", node, {x}, graph) * node.Get<double>("alpha");
}

Outputs ImageScaler(const Node& node, Builder& graph) {
  const Term scaled = node.InputOfRank(0, 4, 4) * node.Float("scale", 1);
  const HostTensor bias = ListTensor(ElementOf(scaled), node.Get<std::vector<double>>("bias"));
  return scaled + graph.Along(graph.Conform(graph.Constant(bias), {ShapeOf(scaled)[1]}), 1, 4);
}

// The border is left, top, right and bottom. `scale` is a height and a width, in place of the last
// two.
Outputs Crop(const Node& node, Builder& graph) {
  Value image = node.InputOfRank(0, 4, 4);
  const auto border = node.Get<Sizes>("border");
  const Sizes kept = node.Find<Sizes>("scale").value_or(Sizes());
  if (border.size() != 4 || (!kept.empty() && kept.size() != 2)) {
    Reject("border must have 4 entries, and scale 2");
  }
  for (const int64_t axis : {2, 3}) {
    const Dim whole = ShapeOf(image)[axis];
    const Dim start = border[3 - axis];
    const Dim size = kept.empty() ? whole - start - border[5 - axis] : kept[axis - 2];
    image = graph.Cut(image, axis, {start, size, whole - start - size})[1];
  }
  return image;
}

Outputs ExpandDims(const Node& node, Builder& graph) {
  const Value x = node.Input(0);
  return graph.InsertAxis(x, Axis(node.KnownInt(1), RankOf(x) + 1));
}

Outputs Range(const Node& node, Builder& graph) {
  const Term start = node.Scalar(0);
  const Value step = node.HasInput(2) ? node.Scalar(2) : start.Lift(1.0);
  return Delegate("Range", node, {start, node.Scalar(1), step}, graph);
}

Outputs GatherND(const Node& node, Builder& graph) {
  return AllOperators().at("GatherND")(node, graph);
}

Outputs GridSample(const Node& node, Builder& graph) {
  return AllOperators().at("GridSample")(node, graph);
}

Outputs Trilu(const Node& node, Builder& graph) { return AllOperators().at("Trilu")(node, graph); }

}  // namespace

OperatorTable LegacyOperators() {
  return {
      {"Affine", Affine},
      {"Crop", Crop},
      {"ImageScaler", ImageScaler},
      {"ParametricSoftplus", ParametricSoftplus},
      {"Scale", Scale},
      {"ScaledTanh", ScaledTanh},
      {"com.microsoft.ExpandDims", ExpandDims},
      {"com.microsoft.GatherND", GatherND},
      {"com.microsoft.GridSample", GridSample},
      {"com.microsoft.Range", Range},
      {"com.microsoft.Trilu", Trilu},
  };
}

}  // namespace ingot::frontend::onnx
