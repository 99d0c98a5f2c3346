#include "compiler/passes/sharding/strategy_options.h"

#include "compiler/passes/sharding/layout_text.h"
#include "compiler/passes/sharding/search.h"

namespace ingot::sharding {
namespace {

// "x[data,1]"
Status AddInput(llvm::StringRef text, const Plan& plan, Strategy& strategy) {
  const auto [name, list] = text.rtrim(']').split('[');
  const auto words = llvm::to_vector(llvm::split(list, ','));
  for (const mlir::BlockArgument argument : plan.function().getArguments()) {
    if (ArgumentName(plan.function(), argument.getArgNumber()) != name) continue;
    if (std::ssize(words) != RankOf(argument)) break;
    Layout& layout = strategy.inputs[name.str()];
    for (int64_t axis = 0; axis < RankOf(argument); ++axis) {
      if (words[axis] == "1") continue;
      INGOT_RETURN_IF_ERROR(
          ParseAxis(words[axis], axis, ShapeOf(argument)[axis], plan.mesh(), plan.batch(), layout));
    }
    return {};
  }
  return BadInput("there is no input '{}' with {} axes", name.str(), words.size());
}

}  // namespace

Result<Strategy> StrategyOfOptions(mlir::func::FuncOp function, const ShardOptions& options) {
  INGOT_ASSIGN_OR_RETURN(const Mesh mesh, Mesh::Parse(options.mesh));
  Strategy strategy{mesh};
  const Workload workload{options.target.costs};
  if (options.search) Search(function, workload, std::nullopt, strategy);
  const Plan plan(function, mesh);
  for (const std::string& text : options.inputs)
    INGOT_RETURN_IF_ERROR(AddInput(text, plan, strategy));
  strategy.batch_sub_axes = ChooseBatchSubAxes(function, workload, strategy);
  return strategy;
}

}  // namespace ingot::sharding
