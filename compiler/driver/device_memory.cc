#include "compiler/driver/device_memory.h"

#include "base/text/units.h"
#include "compiler/driver/manifest/entry_point.h"

namespace ingot {

std::string DeviceMemory::Describe() const {
  const std::string optimizer =
      use.optimizer == 0 ? "" : std::format(", {} for the optimiser", FormatSize(use.optimizer));
  const std::string states =
      use.variables == 0 ? "" : std::format(", {} of state", FormatSize(use.variables));
  return std::format("{}: {} of weights{} and {} of arena{}", FormatSize(use.total()),
                     FormatSize(use.weights), optimizer + states, FormatSize(use.arena), sizes);
}

DeviceMemory MeasureMemory(mlir::ModuleOp module, const std::optional<manifest::Training>& training,
                           const Mesh& mesh, const sharding::Workload& workload,
                           const Backend& backend) {
  // The weights are not computed, so each stands for a section of its own.
  auto prepare = module.lookupSymbol<mlir::func::FuncOp>(kPrepareFunction);
  WeightSections sections;
  llvm::DenseMap<mlir::Value, manifest::SectionId> numbers;
  for (const auto [i, weight] : llvm::enumerate(prepare.front().getTerminator()->getOperands())) {
    sections[ResultName(prepare, i)] = {numbers.try_emplace(weight, i).first->second};
  }
  const manifest::EntryPoint entry = DescribeEntryPoint(
      module.lookupSymbol<mlir::func::FuncOp>(kPredictFunction), backend, KernelSet(), sections);

  DeviceMemory memory;
  std::vector<int64_t> symbols;
  for (const auto& [name, min, max, inner, rank] : entry.symbols) {
    symbols.push_back(rank ? 0 : workload.SizeForMemory(name, {min, max}));
    if (rank || inner) continue;
    memory.sizes +=
        std::format("{}{}={}", memory.sizes.empty() ? " at " : ", ", name, symbols.back());
  }
  memory.use = MemoryOf(entry, training, mesh, symbols);
  return memory;
}

}  // namespace ingot
