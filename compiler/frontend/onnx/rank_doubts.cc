#include "compiler/frontend/onnx/rank_doubts.h"

#include <functional>

#include "base/option.h"
#include "compiler/frontend/builder/known_number.h"
#include "compiler/frontend/onnx/file/node_order.h"

namespace ingot::frontend::onnx {
namespace {

// Whether the node broadcasts all of its inputs against each other.
bool IsElementwise(const NodeDef& node) {
  static const OperatorTable kElementwise = ElementwiseOperators();
  return node.domain.empty() && kElementwise.contains(node.type) && node.type != "CastLike";
}

}  // namespace

void RankDoubts::Follow(const NodeDef& definition, const Node& node, const Outputs& outputs) {
  const bool has_one = outputs.operands.size() == 1 && node.HasOutput(0);
  const Value* result = has_one ? std::get_if<Value>(outputs.operands.data()) : nullptr;
  if (result != nullptr && IsElementwise(definition)) {
    FollowElementwise(definition, node, RankOf(*result));
    return;
  }
  Names read = ValuesRead(definition);
  if (outputs.ignores_rank) read.erase(read.begin());
  Check(read);
  if (!node.HasOutput(0)) return;
  for (const auto [axis, size] : llvm::enumerate(outputs.squeezed_if_one)) {
    if (size.is_constant()) continue;
    doubts_[definition.outputs[0]].push_back({size, axis == 0, graph_.getLoc()});
  }
}

// Broadcasting adds a missing first axis again, and no other.
void RankDoubts::FollowElementwise(const NodeDef& definition, const Node& node, int64_t rank) {
  const auto in_doubt = [&](std::string_view name) { return doubts_.contains(name); };
  if (llvm::none_of(definition.inputs, in_doubt)) return;
  int64_t with_axes = 0;
  bool rank_is_certain = false;
  for (const auto [position, name] : llvm::enumerate(definition.inputs)) {
    if (name.empty()) continue;
    with_axes += RankOf(node.Input(position)) > 0 ? 1 : 0;
    rank_is_certain = rank_is_certain || (!in_doubt(name) && RankOf(node.Input(position)) == rank);
  }
  for (const std::string_view name : llvm::make_filter_range(definition.inputs, in_doubt)) {
    if (with_axes > 1 && !llvm::all_of(doubts_.at(name), std::mem_fn(&Doubt::is_first_axis))) {
      Check({name});
    } else if (!rank_is_certain) {
      std::vector<Doubt>& passed_on = doubts_[definition.outputs[0]];
      for (const Doubt& doubt : doubts_.at(name)) {
        if (!llvm::is_contained(passed_on, doubt)) passed_on.push_back(doubt);
      }
    }
  }
}

void RankDoubts::Check(const Names& values) {
  const mlir::Location location = graph_.getLoc();
  for (const std::string_view name : values) {
    if (!doubts_.contains(name)) continue;
    for (const Doubt& doubt : doubts_.at(name)) {
      graph_.setLoc(doubt.squeeze);
      graph_.RequireZeroForRank(
          IndicateEqual(doubt.size, 1),
          std::format("a dynamic size not to be 1, since it names no axes and a rank cannot vary; "
                      "name the axes in the model, or fix the size with {}",
                      Option("dim")));
    }
  }
  graph_.setLoc(location);
}

}  // namespace ingot::frontend::onnx
