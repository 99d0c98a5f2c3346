// Reading an image between its pixels, and beyond its edges.

#ifndef INGOT_COMPILER_FRONTEND_BUILDER_INTERPOLATION_H_
#define INGOT_COMPILER_FRONTEND_BUILDER_INTERPOLATION_H_

#include <string_view>
#include <vector>

#include "compiler/frontend/builder/builder.h"
#include "ops/term.h"

namespace ingot::frontend {

// Brings integer positions inside an axis. `mode` is "edge", "wrap", "reflect" (about the outermost
// elements) or "symmetric" (about the edges).
Term FoldInside(std::string_view mode, Term positions, const Dim& size);

// The weight of a neighbour at `distance`, which is not negative.
Term LinearWeight(Term distance);
Term CubicWeight(Term distance, double a);

// On one axis, the neighbours of each of some points, as [points..., neighbours].
struct Taps {
  Term positions;
  Term weights;
  // Which of them count, or null for all. A weight of 0 would still pass a NaN on.
  Value counted;

  // Gives no weight to those outside an axis of `size`, and moves them inside.
  Taps WithZerosOutside(const Dim& size) const;
};

// `mode` is "nearest", "linear" or "cubic". Pixels lie at whole coordinates.
Taps TapsAround(Term coordinates, std::string_view mode, Builder& graph);

// The weighted neighbours of each point, as [points..., neighbours on each axis..., channels]. The
// image is [leading..., spatial..., channels], and `leading` has the points' indices on those axes.
// All indices and taps have the same number of axes for points, on which they broadcast.
Value WeighNeighbours(Value image, const Values& leading, const std::vector<Taps>& taps,
                      Builder& graph);
// Their sum for each point, as [points..., channels].
Value Interpolate(Value image, const Values& leading, const std::vector<Taps>& taps,
                  Builder& graph);

}  // namespace ingot::frontend

#endif  // INGOT_COMPILER_FRONTEND_BUILDER_INTERPOLATION_H_
