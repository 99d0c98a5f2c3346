#include "compiler/frontend/onnx/operators/helpers/window_geometry.h"

#include <algorithm>

#include "compiler/frontend/builder/limits.h"

namespace ingot::frontend::onnx {
namespace {

std::string_view AutoPad(const Node& node) {
  return node.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
}

// Adds what lets one last window overhang the padding, provided that it starts before the padding.
int64_t CeilModePadding(const WindowAxis& axis, const Dim& size) {
  const int64_t most = std::min(axis.high + axis.stride - 1, axis.Extent() - 1);
  if (!size.is_constant()) return most;
  const int64_t unused = Mod(size + axis.low + most - axis.Extent(), axis.stride).constant();
  return std::max<int64_t>(most - unused, 0);
}

}  // namespace

Value ChannelsLast(Value image, Builder& graph) {
  return graph.MoveAxis(image, 1, RankOf(image) - 1);
}

Term ChannelsLast(const Node& node, Builder& graph) {
  return {graph, ChannelsLast(node.InputOfRank(0, 3, kMostAxes), graph)};
}

Value ChannelsFirst(Value image, Builder& graph) {
  return graph.MoveAxis(image, RankOf(image) - 1, 1);
}

Sizes ListAttribute(const Node& node, std::string_view name, size_t length, int64_t least) {
  Sizes list = node.Find<Sizes>(name).value_or(Sizes(length, least));
  if (list.size() != length) Reject("{} has {} entries, not {}", name, list.size(), length);
  for (const int64_t entry : list) {
    if (entry < least || entry > kDefaultDimBound) Reject("{} has the entry {}", name, entry);
  }
  return list;
}

bool PadsToSame(const Node& node) { return AutoPad(node).starts_with("SAME"); }

Dim LowPadding(const Node& node, const Dim& total) {
  return AutoPad(node) == "SAME_UPPER" ? FloorDiv(total, 2) : CeilDiv(total, 2);
}

void CheckAutoPadding(const WindowAxis& declared, const Dim& low, const Dim& high) {
  if ((declared.low != 0 || declared.high != 0) && (low != declared.low || high != declared.high)) {
    Reject("its pads and auto_pad disagree; remove one of them");
  }
}

Window ReadWindow(const Node& node, const Sizes& sizes) {
  const size_t rank = sizes.size();
  const Sizes strides = ListAttribute(node, "strides", rank, 1);
  const Sizes dilations = ListAttribute(node, "dilations", rank, 1);
  const Sizes pads = ListAttribute(node, "pads", 2 * rank, 0);
  Window window;
  for (size_t i = 0; i < rank; ++i) {
    window.push_back({sizes[i], strides[i], dilations[i], pads[i], pads[rank + i]});
    if (AutoPad(node) == "VALID") CheckAutoPadding(window.back(), 0, 0);
  }
  return window;
}

Geometry Place(const Node& node, const Window& window, const Shape& image, Builder& graph) {
  Geometry geometry{window, Shape(image.size()), Shape(image.size())};
  for (auto [i, axis] : llvm::enumerate(geometry.window)) {
    const Dim& size = image[i + 1];
    if (PadsToSame(node)) {
      const Dim total =
          Max((CeilDiv(size, axis.stride) - 1) * axis.stride + axis.Extent() - size, 0);
      const Dim low = LowPadding(node, total);
      CheckAutoPadding(axis, low, total - low);
      if (total.is_constant()) {
        axis.low = low.constant();
        axis.high = total.constant() - axis.low;
      } else {
        geometry.low[i + 1] = low;
        geometry.high[i + 1] = total - low;
      }
    }
    geometry.declared_high.push_back(axis.high);
    if (node.Flag("ceil_mode") && !PadsToSame(node)) axis.high = CeilModePadding(axis, size);

    const Dim padded = size + geometry.low[i + 1] + geometry.high[i + 1] + axis.low + axis.high;
    if (IsKnownAtMost(padded, axis.Extent() - 1)) {
      Reject("a window of {} is larger than the padded image's {}", axis.Extent(),
             padded.ToString());
    }
    graph.RequireAtMost(axis.Extent(), padded);
    geometry.outputs.push_back(PadsToSame(node)
                                   ? CeilDiv(size, axis.stride)
                                   : FloorDiv(padded - axis.Extent(), axis.stride) + 1);
  }
  return geometry;
}

Value WithSpatialSizes(Value image, const Shape& sizes, Builder& graph) {
  const Dims shape = ShapeOf(image);
  return graph.Conform(image, Join({shape.first(1), sizes, shape.last(1)}));
}

Value PadDynamically(Value image, Fn fn, const Geometry& geometry, Builder& graph) {
  if (IsStatic(geometry.low) && IsStatic(geometry.high)) return image;
  return graph.Pad(image, graph.Constant(IdentityOf(fn, ElementOf(image))), geometry.low,
                   geometry.high);
}

Term TapPositions(const Window& window, Dims windows, Dims taps, int64_t axis, Builder& graph) {
  const int64_t rank = std::ssize(window);
  const Term start(graph, graph.Along(graph.Iota(windows[axis]), axis, 2 * rank));
  const Term tap(graph, graph.Along(graph.Iota(taps[axis]), rank + axis, 2 * rank));
  return start * Dim(window[axis].stride) + tap * Dim(window[axis].dilation);
}

}  // namespace ingot::frontend::onnx
