// Layouts as people read and write them. An axis is a product of parts from the outside in, and
// each part may be divided by axes of the mesh:
//
//   768/model        four consecutive blocks, if `model` has four ranks
//   3*768/model      each third of an axis of 2304, in four blocks
//   batch/data*seq   the samples of an axis that holds batch * seq rows

#ifndef INGOT_COMPILER_PASSES_SHARDING_LAYOUT_TEXT_H_
#define INGOT_COMPILER_PASSES_SHARDING_LAYOUT_TEXT_H_

#include <string>
#include <string_view>

#include "compiler/passes/sharding/layout.h"

namespace ingot::sharding {

// An axis of `size`, with the `splits` that a layout has along it.
std::string AxisText(const Dim& size, const Splits& splits, const Mesh& mesh);
// "[batch/data, 768/model]"
std::string LayoutText(Dims shape, const Layout& layout, const Mesh& mesh);

// Adds the splits that `text` describes. It may also be only the mesh's axes, which then divide the
// whole axis into blocks. One part that is no number and no symbol is whatever the others leave.
Status ParseAxis(std::string_view text, int64_t axis, const Dim& size, const Mesh& mesh,
                 const Dim& batch, Layout& layout);

}  // namespace ingot::sharding

#endif  // INGOT_COMPILER_PASSES_SHARDING_LAYOUT_TEXT_H_
