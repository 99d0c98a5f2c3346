// What a bundle keeps of @prepare, so that its weights can be computed again from other values.
//
// A recipe is a module, as text. Its one function is @prepare, with only those results that depend
// on an initializer whose value may change. Any other small tensor that they need lies in an
// attribute of the module.

#ifndef INGOT_COMPILER_DRIVER_WEIGHTS_RECIPE_H_
#define INGOT_COMPILER_DRIVER_WEIGHTS_RECIPE_H_

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/frontend/imported_model.h"
#include "formats/bundle/bundle_writer.h"
#include "ops/model.h"

namespace ingot {

class RecipeWriter {
 public:
  explicit RecipeWriter(Weights initializers = {}) : initializers_(std::move(initializers)) {}

  // Gives `entry` the recipe for the weights of `graph`, unless none of them can change.
  Status Write(const Graph& graph, manifest::EntryPoint& entry, BundleWriter& bundle);

  // Follows the last recipe.
  std::vector<manifest::Initializer> Describe(const std::optional<manifest::Training>& training,
                                              const InitializerRoles& roles) const;

 private:
  Weights initializers_;
  std::set<std::string> used_;  // The ones that some recipe takes from its user.
};

// The part of a recipe that depends on `given`, as a graph that has all its weights.
Result<Graph> ReadRecipe(std::string_view text, const Weights& given, mlir::MLIRContext& context);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_WEIGHTS_RECIPE_H_
