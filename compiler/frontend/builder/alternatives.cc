#include "compiler/frontend/builder/alternatives.h"

#include "compiler/frontend/builder/rejection.h"
#include "formats/manifest/manifest.h"

namespace ingot::frontend {
namespace {

using Importer = llvm::function_ref<StepGraph(const ImportOptions&)>;
using Symbols = std::set<std::string>;

// Enough for every combination of two symbols.
constexpr size_t kMostGraphsWithOnes = 3;

ImportOptions WithRule(ImportOptions options, SizeRule rule) {
  options.size_rule = rule;
  return options;
}

ImportedModel ModelOf(StepGraph main) {
  return {.inference = std::move(main.graph), .sizes = main.sizes, .warnings = main.sizes.pins};
}

void AddGraphsWithOnes(ImportedModel& model, const ImportOptions& usual, Importer import) {
  std::vector<Symbols> cases;
  const auto add_cases = [&](const Symbols& ones, const Symbols& more) {
    for (const std::string& symbol : more) {
      Symbols larger = ones;
      larger.insert(symbol);
      if (!llvm::is_contained(cases, larger)) cases.push_back(larger);
    }
  };
  add_cases({}, model.sizes.not_ones);
  for (size_t i = 0; i < std::min(cases.size(), kMostGraphsWithOnes); ++i) {
    ImportOptions options = usual;
    for (const std::string& symbol : cases[i]) options.dims[symbol] = {1, 1};
    try {
      StepGraph& graph = model.alternatives.emplace_back(import(options));
      graph.graph.module->setName(std::format("{}{}", manifest::kAlternativePrefix, i + 1));
      add_cases(Symbols(cases[i]), graph.sizes.not_ones);
    } catch (const Rejection&) {
      continue;  // The model makes no sense there, and the usual graph refuses those sizes.
    }
  }
}

bool TakesMore(const StepGraph& general, const Graph& usual) {
  return general.sizes.has_doubtful_sizes ||
         general.graph.predict().getArgumentTypes() != usual.predict().getArgumentTypes();
}

void AddGeneralGraph(ImportedModel& model, const ImportOptions& options, Importer import) {
  try {
    StepGraph general = import(WithRule(options, SizeRule::kGeneral));
    if (!TakesMore(general, model.inference)) {
      // Only this import knows which nodes need the sizes of one label to be equal.
      model.sizes = general.sizes;
      return;
    }
    model.warnings = general.sizes.pins;
    general.graph.module->setName(manifest::kGeneralEntryPoint);
    model.alternatives.push_back(std::move(general));
  } catch (const Rejection& rejection) {
    model.warnings.push_back(std::format(
        "dynamic sizes that have one label, or that broadcast together, will have to be equal: {}",
        rejection.what()));
  }
}

}  // namespace

ImportedModel ImportWithAlternatives(const ImportOptions& options, Importer import) {
  if (options.size_rule != SizeRule::kBoth) return ModelOf(import(options));
  const ImportOptions usual = WithRule(options, SizeRule::kAssumeEqual);
  std::optional<ImportedModel> model;
  try {
    model = ModelOf(import(usual));
  } catch (const Rejection& first) {
    // The assumptions themselves may be what cannot hold.
    try {
      return ModelOf(import(WithRule(options, SizeRule::kGeneral)));
    } catch (const Rejection&) {
      throw first;
    }
  }
  AddGraphsWithOnes(*model, usual, import);
  if (model->sizes.has_doubtful_sizes) AddGeneralGraph(*model, options, import);
  return *std::move(model);
}

}  // namespace ingot::frontend
