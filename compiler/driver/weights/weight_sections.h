// Writes a model's weights to its bundle: for several ranks, the share of each.

#ifndef INGOT_COMPILER_DRIVER_WEIGHTS_WEIGHT_SECTIONS_H_
#define INGOT_COMPILER_DRIVER_WEIGHTS_WEIGHT_SECTIONS_H_

#include "base/shapes/mesh.h"
#include "compiler/driver/manifest/buffer_table.h"
#include "compiler/frontend/imported_model.h"
#include "formats/bundle/bundle_writer.h"

namespace ingot {
// The symbols that the rank decides.
SymbolValues SymbolsOfRank(mlir::ModuleOp module, int64_t rank);

// Runs @prepare. One weight at a time is in memory, and they lie in the order in which steps read
// them. What several graphs prepare alike is computed once, so all must live as long as this does.
class WeightWriter {
 public:
  WeightWriter(const Mesh& mesh, BundleWriter& bundle) : mesh_(mesh), bundle_(bundle) {}

  Result<WeightSections> Write(const Graph& graph);

 private:
  // An operation's name, attributes and type, and where each of its operands comes from.
  using Formula = std::vector<const void*>;

  const Mesh& mesh_;
  BundleWriter& bundle_;
  std::map<Formula, std::vector<manifest::SectionId>> written_;
};

// Gives `parameter`, which has its cuts and no shares yet, the sections of the value `whole`.
Status WriteParameter(std::span<const std::byte> whole, const Mesh& mesh,
                      manifest::Parameter& parameter, BundleWriter& bundle);

// Gives `description`, whose parameters have their cuts, the sections of `training`.
Status WriteTraining(const ImportedModel& model, const Mesh& mesh, manifest::Training& description,
                     BundleWriter& bundle);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_WEIGHTS_WEIGHT_SECTIONS_H_
