// What convolutions and pools share. ONNX's images have their channels first, and the graph's have
// them last, so each operator stands between two transposes, which a later pass cancels.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_WINDOW_GEOMETRY_H_
#define INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_WINDOW_GEOMETRY_H_

#include <string_view>

#include "compiler/frontend/onnx/node.h"

namespace ingot::frontend::onnx {

// An image with its channels moved from axis 1 to the end, and back.
Value ChannelsLast(Value image, Builder& graph);
Value ChannelsFirst(Value image, Builder& graph);
// Input 0, with its channels moved.
Term ChannelsLast(const Node& node, Builder& graph);

// An attribute with `length` entries of at least `least`, which is also their default.
Sizes ListAttribute(const Node& node, std::string_view name, size_t length, int64_t least);
bool PadsToSame(const Node& node);
// The share of `total` that goes before the image.
Dim LowPadding(const Node& node, const Dim& total);
// Rejects pads other than zeros, unless they are what auto_pad gives.
void CheckAutoPadding(const WindowAxis& declared, const Dim& low, const Dim& high);
Window ReadWindow(const Node& node, const Sizes& sizes);

// How a window slides over an image of a given shape.
struct Geometry {
  Window window;
  // By axis of the image: padding that depends on dynamic sizes, which a window cannot hold.
  Shape low;
  Shape high;
  // By spatial axis: the padding at the high end before `ceil_mode` changed it.
  Sizes declared_high;
  Shape outputs;
};

Geometry Place(const Node& node, const Window& window, const Shape& image, Builder& graph);
Value WithSpatialSizes(Value image, const Shape& sizes, Builder& graph);
// Pads with the identity of `fn`, which then takes no part.
Value PadDynamically(Value image, Fn fn, const Geometry& geometry, Builder& graph);

// Where in the padded image the taps of the windows lie on spatial axis `axis`. The result
// broadcasts to [windows on each axis..., taps on each axis...].
Term TapPositions(const Window& window, Dims windows, Dims taps, int64_t axis, Builder& graph);

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_OPERATORS_HELPERS_WINDOW_GEOMETRY_H_
