#include "compiler/frontend/text/text_training.h"

#include "base/files/glob.h"
#include "base/hash.h"
#include "base/option.h"
#include "base/text/join.h"
#include "formats/manifest/training_abi.h"

namespace ingot::frontend {
namespace {

using Names = std::set<std::string>;

Result<Names> Matching(std::string_view flag, const std::vector<std::string>& globs,
                       const Names& weights) {
  Names found;
  for (const std::string& glob : globs) {
    auto matches = llvm::make_filter_range(weights, std::bind_front(MatchesGlob, glob));
    if (matches.empty()) return BadInput("{}: no weight of floats matches '{}'", flag, glob);
    found.insert(matches.begin(), matches.end());
  }
  return found;
}

// Leaves out locations, and the path of the weights. A checkpoint knows its model by this.
std::string DigestOf(const Graph& graph) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  const Graph plain = graph.Clone();
  // Marks depend on the strategy, which may change between a save and a resume.
  plain.module.get().walk([](MarkOp mark) {
    mark.replaceAllUsesWith(mark.getInput());
    mark.erase();
  });
  for (mlir::func::FuncOp function : RunningFunctions(*plain.module)) {
    function->print(stream, mlir::OpPrintingFlags().assumeVerified().useLocalScope());
  }
  return Hash(text).Hex();
}

}  // namespace

Result<TrainableModel> DescribeTraining(const ImportedModel& model, const Freezing& freezing) {
  mlir::func::FuncOp predict = model.inference.predict();
  for (const unsigned argument : llvm::seq(predict.getNumArguments())) {
    const std::string name = ArgumentName(predict, argument);
    if (NextOf(predict, argument))
      return BadInput("'{}' is a state, which cannot be trained with", name);
    if (name.starts_with(training::kPrefix))
      return BadInput("input '{}' has a reserved name; rename it", name);
  }
  Names floats;
  for (const auto& [name, tensor] : model.initializers) {
    if (IsFloat(tensor.type()) && !model.roles.unread.contains(name)) floats.insert(name);
  }
  INGOT_ASSIGN_OR_RETURN(const Names frozen,
                         Matching(INGOT_OPTION("freeze"), freezing.frozen, floats));
  INGOT_ASSIGN_OR_RETURN(const Names named,
                         Matching(INGOT_OPTION("train"), freezing.trained, floats));
  std::erase_if(floats, [&](const std::string& name) {
    return frozen.contains(name) && !named.contains(name);
  });
  return TrainableModel{.evaluation = {model.inference.Clone()},
                        .training = {model.inference.Clone()},
                        .weights = floats,
                        .named_weights = named,
                        .remainder = DigestOf(model.inference)};
}

}  // namespace ingot::frontend
