// A Squeeze that names no axes removes a dynamic one only in the runs in which its size is 1. Ranks
// are fixed, so the axis stays, and the rank of the result is in doubt.
//
// That does no harm in `x.squeeze().relu().view(-1, 3)`. So the doubt follows the value through
// element-wise operators, and ends at one that ignores ranks. Wherever else it arrives, each run
// checks that the size is not 1.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_RANK_DOUBTS_H_
#define INGOT_COMPILER_FRONTEND_ONNX_RANK_DOUBTS_H_

#include <map>
#include <string_view>
#include <vector>

#include "compiler/frontend/onnx/operators/operators.h"

namespace ingot::frontend::onnx {

// Those of the values of one graph.
class RankDoubts {
 public:
  explicit RankDoubts(Builder& graph) : graph_(graph) {}

  // Follows the expansion of each node.
  void Follow(const NodeDef& definition, const Node& node, const Outputs& outputs);
  // For values whose ranks matter.
  void Check(const Names& values);

 private:
  struct Doubt {
    Dim size;
    bool is_first_axis;
    mlir::Location squeeze;

    bool operator==(const Doubt&) const = default;
  };

  void FollowElementwise(const NodeDef& definition, const Node& node, int64_t rank);

  Builder& graph_;
  std::map<std::string_view, std::vector<Doubt>> doubts_;
};

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_RANK_DOUBTS_H_
